package hosted

import (
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

const (
	// etcdTag is kubeadm v1.36's. The image has etcd, etcdctl and etcdutl, and no shell.
	etcdTag                                       = "3.6.8-0"
	etcdClientPort, etcdPeerPort, etcdMetricsPort = 2379, 2380, 2381
	etcdDir                                       = "/var/lib/etcd"
	dataVolume                                    = "data"
	// etcdPeerName keeps a client's certificate from passing for a member's.
	etcdPeerName = "etcd-member"
)

// EtcdIdentityFlags say which data a member has, and which cluster it is in. No extra argument may replace them.
var EtcdIdentityFlags = []string{"name", "data-dir", "wal-dir", "config-file", "force-new-cluster", membersFlag, stateFlag, "initial-advertise-peer-urls"}

// Members names the first n members, and their pods.
func (p Plane) Members(n int32) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("%s-%d", p.Name(Etcd), i))
	}
	return names
}

func (p Plane) memberHost(member string) string { return member + "." + p.host(Etcd) }

func (p Plane) memberURL(member string, port int) string {
	return fmt.Sprintf("https://%s:%d", p.memberHost(member), port)
}

func (p Plane) clientURLs(members []string) string {
	urls := make([]string, len(members))
	for i, member := range members {
		urls[i] = p.memberURL(member, etcdClientPort)
	}
	return strings.Join(urls, ",")
}

// identity is what etcd and etcdutl must agree on. Each restore has a folder of its own, so that one that fails has destroyed nothing.
func (p Plane) identity(member string, data Data) []flag {
	var peers []string
	for _, peer := range p.Members(data.Members) {
		peers = append(peers, peer+"="+p.memberURL(peer, etcdPeerPort))
	}
	folder := data.folder()
	return []flag{
		{"name", member},
		{"data-dir", path.Join(etcdDir, folder)},
		{membersFlag, strings.Join(peers, ",")},
		{"initial-cluster-token", p.Name(Etcd) + "-" + folder},
		{"initial-advertise-peer-urls", p.memberURL(member, etcdPeerPort)},
	}
}

func etcdFlags(p Plane) []flag {
	const self = "$(POD_NAME)"
	flags := slices.DeleteFunc(p.identity(self, p.Data), func(f flag) bool { return f[0] == membersFlag })
	flags = append(flags, []flag{
		{membersFlag, "$(" + membersVariable + ")"},
		{stateFlag, "$(" + stateVariable + ")"},
		{"advertise-client-urls", p.memberURL(self, etcdClientPort)},
		{"listen-client-urls", fmt.Sprint("https://0.0.0.0:", etcdClientPort)},
		{"listen-peer-urls", fmt.Sprint("https://0.0.0.0:", etcdPeerPort)},
		{"listen-metrics-urls", fmt.Sprint("http://0.0.0.0:", etcdMetricsPort)},
		{"client-cert-auth", "true"},
		{"trusted-ca-file", pki("ca.crt")},
		{"cert-file", pki("member.crt")},
		{"key-file", pki("member.key")},
		{"peer-client-cert-auth", "true"},
		{"peer-trusted-ca-file", pki("ca.crt")},
		{"peer-cert-file", pki("member.crt")},
		{"peer-key-file", pki("member.key")},
		{"peer-cert-allowed-cn", etcdPeerName},
		{"watch-progress-notify-interval", "5s"},
	}...)
	if ptr.Deref(p.Spec.Etcd.CorruptionChecks, true) {
		flags = append(flags, flag{"feature-gates", "InitialCorruptCheck=true,CompactHashCheck=true"}, flag{"corrupt-check-time", "4h"})
	}
	return flags
}

// EtcdStatefulSet starts its members together, since none is ready without a quorum. NextToReplace orders its rollouts.
func EtcdStatefulSet(p Plane) *appsv1.StatefulSet {
	container := corev1.Container{
		Image: p.Image("etcd", etcdTag), Command: []string{"etcd"}, Resources: requests("100m", "256Mi"),
		Env: []corev1.EnvVar{
			{Name: "POD_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
			p.stateVariable(stateVariable, stateFlag), p.stateVariable(membersVariable, membersFlag),
		},
		Ports:        []corev1.ContainerPort{port("client", etcdClientPort), port("peer", etcdPeerPort), port("metrics", etcdMetricsPort)},
		VolumeMounts: []corev1.VolumeMount{{Name: dataVolume, MountPath: etcdDir}},
	}
	addProbes(&container, corev1.URISchemeHTTP, etcdMetricsPort, "/livez", "/readyz")
	pod := p.server(Etcd, container, etcdFlags(p), p.Spec.Etcd.HostedComponent)
	pod.Spec.Affinity = p.memberAffinity()
	return &appsv1.StatefulSet{ObjectMeta: p.meta(Etcd), Spec: appsv1.StatefulSetSpec{
		Replicas: new(p.Data.Members), Selector: p.selector(Etcd), ServiceName: p.Name(Etcd), PodManagementPolicy: appsv1.ParallelPodManagement,
		UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
		Template:       pod,
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{
			{ObjectMeta: metav1.ObjectMeta{Name: dataVolume, Labels: p.Labels(Etcd)}, Spec: claimSpec(p.Spec.Etcd.Storage)},
		},
	}}
}

// ClaimName is where the StatefulSet looks for a member's volume.
func ClaimName(member string) string { return dataVolume + "-" + member }

// EtcdClaim is a member's volume. Unlike its template, it can grow.
func EtcdClaim(p Plane, member string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: p.meta(Etcd), Spec: claimSpec(p.Spec.Etcd.Storage)}
	claim.Name = ClaimName(member)
	return claim
}

func claimSpec(volume infrav1.HostedVolume) corev1.PersistentVolumeClaimSpec {
	spec := corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}}
	if volume.Size != nil {
		spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: *volume.Size}
	}
	if volume.StorageClassName != "" {
		spec.StorageClassName = &volume.StorageClassName
	}
	return spec
}

// EtcdService gives each member its name, which the others need before it is ready.
func EtcdService(p Plane) *corev1.Service {
	return &corev1.Service{ObjectMeta: p.meta(Etcd), Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, PublishNotReadyAddresses: true, Selector: p.Labels(Etcd),
		Ports: []corev1.ServicePort{servicePort("client", etcdClientPort), servicePort("peer", etcdPeerPort)},
	}}
}

// EtcdClientService leads to any member that is ready.
func EtcdClientService(p Plane) *corev1.Service {
	return &corev1.Service{ObjectMeta: p.meta(etcdClient), Spec: corev1.ServiceSpec{
		Selector: p.Labels(Etcd), Ports: []corev1.ServicePort{servicePort("client", etcdClientPort)},
	}}
}
