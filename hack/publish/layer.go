package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// managerPath is the Deployment's command, and backupPath that of the Jobs of hosted control planes.
const managerPath, backupPath = "manager", "vesper-backup"

// entry is a file of the image, or a directory if its name ends in a slash. All belong to root.
type entry struct {
	name    string
	mode    int64
	content []byte
}

// newLayer is the image's whole file system. It takes only the files' contents, and not their times, modes or owners.
func newLayer(programs, licenseFile string) (v1.Layer, error) {
	manager, err := os.ReadFile(filepath.Clean(filepath.Join(programs, managerPath)))
	if err != nil {
		return nil, err
	}
	backup, err := os.ReadFile(filepath.Clean(filepath.Join(programs, backupPath)))
	if err != nil {
		return nil, err
	}
	license, err := os.ReadFile(filepath.Clean(licenseFile))
	if err != nil {
		return nil, err
	}
	archive, err := tarOf([]entry{
		{"LICENSE", 0o644, license},
		{"etc/", 0o755, nil},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, systemRoots()},
		{managerPath, 0o755, manager},
		{backupPath, 0o755, backup},
	})
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

func tarOf(entries []entry) ([]byte, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, e := range entries {
		if err := writer.WriteHeader(&tar.Header{Name: e.name, Mode: e.mode, Size: int64(len(e.content)), ModTime: epoch}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(e.content); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return archive.Bytes(), nil
}

// systemRoots are Mozilla's CAs, as go.mod pins them. Those that it trusts only up to a date are left out, since PEM cannot say so.
func systemRoots() (roots []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}
