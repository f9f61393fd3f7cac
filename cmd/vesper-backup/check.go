package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
)

type checkJob struct {
	volume   volume
	s3       s3Flags
	keysFile string
}

func newCheckCommand() *cobra.Command {
	var j checkJob
	command := &cobra.Command{
		Use: "check SNAPSHOT", Short: "Verify a snapshot on the volume, or fetch it from S3 if it is missing or damaged there", Args: cobra.ExactArgs(1),
		Hidden: true, // It is for Jobs.
		RunE:   func(command *cobra.Command, args []string) error { return j.run(command.Context(), args[0]) },
	}
	command.Flags().StringVar(&j.volume.dir, "dir", "", "the snapshots' folder")
	command.Flags().StringVar(&j.keysFile, "keys", "", "the cluster's "+backup.KeysFile)
	j.s3.addTo(command)
	return command
}

func (j checkJob) run(ctx context.Context, file string) error {
	err := verifyFile(j.volume.path(file))
	if errors.Is(err, os.ErrNotExist) && !j.s3.given() {
		return fmt.Errorf("the volume has no such file as %s, and spec.etcd.snapshots.s3 names no bucket to fetch it from", file)
	}
	if err == nil || !j.s3.given() {
		return err
	}
	log.Printf("Fetching %s from S3: %s", file, err)
	b, err := j.s3.open()
	if err != nil {
		return err
	}
	unlock, err := j.volume.lock()
	if err != nil {
		return err
	}
	defer unlock()
	return j.volume.add(file, func(path string) error {
		return b.read(ctx, file, func(a archive) error { return j.unpack(a, path) })
	})
}

// unpack refuses a snapshot whose Secrets the API server could not decrypt.
func (j checkJob) unpack(a archive, path string) error {
	keys, err := readKeys(j.keysFile)
	if err != nil {
		return err
	}
	if len(keys.Lacks(a.keys)) > 0 {
		return fmt.Errorf("it has an encryption key that the Secret %s lacks: replace that with what vesper-backup keys prints for this snapshot", a.keys.Series.KeysSecret())
	}
	file, err := os.OpenFile(filepath.Clean(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, a.snapshot)
	return errors.Join(err, file.Sync(), file.Close())
}
