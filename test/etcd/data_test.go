package etcd_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// fill writes large values until etcd refuses them.
func (f *fixture) fill(key func(i int) string) {
	f.t.Helper()
	i := 0
	f.Eventually(func() error {
		i++
		return f.put(key(i), strings.Repeat("x", 256<<10))
	}).WithPolling(0).Should(MatchError(rpctypes.ErrNoSpace))
}

func TestNoSpaceIsRepairedOrExplained(t *testing.T) {
	f := newServing(t, "full", infrav1.HostedEtcd{Members: 3, Storage: infrav1.HostedVolume{Size: new(resource.MustParse("30Mi"))}})
	f.fill(func(int) string { return "history" })
	term, leader := f.status("").RaftTerm, f.leader()
	f.Eventually(func() error { _ = f.reconcile(); return f.put("again", "") }).Should(Succeed())
	defragmented := slices.DeleteFunc(slices.Clone(f.changes), func(change string) bool { return !strings.Contains(change, "defragmenting") })
	f.Expect(f.changes).To(ContainElements(ContainSubstring("compacting"), ContainSubstring("defragmenting")))
	// A busy machine may have caused an election.
	if f.status("").RaftTerm == term {
		f.Expect(defragmented[len(defragmented)-1]).To(HaveSuffix(leader))
	}

	f.fill(func(i int) string { return fmt.Sprint("data/", i) })
	f.Eventually(func() error {
		if err := f.reconcile(); err != nil {
			return err
		}
		f.fill(func(i int) string { return fmt.Sprint("more/", len(f.changes), i) }) // Defragmentation has made a little room.
		return nil
	}).Should(MatchError(ContainSubstring("its quota is 10 MiB: raise spec.etcd.storage.size")))
	f.object.Spec.Etcd.Storage.Size = new(resource.MustParse("90Mi"))
	f.settle()
	f.Expect(f.status(member(0)).DbSizeQuota).To(BeEquivalentTo(30 << 20))
	f.Eventually(f.put).WithArguments("at last", "").Should(Succeed())
}

const precious, spoiled = "precious value", "spoiled  value"

// corrupt changes the value in a member's database file, once it is there.
func (f *fixture) corrupt(name string) {
	f.t.Helper()
	path := filepath.Clean(filepath.Join(box.Pods.Volume(f.claim(name)), "original/member/snap/db"))
	var data []byte
	f.Eventually(func() (_ bool, err error) {
		data, err = os.ReadFile(path)
		return bytes.Contains(data, []byte(precious)), err
	}).Should(BeTrue())
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	f.Expect(err).NotTo(HaveOccurred())
	for at := bytes.Index(data, []byte(precious)); at >= 0; at = bytes.Index(data, []byte(precious)) {
		copy(data[at:], spoiled)
		f.Expect(file.WriteAt([]byte(spoiled), int64(at))).Error().NotTo(HaveOccurred())
	}
	f.Expect(file.Close()).To(Succeed())
}

func (f *fixture) expectPrecious() {
	f.t.Helper()
	for name := range f.ids() {
		var value string
		f.Eventually(f.ask).WithArguments(name, func(ctx context.Context, etcd *clientv3.Client) error {
			got, err := etcd.Get(ctx, "key")
			if err == nil {
				value = string(got.Kvs[0].Value)
			}
			return err
		}).Should(Succeed())
		f.Expect(value).To(Equal(precious), name)
	}
}

// A corrupt leader raises the alarm against a sound follower.
func TestACorruptLeaderIsReplaced(t *testing.T) {
	f := newServing(t, "corrupt-leader", infrav1.HostedEtcd{Members: 3, HostedComponent: infrav1.HostedComponent{
		ExtraArgs: []infrav1.HostedArg{{Name: "corrupt-check-time", Value: "2s"}},
	}})
	f.Eventually(f.put).WithArguments("key", precious).Should(Succeed())
	leader, before := f.leader(), f.ids()
	f.corrupt(leader)
	f.settle(before[leader])
	delete(before, leader)
	for name, id := range before {
		f.Expect(f.ids()).To(HaveKeyWithValue(name, id))
	}
	f.expectPrecious()
	f.Eventually(f.put).WithArguments("again", "").Should(Succeed())
}

func TestAMemberThatStartsCorruptIsReplaced(t *testing.T) {
	f := newServing(t, "corrupt-start", infrav1.HostedEtcd{Members: 3})
	f.Eventually(f.put).WithArguments("key", precious).Should(Succeed())
	before := f.ids()
	f.corrupt(member(2))
	f.kill(member(2))()
	f.settle(before[member(2)])
	f.expectPrecious()
}
