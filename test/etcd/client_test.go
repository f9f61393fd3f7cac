package etcd_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

func member(ordinal int) string { return fmt.Sprint("a-etcd-", ordinal) }

func (f *fixture) pods() []corev1.Pod {
	var pods corev1.PodList
	_ = box.Client.List(f.t.Context(), &pods, client.InNamespace(f.object.Namespace)) // It is then empty.
	return pods.Items
}

func (f *fixture) pod(name string) *corev1.Pod {
	pod := &corev1.Pod{}
	f.Expect(client.IgnoreNotFound(f.get(name, pod))).To(Succeed())
	return pod
}

func (f *fixture) claim(name string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{}
	f.Expect(client.IgnoreNotFound(f.get(hosted.ClaimName(name), claim))).To(Succeed())
	return claim
}

// ask is a client of one member, or of any that is started if name is "".
func (f *fixture) ask(name string, use func(context.Context, *clientv3.Client) error) error {
	var addresses []string
	for _, pod := range f.pods() {
		if pod.Status.PodIP != "" && (pod.Name == name || name == "" && hosted.IsReady(&pod)) {
			addresses = append(addresses, "https://"+pod.Status.PodIP+":2379")
		}
	}
	pair, err := tls.X509KeyPair(f.credentials["client.crt"], f.credentials["client.key"])
	if err != nil || len(addresses) == 0 {
		return errors.Join(errors.New("no member can be asked"), err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	config.RootCAs.AppendCertsFromPEM(f.credentials["ca.crt"])
	address := addresses[rand.IntN(len(addresses))] //nolint:gosec // Any will do.
	etcd, err := clientv3.New(clientv3.Config{
		Endpoints: []string{address}, TLS: config, DialOptions: []grpc.DialOption{grpc.WithAuthority("localhost")}, Logger: zap.NewNop(), MaxUnaryRetries: 1,
	})
	if err != nil {
		return err
	}
	defer func() { _ = etcd.Close() }()
	ctx, cancel := context.WithTimeout(f.t.Context(), 3*time.Second)
	defer cancel()
	return use(ctx, etcd)
}

// voters returns their IDs by name.
func (f *fixture) voters() (map[string]uint64, error) {
	ids := map[string]uint64{}
	return ids, f.ask("", func(ctx context.Context, etcd *clientv3.Client) error {
		list, err := etcd.MemberList(ctx)
		if err != nil {
			return err
		}
		for _, m := range list.Members {
			if !m.IsLearner {
				ids[m.Name] = m.ID
			}
		}
		return nil
	})
}

func (f *fixture) ids() (ids map[string]uint64) {
	f.t.Helper()
	f.Eventually(func() (err error) {
		ids, err = f.voters()
		return err
	}).Should(Succeed())
	return ids
}

func (f *fixture) status(name string) (status *clientv3.StatusResponse) {
	f.t.Helper()
	f.Eventually(f.ask).WithArguments(name, func(ctx context.Context, etcd *clientv3.Client) (err error) {
		status, err = etcd.Status(ctx, etcd.Endpoints()[0])
		return err
	}).Should(Succeed())
	return status
}

func (f *fixture) leader() string {
	leader := f.status("").Leader
	for name, id := range f.ids() {
		if id == leader {
			return name
		}
	}
	return f.leader()
}

func (f *fixture) put(key, value string) error {
	return f.ask("", func(ctx context.Context, etcd *clientv3.Client) error {
		_, err := etcd.Put(ctx, key, value)
		return err
	})
}

// kill ends a member as a crash would, and keeps it down until it is released.
func (f *fixture) kill(name string) (release func()) {
	f.t.Helper()
	release = box.Pods.Withhold(func(pod *corev1.Pod) bool { return pod.Namespace == f.object.Namespace && pod.Name == name })
	f.t.Cleanup(release)
	f.Eventually(f.pod).WithArguments(name).ShouldNot(HaveField("Status.ContainerStatuses", ContainElement(HaveField("State.Waiting", BeNil()))))
	return release
}

// wipe empties a member's volume, and leaves its claim.
func (f *fixture) wipe(name string) {
	defer f.kill(name)()
	f.Expect(os.RemoveAll(box.Pods.Volume(f.claim(name)))).To(Succeed())
}

// deleteVolume deletes a member's claim and its pod, after which the StatefulSet makes both again.
func (f *fixture) deleteVolume(name string) {
	defer f.kill(name)()
	f.delete(f.claim(name), f.pod(name))
}

func (f *fixture) delete(objects ...client.Object) {
	for _, object := range objects {
		if object.GetName() != "" {
			f.Expect(client.IgnoreNotFound(box.Client.Delete(f.t.Context(), object))).To(Succeed())
		}
	}
}

// keepWriting writes until the returned function is called. That finds each acknowledged write on every member, and returns their number.
func (f *fixture) keepWriting() (verify func() int) {
	f.Eventually(f.put).WithArguments("written/first", "").Should(Succeed())
	acknowledged := []string{"written/first"}
	ctx, stop := context.WithCancel(f.t.Context())
	var writing sync.WaitGroup
	writing.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			if key := fmt.Sprint("written/", i); f.put(key, "") == nil {
				acknowledged = append(acknowledged, key)
			}
			time.Sleep(100 * time.Millisecond)
		}
	})
	return func() int {
		f.t.Helper()
		stop()
		writing.Wait()
		for name := range f.ids() {
			f.Expect(f.missing(name, acknowledged)).To(BeEmpty(), "acknowledged writes that %s lacks", name)
		}
		return len(acknowledged)
	}
}

func (f *fixture) missing(name string, keys []string) (missing []string) {
	stored := map[string]bool{}
	f.Eventually(f.ask).WithArguments(name, func(ctx context.Context, etcd *clientv3.Client) error {
		all, err := etcd.Get(ctx, "written/", clientv3.WithPrefix())
		for i := 0; err == nil && i < len(all.Kvs); i++ {
			stored[string(all.Kvs[i].Key)] = true
		}
		return err
	}).Should(Succeed())
	for _, key := range keys {
		if !stored[key] {
			missing = append(missing, key)
		}
	}
	return missing
}
