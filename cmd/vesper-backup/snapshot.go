package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/snapshot"
	"go.uber.org/zap"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
)

// etcdTimeout also ends the wait for an etcd that does not answer, for which its client has no other limit.
const etcdTimeout = 10 * time.Minute

var errNotCopied = errors.New("the snapshot is on the volume, but S3 has failed")

type snapshotJob struct {
	volume           volume
	s3               s3Flags
	endpoint, report string
	tls              transport.TLSInfo
	keysFile         string
	keep             int
}

func newSnapshotCommand() *cobra.Command {
	var j snapshotJob
	command := &cobra.Command{
		Use: "snapshot", Short: "Take a snapshot, verify it, copy it to S3, and drop the oldest", Args: cobra.NoArgs,
		Hidden: true, // It is for Jobs.
		RunE:   func(command *cobra.Command, _ []string) error { return j.run(command.Context()) },
	}
	flags := command.Flags()
	flags.StringVar(&j.volume.dir, "dir", "", "the snapshots' folder")
	flags.StringVar(&j.keysFile, "keys", "", "the cluster's "+backup.KeysFile)
	flags.IntVar(&j.keep, "keep", 1, "the number of snapshots to keep")
	flags.StringVar(&j.report, "report", "", "the file that is told which are kept")
	flags.StringVar(&j.endpoint, "etcd", "", "the URL of one member")
	flags.StringVar(&j.tls.TrustedCAFile, "cacert", "", "etcd's CA")
	flags.StringVar(&j.tls.CertFile, "cert", "", "a client certificate for etcd")
	flags.StringVar(&j.tls.KeyFile, "key", "", "that certificate's key")
	j.s3.addTo(command)
	return command
}

func (j snapshotJob) run(ctx context.Context) error {
	keys, err := readKeys(j.keysFile)
	if err != nil {
		return err
	}
	unlock, err := j.volume.lock()
	if err != nil {
		return err
	}
	defer unlock()
	file := keys.Series.File(time.Now())
	if err := j.volume.add(file, func(path string) error { return j.download(ctx, path) }); err != nil {
		return err
	}
	log.Println("Saved and verified", file)
	kept, err := j.volume.rotate(keys, file, j.keep)
	if err != nil {
		return err
	}
	copies, err := j.copyToS3(ctx, file)
	for i := range kept {
		kept[i].InS3 = slices.ContainsFunc(copies, func(copied backup.Snapshot) bool { return copied.File == kept[i].File })
	}
	report := backup.Report(kept)
	if err != nil {
		err = fmt.Errorf("%w: %w", errNotCopied, err)
		report += fmt.Sprintf("%.1000s\n", err)
	}
	return errors.Join(err, os.WriteFile(j.report, []byte(report), 0o600))
}

func (j snapshotJob) download(ctx context.Context, path string) error {
	config, err := j.tls.ClientConfig()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	if _, err := snapshot.SaveWithVersion(ctx, zap.NewNop(), clientv3.Config{Endpoints: []string{j.endpoint}, TLS: config}, path); err != nil {
		return fmt.Errorf("taking a snapshot of %s: %w", j.endpoint, err)
	}
	return nil
}

// copyToS3 returns what the bucket keeps. It drops nothing there until it has read the new archive back.
func (j snapshotJob) copyToS3(ctx context.Context, file string) ([]backup.Snapshot, error) {
	if !j.s3.given() {
		return nil, nil
	}
	b, err := j.s3.open()
	if err != nil {
		return nil, err
	}
	// A key may have been added while the snapshot was taken.
	keys, err := readKeys(j.keysFile)
	if err != nil {
		return nil, err
	}
	if err := b.upload(ctx, keys, j.volume.path(file)); err != nil {
		return nil, err
	}
	if err := b.verify(ctx, file); err != nil {
		return nil, errors.Join(err, b.remove(ctx, file))
	}
	log.Println("Copied it to", b.url(file))
	return b.rotate(ctx, keys.Series, file, j.keep)
}

func readKeys(path string) (backup.Keys, error) {
	text, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return backup.Keys{}, err
	}
	return backup.ParseKeys(text)
}
