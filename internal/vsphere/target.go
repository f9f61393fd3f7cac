// Package vsphere is everything that speaks to vCenter. It watches VMs and tasks instead of polling
// them, never waits for a task, and turns faults into errors that a person can act on.
package vsphere

import (
	"crypto/sha1" //nolint:gosec // vCenter shows SHA-1 thumbprints.
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/soap"
)

const (
	// callTimeout bounds every request, so it must exceed the watcher's longest wait.
	callTimeout = watchWaitSeconds*time.Second + 15*time.Second
	// maxConnections is also the most requests that one session has open at once.
	maxConnections = 24
)

// Target is a vCenter, an account on it, and the way to verify it. Equal targets share a session.
type Target struct {
	Server   string
	Username string
	Password string
	// Thumbprint may list several, with commas between them.
	Thumbprint string
	CABundle   string
	// Unverified takes any certificate.
	Unverified bool
}

// String keeps the password out of anything that prints a Target.
func (t Target) String() string { return t.Username + " at " + t.Server }

// SameServer reports whether two ways of writing a server mean the same one.
func SameServer(a, b string) bool { return canonicalServer(a) == canonicalServer(b) }

// Canonical makes two spellings of one target equal.
func (t Target) Canonical() Target {
	t.Server = canonicalServer(t.Server)
	pins := strings.Split(strings.ToLower(strings.Join(strings.Fields(strings.ReplaceAll(t.Thumbprint, ":", "")), "")), ",")
	slices.Sort(pins)
	t.Thumbprint = strings.Trim(strings.Join(slices.Compact(pins), ","), ",")
	t.CABundle = strings.TrimSpace(t.CABundle)
	return t
}

func canonicalServer(server string) string {
	server = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(server)), "https://")
	server = strings.TrimSuffix(strings.TrimSuffix(server, "/"), "/sdk")
	if addr, err := netip.ParseAddr(server); err == nil && addr.Is6() {
		return "[" + addr.String() + "]"
	}
	return strings.TrimSuffix(server, ":443")
}

// newClient returns a client for a canonical target. It has not dialled yet.
func (t Target) newClient() (*soap.Client, error) {
	u := &url.URL{Scheme: "https", Host: t.Server, Path: "/sdk"}
	if u.Hostname() == "" {
		return nil, errors.New("no server is given")
	}
	verify, err := t.verifier(u.Hostname())
	if err != nil {
		return nil, err
	}
	client := soap.NewClient(u, false)
	client.UserAgent = "vesper"
	transport := client.DefaultTransport()
	transport.DialTLSContext = nil // govmomi's dialler ignores deadlines, and shakes hands twice for a thumbprint.
	transport.MaxConnsPerHost, transport.MaxIdleConnsPerHost = maxConnections, maxConnections
	transport.TLSClientConfig = &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection does it, since Go's own check knows no thumbprints.
		VerifyConnection:   verify,
	}
	limit(client)
	return client, useProxy(transport, u)
}

// limit bounds and meters a client's requests, and keeps it from taking a password along a redirect.
func limit(client *soap.Client) {
	client.Timeout, client.Transport = callTimeout, newMeter(client)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
}

func (t Target) verifier(host string) (func(tls.ConnectionState) error, error) {
	var roots *x509.CertPool // nil stands for the system's
	if t.CABundle != "" {
		if roots = x509.NewCertPool(); !roots.AppendCertsFromPEM([]byte(t.CABundle)) {
			return nil, errors.New("caBundle holds no readable PEM certificate")
		}
	}
	return func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		if t.Unverified || t.pins(leaf) {
			return nil
		}
		err := errors.New("it matches no thumbprint")
		if roots != nil || t.Thumbprint == "" {
			err = verifyChain(state.PeerCertificates, host, roots)
		}
		if err != nil {
			return fmt.Errorf("the certificate with SHA-256 thumbprint %s is not trusted: %w", soap.ThumbprintSHA256(leaf), err)
		}
		return nil
	}, nil
}

func (t Target) pins(cert *x509.Certificate) bool {
	pins := strings.Split(t.Thumbprint, ",")
	return slices.Contains(pins, fmt.Sprintf("%x", sha256.Sum256(cert.Raw))) ||
		slices.Contains(pins, fmt.Sprintf("%x", sha1.Sum(cert.Raw))) //nolint:gosec // The operator chose SHA-1.
}

func verifyChain(chain []*x509.Certificate, host string, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: intermediates})
	return err
}
