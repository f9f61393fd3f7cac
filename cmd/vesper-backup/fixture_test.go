package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/process"
)

const (
	bin        = "../../bin/"
	series     = backup.Series("prod-1a2b3c4d")
	passphrase = "correct horse battery staple"
	// asProgram makes the test's own binary run main.
	asProgram = "VESPER_BACKUP_MAIN"
)

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

// fixture is a real etcd, an S3 server with a private CA, and a volume.
type fixture struct {
	*WithT

	t                          *testing.T
	etcd, dir, volume, secrets string
	keys                       backup.Keys
	s3                         *s3mem.Backend
	s3Flags                    []string
	// fault answers a request in the server's place if it returns true.
	fault atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{WithT: NewWithT(t), t: t, dir: t.TempDir(), volume: t.TempDir(), secrets: t.TempDir(), s3: s3mem.New()}
	f.startEtcd()
	f.setKeys(backup.NewKeys(series, ""))
	f.Expect(f.s3.CreateBucket("backups")).To(Succeed())
	fake := gofakes3.New(f.s3).Server()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := f.fault.Load(); fault == nil || !(*fault)(w, r) {
			fake.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	f.s3Flags = []string{"--endpoint", server.URL + "/", "--bucket", "backups", "--prefix", "/team//a/", "--secret-dir", f.secrets}
	f.write(f.secrets, "accessKeyID", "id\n")
	f.write(f.secrets, "secretAccessKey", "secret\r\n")
	f.write(f.secrets, "passphrase", passphrase+"\n")
	f.write(f.secrets, "ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return f
}

func (f *fixture) startEtcd() {
	ports, err := process.FreePorts(f.t.Context(), 2)
	f.Expect(err).NotTo(HaveOccurred())
	f.etcd = fmt.Sprint("http://127.0.0.1:", ports[0])
	etcd, err := process.Start(filepath.Join(f.dir, "etcd.log"), nil, bin+"etcd", "--data-dir", filepath.Join(f.dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls", f.etcd, "--advertise-client-urls", f.etcd, "--listen-peer-urls", fmt.Sprint("http://127.0.0.1:", ports[1]))
	f.Expect(err).NotTo(HaveOccurred())
	f.t.Cleanup(etcd.Kill)
	f.Eventually(func() bool { return process.Answers(f.t.Context(), http.DefaultClient, f.etcd+"/readyz") }, "1m").Should(BeTrue())
}

func (f *fixture) write(dir, file, content string) {
	f.Expect(os.WriteFile(filepath.Join(dir, file), []byte(content), 0o600)).To(Succeed())
}

func (f *fixture) read(dir, file string) string {
	content, err := os.ReadFile(filepath.Clean(filepath.Join(dir, file)))
	f.Expect(err).NotTo(HaveOccurred())
	return string(content)
}

func (f *fixture) setKeys(keys backup.Keys) {
	f.keys = keys
	f.write(f.dir, backup.KeysFile, string(keys.JSON()))
}

// run returns what the program has printed, or an error with its status and its words.
func (f *fixture) run(args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(f.t.Context(), os.Args[0], args...) //nolint:gosec // It is this test.
	command.Env, command.Stdout, command.Stderr = []string{asProgram + "=true"}, &stdout, &stderr
	if err := command.Run(); err != nil {
		return "", fmt.Errorf("%w: %s", err, &stderr)
	}
	return stdout.String(), nil
}

func (f *fixture) job(args ...string) error {
	_, err := f.run(append(args, "--dir", f.volume, "--keys", filepath.Join(f.dir, backup.KeysFile))...)
	return err
}

func (f *fixture) snapshot(keep int, flags ...string) error {
	return f.job(append([]string{"snapshot", "--etcd", f.etcd, "--keep", fmt.Sprint(keep), "--report", filepath.Join(f.dir, "report")}, flags...)...)
}

// reported names the snapshots that the last Job has kept, newest first.
func (f *fixture) reported() (files []string) {
	for _, snapshot := range backup.ParseReport(f.read(f.dir, "report")) {
		files = append(files, snapshot.File)
	}
	return files
}

func (f *fixture) objects() (keys []string) {
	list, err := f.s3.ListBucket("backups", nil, gofakes3.ListBucketPage{})
	f.Expect(err).NotTo(HaveOccurred())
	for _, object := range list.Contents {
		keys = append(keys, object.Key)
	}
	return keys
}

// names leaves out the lock.
func names(g *WithT, dir string) (all []string) {
	entries, err := os.ReadDir(dir)
	g.Expect(err).NotTo(HaveOccurred())
	for _, entry := range entries {
		if entry.Name() != ".lock" {
			all = append(all, entry.Name())
		}
	}
	return all
}
