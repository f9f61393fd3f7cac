package integration_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// capvMachine has the habits of manifests that were written for CAPV: its own server and
// thumbprint, patterns, empty strings, and a size that its linked clone cannot have.
const capvMachine = `
cloneMode: linkedClone
datacenter: '*'
datastore: LocalDS_0
diskGiB: 25
folder: /DC0/vm/kubernetes
memoryMiB: 8192
network:
  devices:
  - dhcp4: true
    networkName: VM Network
numCPUs: 2
os: Linux
powerOffMode: trySoft
resourcePool: '*C0/Resources'
server: '%s'
storagePolicyName: ''
template: ubuntu
thumbprint: '%s'
`

// capvClassTemplates leave to a ClusterClass's patches what a cluster decides.
const capvClassTemplates = `
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereClusterTemplate
metadata: {name: class}
spec:
  template:
    spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: windows}
spec:
  template:
    spec:
      template: windows-2022
      os: Windows
      thumbprint: ''
      network:
        devices:
        - {networkName: VM Network, deviceName: Ethernet 2, dhcp4: true}
`

var _ = Describe("Manifests that were written for CAPV", func() {
	It("give a machine with the status that CAPV's users read", func() {
		finish, c := holdTask(clone), newCluster()
		m := c.draftMachine(func(s *spec) {
			Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, capvMachine, vc.Server, vc.Thumbprint()), s)).To(Succeed())
		})
		m.core.Labels[clusterv1.MachineDeploymentNameLabel] = "md"
		m.submit()
		Eventually(komega.Object(m.vm)).Should(HaveField("Status.TaskRef", HavePrefix("task-")))
		finish()

		vm := m.ready().inVCenter()
		network := []infrav1.NetworkStatus{{Connected: new(true), IPAddrs: vm.Addresses[:1], MACAddr: vm.Cards[0].MAC, NetworkName: vcenter.Network}}
		Expect(m.infra.Status.Network).To(Equal(network))
		Expect(komega.Object(m.vm)()).To(HaveField("Status", And(
			HaveField("Ready", new(true)), HaveField("Addresses", vm.Addresses[:1]), HaveField("Network", network), HaveField("Host", vm.Host),
			HaveField("VMRef", vm.Ref.String()), HaveField("TaskRef", ""), HaveField("CloneMode", infrav1.LinkedClone),
			HaveField("Snapshot", vc.CloneSpec(m.name).Snapshot.Value), HaveField("ModuleUUID", BeKeyOf(vc.Modules())))))
	})

	It("may leave a cluster's server to a patch, and name a Windows interface as Windows does", func() {
		_, err := box.Run(ctx, capvClassTemplates, nil, "kubectl", "apply", "--dry-run=server", "--namespace", namespace, "-f", "-")
		Expect(err).NotTo(HaveOccurred())
	})
})
