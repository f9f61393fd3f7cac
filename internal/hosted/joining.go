package hosted

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Joining is a learner that etcd lists, and that has yet to start. Its zero value means that there is none.
type Joining struct {
	Learner string
	// Members are all that etcd lists, the learner included.
	Members []string
}

// AllMembers names every member that a control plane can have.
func (p Plane) AllMembers() []string { return p.Members(maxMembers) }

// PeerURL identifies a member in etcd's list, even before it has started and given its name.
func (p Plane) PeerURL(member string) string { return p.memberURL(member, etcdPeerPort) }

// EtcdEndpoint returns where a member's pod serves clients, and the name that its certificate has.
func (p Plane) EtcdEndpoint(member string, podIP netip.Addr) (address netip.AddrPort, serverName string) {
	return netip.AddrPortFrom(podIP, etcdClientPort), p.memberHost(member)
}

// EtcdClientSecret names the Secret with ca.crt, client.crt and client.key.
func (p Plane) EtcdClientSecret() string { return p.secretName(etcdClient) }

// initialCluster decides which empty members may start. etcd reads it only without data, matches it to its own list
// by URL, and exits unless it finds its own name. So once the cluster has served, all but the learner get an alias:
// an empty voter would otherwise come back under its old ID, having forgotten its votes and the writes that it had confirmed.
func (p Plane) initialCluster(joining Joining) string {
	members := p.Members(max(p.Data.Members, 1))
	if joining.Learner != "" {
		members = joining.Members
	}
	peers := make([]string, len(members))
	for i, member := range members {
		name := member
		if p.Data.Served() && member != joining.Learner {
			name = fmt.Sprint("peer-", i)
		}
		peers[i] = name + "=" + p.PeerURL(member)
	}
	return strings.Join(peers, ",")
}

// AdmitsLearners reports whether a StatefulSet's pods take their list of members from EtcdStateSecret.
func AdmitsLearners(set *appsv1.StatefulSet) bool {
	return slices.ContainsFunc(set.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == membersVariable })
	})
}
