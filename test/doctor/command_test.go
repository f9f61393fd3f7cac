package doctor_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/doctor"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// generate fills in one of the shipped templates.
func generate(file string, changes ...string) string {
	GinkgoHelper()
	env := slices.Concat(account(), []string{
		"CLUSTERCTL_DISABLE_VERSIONCHECK=true", "CLUSTER_NAME=demo", "NAMESPACE=team", "KUBERNETES_VERSION=v1.36.3",
		"CONTROL_PLANE_MACHINE_COUNT=3", "WORKER_MACHINE_COUNT=4", "CONTROL_PLANE_ENDPOINT_IP=192.0.2.2", "VSPHERE_SSH_AUTHORIZED_KEY=",
		"VSPHERE_SERVER=" + vc.Server, "VSPHERE_TLS_THUMBPRINT=" + vc.Thumbprint(), "VSPHERE_DATACENTER=" + vcenter.Datacenter,
		"VSPHERE_FOLDER=" + vcenter.Folder, "VSPHERE_RESOURCE_POOL=" + vcenter.ResourcePool, "VSPHERE_DATASTORE=" + vcenter.Datastore,
		"VSPHERE_NETWORK=" + vcenter.Network, "VSPHERE_TEMPLATE=" + vcenter.Template, "VSPHERE_STORAGE_POLICY=", "NAMESERVER=192.0.2.53",
		"IP_POOL_ADDRESSES=192.0.2.10-192.0.2.50", "IP_POOL_PREFIX=24", "IP_POOL_GATEWAY=192.0.2.1",
		"NODE_IPAM_POOL_API_GROUP=ipam.cluster.x-k8s.io", "NODE_IPAM_POOL_KIND=InClusterIPPool", "NODE_IPAM_POOL_NAME=nodes",
	}, changes)
	status, stdout, stderr := run("", env, "clusterctl", "generate", "yaml", "--from", "../../templates/"+file+".yaml")
	Expect(status).To(BeZero(), stderr)
	return stdout
}

func save(text string) string {
	GinkgoHelper()
	name := filepath.Join(GinkgoT().TempDir(), "manifest.yaml")
	Expect(os.WriteFile(name, []byte(text), 0o600)).To(Succeed())
	return name
}

var _ = Describe("The command", func() {
	DescribeTable("finds no problem in a flavour, and counts its machines", func(files ...string) {
		var manifest string
		for _, file := range files {
			manifest += generate(file) + "\n---\n"
		}
		report := examine(manifest)
		Expect(flaws(report)).NotTo(ContainElement(HaveField("Status", doctor.Problem)))
		Expect(flaws(report)).NotTo(ContainElement(HaveField("Check", BeElementOf(doctor.CheckManifest, doctor.CheckTemplate))))
		Expect(report.Findings).To(ContainElements(finding(doctor.OK, doctor.CheckLogin, "from Secret team/"), finding(doctor.OK, doctor.CheckSpace, "7 machines")))
	},
		Entry(nil, "cluster-template"), Entry(nil, "cluster-template-external-loadbalancer"), Entry(nil, "cluster-template-ignition"), Entry(nil, "cluster-template-no-cloud-provider"),
		Entry(nil, "cluster-template-node-ipam"), Entry(nil, "cluster-template-static-ip"), Entry(nil, "cluster-template-topology", "clusterclass-template"),
	)

	DescribeTable("finds what would keep a generated cluster from working", func(flavour, variable string, words ...string) {
		manifest := generate("cluster-template"+flavour, variable)
		Expect(flaws(examine(manifest))).To(ContainElement(finding(doctor.Problem, doctor.CheckWorkload, words...)))
	},
		Entry(nil, "", "CONTROL_PLANE_ENDPOINT_IP=10.244.1.10", "POD_CIDR", "10.244.0.0/16", "endpoint at 10.244.1.10"),
		Entry(nil, "-hosted", "POD_CIDR=127.0.0.0/16", "vCenter at 127.0.0.1"),
		Entry(nil, "-static-ip", "POD_CIDR=192.0.2.128/25", "subnet 192.0.2.0/24 of VSphereIPPool team/demo"),
		Entry(nil, "-node-ipam", "NAMESERVER=10.244.0.53", "a name server at 10.244.0.53"),
		Entry(nil, "", "CPI_IMAGE_K8S_VERSION=v1.3.6", "is v1.3.6", "Kubernetes v1.36.3"),
		Entry(nil, "-ignition", "CPI_IMAGE_K8S_VERSION=v1.35.1", "CPI_IMAGE_K8S_VERSION"),
	)

	It("finds a MachineDeployment that selects another's Machines, and reads objects with no spec", func() {
		manifest := strings.Replace(generate("cluster-template"), "matchLabels: {}", "matchLabels: {cluster.x-k8s.io/deployment-name: first}", 1)
		for _, kind := range []string{"Cluster", "ClusterIdentity", "ClusterTemplate", "DeploymentZone", "FailureDomain", "Machine", "MachineTemplate", "VM"} {
			manifest += "\n---\n{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: VSphere" + kind + ", metadata: {name: bare}}"
		}
		Expect(flaws(examine(manifest))).To(ContainElement(finding(doctor.Problem, doctor.CheckWorkload, "deployment-name: first", "without end")))
	})

	It("counts only the workers of the flavour hosted", func() {
		report := examine(generate("cluster-template-hosted"))
		Expect(flaws(report)).NotTo(ContainElement(Or(HaveField("Status", doctor.Problem), HaveField("Check", doctor.CheckManifest))))
		Expect(report.Findings).To(ContainElement(finding(doctor.OK, doctor.CheckSpace, "4 machines")))
	})

	It("prints a table for several files, and fails on a problem in a topology's variables", func() {
		cluster, class := save(generate("cluster-template-topology", "VSPHERE_FOLDER=k8s")), save(generate("clusterclass-template"))
		status, stdout, _ := run("", nil, "vesper", "doctor", "-f", cluster, "-f", class)
		Expect(status).To(Equal(1))
		Expect(stdout).To(MatchRegexp(`(?m)^PROBLEM +inventory +VSphereMachineTemplate team/demo-md-0\n +folder "k8s" was not found`))
		Expect(stdout).To(MatchRegexp(`(?m)^ +SHA-1 ` + vc.Thumbprint() + `$`))
		Expect(stdout).To(MatchRegexp(`\n2 problems, \d+ warnings?, \d+ unchecked\n$`))
	})

	It("does not pass a topology whose class it was not given", func() {
		Expect(flaws(examine(generate("cluster-template-topology")))).To(ConsistOf(
			finding(doctor.Unchecked, doctor.CheckManifest, "ClusterClass template", "another -f"), finding(doctor.Problem, doctor.CheckManifest, "there is no VSphereCluster"),
		))
	})

	It("refuses a template that was not generated, and dials nothing", func() {
		status, stdout, _ := run("", account(), "vesper", "doctor", "-f", "../../templates/cluster-template.yaml")
		Expect(status).To(Equal(1))
		Expect(stdout).To(ContainSubstring("variables are not filled in"))
		Expect(stdout).NotTo(MatchRegexp(`(?m)^\w+ +certificate`))
	})

	It("reports what the webhooks would refuse", func() {
		d := newDraft()
		d.addPool("192.0.2.9-192.0.2.1")
		Expect(flaws(d.examine())).To(ConsistOf(finding(doctor.Problem, doctor.CheckManifest, "spec.addresses[0]"), finding(doctor.Unchecked, doctor.CheckPool)))
	})

	DescribeTable("exits with 2 if it cannot run", func(words string, args ...string) {
		status, stdout, stderr := run("", nil, "vesper", append([]string{"doctor"}, args...)...)
		Expect(status).To(Equal(2))
		Expect(stdout).To(BeEmpty())
		Expect(stderr).To(ContainSubstring(words))
	},
		Entry(nil, "with -f FILE"), Entry(nil, "with -f FILE", "cluster.yaml"), Entry(nil, "absent.yaml: no such file", "-f", "absent.yaml"),
		Entry(nil, "--namespace is for a management cluster", "-f", "-", "-n", "team", "--offline"), Entry(nil, "absent", "--kubeconfig", "absent"),
		Entry(nil, "is a directory", "-f", "."), Entry(nil, "table or json", "-f", "-", "-o", "yaml"),
	)
})
