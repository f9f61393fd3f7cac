package main

import (
	"crypto/sha256"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
)

const (
	older    = "prod-1a2b3c4d-20200101T000000Z.db"
	old      = "prod-1a2b3c4d-20210101T000000Z.db"
	namesake = "prod-99999999-20190101T000000Z.db"
)

func inBucket(file string) string { return "team/a/" + file + ".tar.age" }

func (f *fixture) putObjects(files ...string) {
	for _, file := range files {
		f.Expect(f.s3.PutObject("backups", inBucket(file), map[string]string{}, strings.NewReader("x"), 1, nil)).Error().NotTo(HaveOccurred())
	}
}

func TestOnlyTheClustersOwnOldestAreDropped(t *testing.T) {
	f := newFixture(t)
	for _, file := range []string{older, old, namesake, "snapshot-0.db", "mine.db", unverified} {
		f.write(f.volume, file, "x")
	}
	f.putObjects(older, old, namesake)
	f.Expect(f.snapshot(2, f.s3Flags...)).To(Succeed())
	taken := f.reported()[0]
	f.Expect(f.reported()).To(HaveExactElements(taken, old))
	f.Expect(names(f.WithT, f.volume)).To(ConsistOf(taken, old, namesake, "snapshot-0.db", "mine.db"))
	f.Expect(f.objects()).To(ConsistOf(inBucket(taken), inBucket(old), inBucket(namesake)))
	f.Expect(backup.ParseReport(f.read(f.dir, "report"))).To(HaveEach(HaveField("InS3", true)))
	f.Expect(f.run(append(f.s3Flags, "list")...)).To(Equal(old + "\n" + taken + "\n" + namesake + "\n"))

	f.keys.OwnsNumbered = true
	f.setKeys(f.keys)
	f.Expect(os.Chtimes(filepath.Join(f.volume, "snapshot-0.db"), time.Time{}, time.Unix(0, 0))).To(Succeed())
	f.Expect(f.snapshot(1)).To(Succeed())
	f.Expect(names(f.WithT, f.volume)).To(ConsistOf(f.reported()[0], namesake, "mine.db"))
	f.Expect(backup.ParseReport(f.read(f.dir, "report"))).To(HaveEach(HaveField("InS3", false)))
}

func TestASnapshotComesBackFromS3Alone(t *testing.T) {
	f := newFixture(t)
	etcd, err := clientv3.NewFromURL(f.etcd)
	f.Expect(err).NotTo(HaveOccurred())
	defer etcd.Close() //nolint:errcheck // The test is over.
	// The upload then has two parts.
	const value = "a value "
	for range partSize>>20 + 1 {
		f.Expect(etcd.Put(t.Context(), "key", strings.Repeat(value, 1<<20/len(value)))).Error().NotTo(HaveOccurred())
	}
	first := f.keys
	f.setKeys(first.Rotated("again"))
	f.Expect(f.snapshot(1, f.s3Flags...)).To(Succeed())
	file := f.reported()[0]
	original := sha256.Sum256([]byte(f.read(f.volume, file)))
	object, err := f.s3.GetObject("backups", inBucket(file), nil)
	f.Expect(err).NotTo(HaveOccurred())
	stored, err := io.ReadAll(object.Contents)
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(strings.Contains(string(stored), value) || strings.Contains(string(stored), f.keys.Newest())).To(BeFalse(), "something is in the clear")

	f.volume = t.TempDir()
	f.Expect(f.job("check", file)).To(MatchError(ContainSubstring("spec.etcd.snapshots.s3")))
	check, keys := append([]string{"check", file}, f.s3Flags...), append([]string{"keys", "s3://backups/" + inBucket(file)}, f.s3Flags...)
	f.write(f.secrets, "passphrase", "the passphrase of this year")
	f.Expect(f.run(keys...)).Error().To(MatchError(ContainSubstring("no line of the passphrase opens it")))
	f.write(f.secrets, "passphrase", "the passphrase of this year\n"+passphrase)
	printed, err := f.run(keys...)
	f.Expect(err).NotTo(HaveOccurred())
	var secret corev1.Secret
	f.Expect(json.Unmarshal([]byte(printed), &secret)).To(Succeed())
	f.Expect(secret.Name).To(Equal("prod-1a2b3c4d-keys"))
	f.Expect(backup.ParseKeys(secret.Data[backup.KeysFile])).To(Equal(f.keys))

	all := f.keys
	f.setKeys(first)
	f.Expect(f.job(check...)).To(MatchError(ContainSubstring("key that the Secret prod-1a2b3c4d-keys lacks")))
	f.setKeys(all)
	f.Expect(f.job(check...)).To(Succeed())
	f.Expect(sha256.Sum256([]byte(f.read(f.volume, file)))).To(Equal(original))
	restore := exec.CommandContext(t.Context(), bin+"etcdutl", "snapshot", "restore", filepath.Join(f.volume, file), "--data-dir", filepath.Join(f.dir, "restored")) //nolint:gosec // The test names the files.
	f.Expect(restore.CombinedOutput()).Error().NotTo(HaveOccurred())
}

func TestAFailureOfS3DropsNothingThere(t *testing.T) {
	f := newFixture(t)
	f.putObjects(old)
	for words, fault := range map[string]func(http.ResponseWriter, *http.Request) bool{
		"Access Denied": func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPut {
				w.WriteHeader(http.StatusForbidden)
			}
			return r.Method == http.MethodPut
		},
		"secretAccessKey": func(w http.ResponseWriter, _ *http.Request) bool {
			http.Error(w, "<Error><Code>SignatureDoesNotMatch</Code></Error>", http.StatusForbidden)
			return true
		},
		"reading s3://backups/team/a/": func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, archiveSuffix) {
				r.Header.Set("Range", "bytes=0-10000")
			}
			return false
		},
	} {
		f.fault.Store(&fault)
		f.Expect(f.snapshot(1, f.s3Flags...)).To(MatchError(And(ContainSubstring("exit status 3"), ContainSubstring(words))))
		f.Expect(f.read(f.dir, "report")).To(ContainSubstring(words))
		f.Expect(names(f.WithT, f.volume)).To(And(HaveLen(1), Equal(f.reported())))
		f.Expect(f.objects()).To(ConsistOf(inBucket(old)))
	}
}

func TestADamagedSnapshotIsRefused(t *testing.T) {
	f := newFixture(t)
	// etcdctl's, as an earlier Vesper took them.
	save := exec.CommandContext(t.Context(), bin+"etcdctl", "--endpoints", f.etcd, "snapshot", "save", filepath.Join(f.volume, "snapshot-0.db")) //nolint:gosec // The test names the file.
	f.Expect(save.CombinedOutput()).Error().NotTo(HaveOccurred())
	f.Expect(f.job("check", "snapshot-0.db")).To(Succeed())

	good := f.read(f.volume, "snapshot-0.db")
	metaPages := 2 * os.Getpagesize()
	garbled := good[:metaPages] + strings.Repeat("\xff", len(good)-metaPages-sha256.Size)
	digest := sha256.Sum256([]byte(garbled))
	for content, words := range map[string]string{
		good[:9000] + "?" + good[9001:]: "SHA-256", good[:len(good)-512]: "SHA-256", "": "SHA-256", garbled + string(digest[:]): "database is damaged",
	} {
		err := volume{f.volume}.add("snapshot-0.db", func(path string) error { return os.WriteFile(path, []byte(content), 0o600) })
		f.Expect(err).To(MatchError(ContainSubstring(words)))
		f.Expect(names(f.WithT, f.volume)).To(ConsistOf("snapshot-0.db"))
		f.Expect(f.job("check", "snapshot-0.db")).To(Succeed())
	}
}
