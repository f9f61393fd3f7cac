package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/spf13/cobra"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
)

// s3Flags are the fields of spec.etcd.snapshots.s3.
type s3Flags struct{ endpoint, bucket, prefix, region, secretDir string }

func (f *s3Flags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.endpoint, "endpoint", "", "the S3 server, such as https://s3.example.com")
	flags.StringVar(&f.bucket, "bucket", "", "the bucket")
	flags.StringVar(&f.prefix, "prefix", "", "the folder in the bucket")
	flags.StringVar(&f.region, "region", "", "the bucket's region; without it, the server is asked")
	flags.StringVar(&f.secretDir, "secret-dir", "", "a folder with the files accessKeyID, secretAccessKey, passphrase and, if needed, ca.crt")
	command.MarkFlagsRequiredTogether("endpoint", "bucket", "secret-dir")
}

func (f s3Flags) given() bool { return f.endpoint != "" }

func (f s3Flags) open() (bucket, error) {
	if !f.given() {
		return bucket{}, errors.New("give --endpoint, --bucket and --secret-dir")
	}
	endpoint, err := backup.ParseS3Endpoint(f.endpoint)
	if err != nil {
		return bucket{}, fmt.Errorf("--endpoint: %w", err)
	}
	secret, err := readS3Secret(f.secretDir)
	if err != nil {
		return bucket{}, fmt.Errorf("the Secret for S3, in %s: %w", f.secretDir, err)
	}
	secure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return bucket{}, err
	}
	if secure {
		transport.TLSClientConfig.RootCAs = secret.RootCAs
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(secret.AccessKeyID, secret.SecretAccessKey, ""), Secure: secure, Transport: transport, Region: strings.TrimSpace(f.region),
	})
	return bucket{client: client, name: strings.Trim(f.bucket, " \t\r\n/"), folder: backup.S3Folder(f.prefix), passphrases: secret.Passphrases}, err
}

func readS3Secret(dir string) (backup.S3Secret, error) {
	data := map[string][]byte{}
	for _, key := range []string{"accessKeyID", "secretAccessKey", "passphrase", "ca.crt"} {
		text, err := os.ReadFile(filepath.Clean(filepath.Join(dir, key)))
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return backup.S3Secret{}, err
		}
		data[key] = text
	}
	return backup.ParseS3Secret(data)
}
