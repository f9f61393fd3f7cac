package hosted

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	utilnet "k8s.io/utils/net"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Network is a workload cluster's, with kubeadm's defaults.
type Network struct {
	// Services and Pods are lists with commas. Pods may be empty.
	Services, Pods string
	Domain         string
	// APIServer and DNS are the addresses of those two Services.
	APIServer, DNS netip.Addr
}

// NetworkOf reads a Cluster's clusterNetwork.
func NetworkOf(cluster *clusterv1.Cluster) (Network, error) {
	declared := cluster.Spec.ClusterNetwork
	n := Network{
		Services: cmp.Or(strings.Join(declared.Services.CIDRBlocks, ","), "10.96.0.0/12"),
		Pods:     strings.Join(declared.Pods.CIDRBlocks, ","), Domain: cmp.Or(declared.ServiceDomain, "cluster.local"),
	}
	ranges, err := utilnet.ParseCIDRs(strings.Split(n.Services, ","))
	if err != nil {
		return n, fmt.Errorf("spec.clusterNetwork.services of Cluster %s: %w", cluster.Name, err)
	}
	for index, address := range map[int]*netip.Addr{1: &n.APIServer, 10: &n.DNS} {
		ip, err := utilnet.GetIndexedIP(ranges[0], index)
		if err != nil {
			return n, fmt.Errorf("spec.clusterNetwork.services of Cluster %s: %s has no tenth address, for DNS", cluster.Name, ranges[0])
		}
		*address = netip.MustParseAddr(ip.String())
	}
	return n, nil
}
