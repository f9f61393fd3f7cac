package main

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
)

const (
	archiveSuffix = ".tar.age"
	// partSize is all of an upload that is in memory. S3's 10,000 parts then hold 156 GiB.
	partSize = 16 << 20
)

// bucket is one folder in S3, which other clusters may use too.
type bucket struct {
	client       *minio.Client
	name, folder string
	passphrases  []string
}

func (b bucket) object(file string) string { return b.folder + file + archiveSuffix }

func (b bucket) url(file string) string { return "s3://" + b.name + "/" + b.object(file) }

func (b bucket) upload(ctx context.Context, keys backup.Keys, path string) error {
	file := filepath.Base(path)
	reader, writer := io.Pipe()
	defer reader.Close() //nolint:errcheck // It only ends the writer.
	go func() { writer.CloseWithError(writeArchive(writer, b.passphrases[0], keys, path)) }()
	// A bucket with Object Lock refuses a part without its MD5.
	if _, err := b.client.PutObject(ctx, b.name, b.object(file), reader, -1, minio.PutObjectOptions{PartSize: partSize, SendContentMd5: true}); err != nil {
		return fmt.Errorf("writing %s: %w", b.url(file), withCure(err))
	}
	return nil
}

// read streams an archive to use.
func (b bucket) read(ctx context.Context, file string, use func(archive) error) error {
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.object(file), minio.GetObjectOptions{})
	if err != nil {
		return fmt.Errorf("reading %s: %w", b.url(file), withCure(err))
	}
	defer body.Close() //nolint:errcheck // It is only read.
	opened, err := readArchive(body, b.passphrases)
	if err == nil {
		err = use(opened)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", b.url(file), err)
	}
	return nil
}

func (b bucket) verify(ctx context.Context, file string) error {
	return b.read(ctx, file, func(a archive) error { return verifyDigest(a.snapshot, a.size) })
}

func (b bucket) remove(ctx context.Context, file string) error {
	if err := b.client.RemoveObject(ctx, b.name, b.object(file), minio.RemoveObjectOptions{}); err != nil {
		return fmt.Errorf("deleting %s: %w", b.url(file), err)
	}
	return nil
}

// list returns the snapshots of a series, or all for "", in the order of their names.
func (b bucket) list(ctx context.Context, of backup.Series) (all []backup.Snapshot, _ error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.folder + string(of)}) {
		if object.Err != nil {
			return nil, fmt.Errorf("listing s3://%s/%s: %w", b.name, b.folder, withCure(object.Err))
		}
		file, isArchive := strings.CutSuffix(strings.TrimPrefix(object.Key, b.folder), archiveSuffix)
		if series, taken := backup.ParseFile(file); isArchive && series != "" && (of == "" || series == of) {
			all = append(all, backup.Snapshot{File: file, Time: taken})
		}
	}
	return all, ctx.Err()
}

func (b bucket) rotate(ctx context.Context, series backup.Series, verified string, keep int) ([]backup.Snapshot, error) {
	all, err := b.list(ctx, series)
	if err != nil {
		return nil, err
	}
	kept, dropped := backup.Retain(all, verified, keep)
	for _, old := range dropped {
		if err := b.remove(ctx, old.File); err != nil {
			return nil, err
		}
		log.Println("Dropped", b.url(old.File))
	}
	return kept, nil
}

// withCure puts first what to change in the Secret for S3, since a condition has only the start of a message.
func withCure(err error) error {
	if _, distrusted := errors.AsType[x509.UnknownAuthorityError](err); distrusted {
		return fmt.Errorf("put the server's CA into the Secret's ca.crt: %w", err)
	}
	if code := minio.ToErrorResponse(err).Code; code == minio.SignatureDoesNotMatch || code == minio.InvalidAccessKeyID {
		return fmt.Errorf("check the Secret's accessKeyID and secretAccessKey: %w", err)
	}
	return err
}
