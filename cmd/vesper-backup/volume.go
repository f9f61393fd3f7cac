package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
)

// unverified is a new snapshot until it has been verified. The next Job writes over one that was left.
const unverified = ".unverified"

// volume is the snapshots' folder, which other clusters may have used.
type volume struct{ dir string }

func (v volume) path(file string) string { return filepath.Join(v.dir, file) }

// lock waits for any other Job that changes the volume.
func (v volume) lock() (unlock func(), _ error) {
	held, err := fileutil.LockFile(v.path(".lock"), syscall.O_WRONLY|syscall.O_CREAT, fileutil.PrivateFileMode)
	if err != nil {
		return nil, err
	}
	return func() { _ = held.Close() }, nil // Nothing was written to it.
}

// add gives a snapshot its name only once it is whole, and on the disk. It needs the lock.
func (v volume) add(file string, write func(path string) error) error {
	path := v.path(unverified)
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	if err := write(path); err != nil {
		return errors.Join(err, os.RemoveAll(path))
	}
	if err := verifyFile(path); err != nil {
		return errors.Join(fmt.Errorf("%s: %w", file, err), os.Remove(path))
	}
	if err := os.Rename(path, v.path(file)); err != nil {
		return err
	}
	dir, err := os.Open(v.dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// rotate drops the cluster's oldest snapshots, and no other file.
func (v volume) rotate(keys backup.Keys, verified string, keep int) ([]backup.Snapshot, error) {
	all, err := v.list(keys)
	if err != nil {
		return nil, err
	}
	kept, dropped := backup.Retain(all, verified, keep)
	for _, old := range dropped {
		if err := os.Remove(v.path(old.File)); err != nil {
			return nil, err
		}
		log.Println("Dropped", old.File)
	}
	return kept, nil
}

func (v volume) list(keys backup.Keys) (own []backup.Snapshot, _ error) {
	entries, err := os.ReadDir(v.dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if series, taken := backup.ParseFile(entry.Name()); series == keys.Series {
			own = append(own, backup.Snapshot{File: entry.Name(), Time: taken})
		} else if keys.OwnsNumbered && backup.IsNumbered(entry.Name()) {
			info, err := entry.Info()
			if err != nil {
				return nil, err
			}
			own = append(own, backup.Snapshot{File: entry.Name(), Time: info.ModTime().UTC().Truncate(time.Second)})
		}
	}
	return own, nil
}
