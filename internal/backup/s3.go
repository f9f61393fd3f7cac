package backup

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
)

// minPassphrase makes up for a quick key derivation, which keeps a Job's memory small.
const minPassphrase = 20

// S3Secret is what a user's Secret for S3 holds.
type S3Secret struct {
	AccessKeyID, SecretAccessKey string
	// Passphrases all decrypt, and the first encrypts.
	Passphrases []string
	// RootCAs is nil for the system's.
	RootCAs *x509.CertPool
}

// ParseS3Secret takes a Secret's data as editors and shells leave it.
func ParseS3Secret(data map[string][]byte) (s S3Secret, _ error) {
	for _, key := range []string{"accessKeyID", "secretAccessKey", "passphrase"} {
		if len(lines(data[key])) == 0 {
			return S3Secret{}, fmt.Errorf("%s is missing or empty", key)
		}
	}
	s = S3Secret{AccessKeyID: lines(data["accessKeyID"])[0], SecretAccessKey: lines(data["secretAccessKey"])[0], Passphrases: lines(data["passphrase"])}
	if len(s.Passphrases[0]) < minPassphrase {
		return S3Secret{}, fmt.Errorf("passphrase has fewer than %d characters: make one with openssl rand -base64 32", minPassphrase)
	}
	if pem := lines(data["ca.crt"]); len(pem) > 0 {
		s.RootCAs = x509.NewCertPool()
		if !s.RootCAs.AppendCertsFromPEM([]byte(strings.Join(pem, "\n"))) {
			return S3Secret{}, errors.New("ca.crt has no certificate in PEM")
		}
	}
	return s, nil
}

// lines leaves out a byte order mark, empty lines, and the space around each line.
func lines(text []byte) (all []string) {
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" {
			all = append(all, line)
		}
	}
	return all
}

// ParseS3Endpoint takes a bare host to mean HTTPS.
func ParseS3Endpoint(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || u.Path+u.RawQuery+u.Fragment != "" {
		return nil, errors.New("must be a host with an optional scheme and port, such as https://s3.example.com:9000, and without the bucket")
	}
	return u, nil
}

// S3Address is the host and port of a parsed endpoint.
func S3Address(endpoint *url.URL) string {
	ofScheme := map[string]string{"http": "80", "https": "443"}
	return net.JoinHostPort(endpoint.Hostname(), cmp.Or(endpoint.Port(), ofScheme[endpoint.Scheme]))
}

// S3Folder turns a prefix into "" or a path that has single slashes, and one at its end.
func S3Folder(prefix string) (folder string) {
	for part := range strings.SplitSeq(strings.TrimSpace(prefix), "/") {
		if part != "" && part != "." {
			folder += part + "/"
		}
	}
	return folder
}
