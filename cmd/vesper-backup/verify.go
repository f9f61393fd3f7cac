package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"

	"go.etcd.io/bbolt"
)

// verifyFile checks that a snapshot is what etcd sent, and that what etcd sent can be read.
func verifyFile(path string) error {
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := verifyDigest(file, info.Size()); err != nil {
		return err
	}
	return readDatabase(path)
}

// verifyDigest compares the SHA-256 that ends a snapshot. Of etcd's tools only the restore does, when it is too late.
func verifyDigest(snapshot io.Reader, size int64) error {
	hash := sha256.New()
	if _, err := io.CopyN(hash, snapshot, size-sha256.Size); err != nil {
		return err
	}
	stated, err := io.ReadAll(snapshot)
	if err != nil {
		return err
	}
	if !bytes.Equal(stated, hash.Sum(nil)) {
		return errors.New("the snapshot is damaged: its SHA-256 does not match")
	}
	return nil
}

// readDatabase visits every key. Unlike bbolt's own check, that takes no memory for each page. bbolt panics on a bad one.
func readDatabase(path string) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("etcd's database is damaged: %v", cause)
		}
	}()
	db, err := bbolt.Open(path, 0o400, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return fmt.Errorf("etcd's database is damaged: %w", err)
	}
	err = db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(_, _ []byte) error { return nil })
		})
	})
	return errors.Join(err, db.Close())
}
