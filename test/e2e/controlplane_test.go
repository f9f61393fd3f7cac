package e2e_test

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// controlPlaneSize is that of a highly available cluster.
const controlPlaneSize = 3

func hasStatus(condition string, status metav1.ConditionStatus) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", condition), HaveField("Status", status))))
}

// machinesByRole lists a cluster's Machines, oldest first.
func machinesByRole(ctx context.Context, g Gomega, cluster string) (controlPlane, workers []clusterv1.Machine) {
	var machines clusterv1.MachineList
	g.Expect(box.Client.List(ctx, &machines, client.InNamespace(namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster})).To(Succeed())
	slices.SortFunc(machines.Items, func(a, b clusterv1.Machine) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, machine := range machines.Items {
		if util.IsControlPlaneMachine(&machine) {
			controlPlane = append(controlPlane, machine)
		} else {
			workers = append(workers, machine)
		}
	}
	return controlPlane, workers
}

// startHighlyAvailable applies a cluster's manifest, and waits for a control plane of three.
func startHighlyAvailable(ctx context.Context, cluster, manifest string, workers int) []corev1.Node {
	GinkgoHelper()
	apply(ctx, manifest)
	kubectl(ctx, "patch", "kubeadmcontrolplane", cluster, "--type", "merge", "--patch", `{"spec": {"replicas": 3}}`)
	kubectl(ctx, "wait", "cluster", cluster, "--for", "condition=ControlPlaneInitialized", "--timeout", "4m")
	return expectHighlyAvailable(ctx, cluster, workers)
}

// expectHighlyAvailable waits until every Machine is Available, and Nodes and etcd members match them one for one. It returns the Nodes.
func expectHighlyAvailable(ctx context.Context, cluster string, workers int) []corev1.Node {
	GinkgoHelper()
	var names []OmegaMatcher
	for _, machine := range expectRunning(ctx, cluster, controlPlaneSize+workers) {
		names = append(names, HaveField("Name", machine.Name))
	}
	api := workloadClient(ctx, cluster)
	var nodes corev1.NodeList
	Eventually(ctx, func(g Gomega) {
		controlPlane, others := machinesByRole(ctx, g, cluster)
		g.Expect(slices.Concat(controlPlane, others)).To(HaveEach(hasStatus(clusterv1.AvailableCondition, metav1.ConditionTrue)))
		// KubeadmControlPlane learns both through a port-forward: to etcd, and to that node's API server.
		g.Expect(controlPlane).To(And(HaveLen(controlPlaneSize), HaveEach(And(
			hasStatus(controlplanev1.KubeadmControlPlaneMachineEtcdMemberHealthyCondition, metav1.ConditionTrue),
			HaveField("Status.CertificatesExpiryDate", Not(BeZero())),
		))))
		g.Expect(api.List(ctx, &nodes)).To(Succeed())
		g.Expect(nodes.Items).To(ConsistOf(names))
	}).Should(Succeed())
	kubectl(ctx, "wait", "kubeadmcontrolplane", cluster, "--for", "condition=EtcdClusterHealthy", "--timeout", "4m")
	kubectl(ctx, "wait", "cluster", cluster, "--for", "condition=Available", "--timeout", "4m")
	return nodes.Items
}

func vmBehind(machine clusterv1.Machine) (vm vcenter.VM) {
	GinkgoHelper()
	Expect(box.VCenter.VMs()).To(ContainElement(HaveField("Name", machine.Name), &vm))
	return vm
}
