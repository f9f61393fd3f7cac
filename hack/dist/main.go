// Command dist packs the folder that `make dist` has filled, with checksums. Linux and macOS share no tar or checksum command that would.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: dist FOLDER")
		os.Exit(2)
	}
	if err := run(filepath.Clean(os.Args[1])); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

//nolint:gosec // The Makefile names the folder, and a release is for everyone to read.
func run(folder string) error {
	archive, err := pack(os.DirFS(folder), filepath.Base(folder))
	if err != nil {
		return err
	}
	name := folder + ".tar.gz"
	if err := errors.Join(
		os.WriteFile(name, archive, 0o644), os.WriteFile(name+".sha256", checksum(filepath.Base(name), archive), 0o644), os.RemoveAll(folder),
	); err != nil {
		return err
	}
	fmt.Printf("Wrote %s and %[1]s.sha256\n", name)
	return nil
}

// checksum is a line that sha256sum -c reads.
func checksum(name string, content []byte) []byte {
	return fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(content), name)
}

// pack puts the files below root, with SHA256SUMS beside them. It leaves out the builder's user and umask.
func pack(files fs.FS, root string) ([]byte, error) {
	var packed, sums bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive, now := tar.NewWriter(compressor), time.Now().Truncate(time.Second)
	add := func(name string, executable bool, content []byte) error {
		header := &tar.Header{Name: path.Join(root, name), Mode: 0o644, Size: int64(len(content)), ModTime: now}
		if executable {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err := archive.Write(content)
		return err
	}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		sums.Write(checksum(name, content))
		return add(name, info.Mode()&0o100 != 0, content)
	})
	err = errors.Join(err, add("SHA256SUMS", false, sums.Bytes()), archive.Close(), compressor.Close())
	return packed.Bytes(), err
}
