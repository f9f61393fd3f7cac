package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"filippo.io/age"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
)

const (
	snapshotEntry = "snapshot.db"
	// workFactor has scrypt take 32 MiB. age's default would take 256.
	workFactor = 15
)

// writeArchive writes a tar of the keys and then the snapshot, encrypted with age.
func writeArchive(to io.Writer, passphrase string, keys backup.Keys, path string) error {
	recipient, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return err
	}
	recipient.SetWorkFactor(workFactor)
	encrypted, err := age.Encrypt(to, recipient)
	if err != nil {
		return err
	}
	snapshot, err := os.Open(filepath.Clean(path))
	if err != nil {
		return err
	}
	defer snapshot.Close() //nolint:errcheck // It is only read.
	info, err := snapshot.Stat()
	if err != nil {
		return err
	}
	entries, text := tar.NewWriter(encrypted), keys.JSON()
	if err := entries.WriteHeader(&tar.Header{Name: backup.KeysFile, Mode: 0o600, Size: int64(len(text)), ModTime: info.ModTime()}); err != nil {
		return err
	}
	if _, err := entries.Write(text); err != nil {
		return err
	}
	if err := entries.WriteHeader(&tar.Header{Name: snapshotEntry, Mode: 0o600, Size: info.Size(), ModTime: info.ModTime()}); err != nil {
		return err
	}
	if _, err := io.Copy(entries, snapshot); err != nil {
		return err
	}
	return errors.Join(entries.Close(), encrypted.Close())
}

// archive is one that has been read up to its snapshot.
type archive struct {
	keys     backup.Keys
	snapshot io.Reader
	size     int64
}

func readArchive(from io.Reader, passphrases []string) (archive, error) {
	decrypted, err := decrypt(from, passphrases)
	if err != nil {
		return archive{}, err
	}
	entries := tar.NewReader(decrypted)
	if _, err := entries.Next(); err != nil {
		return archive{}, err
	}
	const largestSecret = 1 << 20
	text, err := io.ReadAll(io.LimitReader(entries, largestSecret))
	if err != nil {
		return archive{}, err
	}
	keys, err := backup.ParseKeys(text)
	if err != nil {
		return archive{}, err
	}
	header, err := entries.Next()
	if err != nil {
		return archive{}, err
	}
	return archive{keys, entries, header.Size}, nil
}

func decrypt(from io.Reader, passphrases []string) (io.Reader, error) {
	var identities []age.Identity
	for _, passphrase := range passphrases {
		identity, err := age.NewScryptIdentity(passphrase)
		if err != nil {
			return nil, err
		}
		identities = append(identities, identity)
	}
	decrypted, err := age.Decrypt(from, identities...)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, fmt.Errorf("no line of the passphrase opens it: %w", err)
	}
	return decrypted, err
}
