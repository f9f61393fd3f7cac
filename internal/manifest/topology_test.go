package manifest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

const topologyManifest = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: demo, namespace: team}
spec:
  topology:
    classRef: {name: class}
    version: v1.36.3
    controlPlane: {replicas: 3}
    variables: [{name: server, value: vc.example}]
    workers:
      machineDeployments:
      - {class: worker, name: small, replicas: 2}
      - {class: worker, name: large, failureDomain: east, variables: {overrides: [{name: cpus, value: 16}]}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: class}
spec:
  infrastructure: {templateRef: {kind: VSphereClusterTemplate, name: base}}
  controlPlane: {machineInfrastructure: {templateRef: {kind: VSphereMachineTemplate, name: base}}}
  workers:
    machineDeployments: [{class: worker, infrastructure: {templateRef: {kind: VSphereMachineTemplate, name: base}}}]
  variables:
  - {name: server, required: true, schema: {openAPIV3Schema: {type: string}}}
  - {name: cpus, required: false, schema: {openAPIV3Schema: {type: integer, default: 4}}}
  patches:
  - name: all
    definitions:
    - selector: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereClusterTemplate, matchResources: {infrastructureCluster: true}}
      jsonPatches: [{op: add, path: /spec/template/spec/server, valueFrom: {variable: server}}]
    - selector: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereMachineTemplate, matchResources: {controlPlane: true}}
      jsonPatches: [{op: add, path: /spec/template/spec/template, valueFrom: {template: 'ubuntu-{{ .builtin.controlPlane.version }}'}}]
    - selector: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereMachineTemplate, matchResources: {machineDeploymentClass: {names: [worker]}}}
      jsonPatches: [{op: add, path: /spec/template/spec/numCPUs, valueFrom: {variable: cpus}}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereClusterTemplate
metadata: {name: base}
spec: {template: {spec: {server: patched}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: base}
spec: {template: {spec: {template: ubuntu, network: {devices: [{networkName: net}]}}}}
`

func TestTopologyIsPatchedForEachHolder(t *testing.T) {
	g := NewWithT(t)
	m := read(g, topologyManifest)
	g.Expect(m.Remarks).To(BeEmpty())
	g.Expect(Find[*infrav1.VSphereCluster](m, "team", "demo").Spec.Server).To(BeEquivalentTo("vc.example"))
	template := func(name, image string, cpus int32) OmegaMatcher {
		return And(HaveField("Name", name), HaveField("Spec.Template.Spec.Template", image), HaveField("Spec.Template.Spec.NumCPUs", cpus))
	}
	g.Expect(All[*infrav1.VSphereMachineTemplate](m)).To(ConsistOf(
		template("demo-control-plane", "ubuntu-v1.36.3", 0), template("demo-small", "ubuntu", 4), template("demo-large", "ubuntu", 16)))
	g.Expect(Find[*clusterv1.MachineDeployment](m, "team", "demo-large").Spec.Template.Spec.FailureDomain).To(Equal("east"))
}

func TestTopologyRemarks(t *testing.T) {
	for want, edit := range map[string][2]string{
		`required variable "server" must be set`:  {"[{name: server, value: vc.example}]", "[]"},
		"spec.template.spec.server: Invalid":      {"value: vc.example", "value: http://vc.example"},
		"spec.template.spec.cpus: unknown field":  {"spec/numCPUs", "spec/cpus"},
		"patch all of ClusterClass class":         {"spec/numCPUs", "spec/absent/numCPUs"},
		`class "gpu", which`:                      {"class: worker, name: small", "class: gpu, name: small"},
		"runs in an extension":                    {"- name: all", "- {name: far, external: {generatePatchesExtension: x}}\n  - name: all"},
		"VSphereClusterTemplate other of its":     {"VSphereClusterTemplate, name: base", "VSphereClusterTemplate, name: other"},
		"no ClusterClass in the manifest uses it": {"VSphereClusterTemplate, name: base", "VSphereClusterTemplate, name: other"},
		"no Cluster in the manifest uses it":      {"classRef: {name: class}", "classRef: {name: other}"},
	} {
		g := NewWithT(t)
		g.Expect(read(g, strings.Replace(topologyManifest, edit[0], edit[1], 1)).Remarks).To(ContainElement(HaveField("Message", ContainSubstring(want))))
	}
}
