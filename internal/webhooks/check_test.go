package webhooks

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

func TestMachineTemplates(t *testing.T) {
	for text, want := range map[string]struct{ refusal, warning string }{
		`resources: {requests: {cpu: 2G, memory: 2Gi}, limits: {cpu: 2000M, memory: 2Gi}}`: {},
		`resources: {requests: {cpu: 2G}, limits: {cpu: 0}}`:                               {},
		`{memoryMiB: 8192, resources: {requests: {memory: 8Gi}}}`:                          {},

		`resources: {requests: {cpu: -1G}}`:                   {refusal: "resources.requests.cpu: Invalid value: must be between 0 and"},
		`resources: {limits: {memory: 9Ei}}`:                  {refusal: "resources.limits.memory: Invalid value: must be between 0 and"},
		`resources: {limits: {cpu: "1e400"}}`:                 {refusal: "resources.limits.cpu: Invalid value: must be between 0 and"},
		`resources: {requests: {cpu: 2G}, limits: {cpu: 1G}}`: {refusal: "must not be above spec.template.spec.resources.limits.cpu"},
		`resources: {requests: {memory: 2049Mi}}`:             {refusal: "memoryMiB, which is 2048"},
		`resources: {limits: {cpu: 2}}`:                       {refusal: "hertz, not cores"},
		`resources: {limits: {memory: 4096}}`:                 {refusal: "in bytes"},
		`resources: {requests: {cpu: 500m}}`:                  {warning: "resources.requests.cpu is less than 1 MHz: it is in hertz, not cores"},

		`{pciDevices: [{vGPUProfile: p}], resources: {limits: {memory: 1Gi}}}`: {refusal: "pciDevices reserve all"},

		`network: {devices: [{ipAddrs: [192.0.2.20/0]}]}`:    {refusal: "spec.template.spec.network.devices[0].ipAddrs[0]"},
		`network: {devices: [{ipAddrs: ["2001:db8::1/0"]}]}`: {refusal: "prefix length"},
		`network: {devices: [{ipAddrs: [0.0.0.0/24]}]}`:      {refusal: "unicast"},

		`network: {devices: [{ipAddrs: [192.0.2.20/24]}]}`:                                                 {warning: "no device has nameservers"},
		`network: {devices: [{addressesFromPools: [{apiGroup: a.example, kind: Pool, name: a}]}]}`:         {warning: "no device has nameservers"},
		`network: {devices: [{ipAddrs: [192.0.2.20/24]}, {dhcp4: true, dhcp4Overrides: {useDNS: false}}]}`: {warning: "no device has nameservers"},
		`network: {devices: [{ipAddrs: [192.0.2.20/24]}, {dhcp4: true}]}`:                                  {},
		`network: {devices: [{ipAddrs: [192.0.2.20/24], nameservers: [192.0.2.53]}]}`:                      {},

		`template: " vesper_replica_ubuntu_0123_1"`:         {refusal: "spec.template.spec.template: Invalid value: names a replica"},
		`template: /dc/vm/vesper_retired_ubuntu_0123_vm-42`: {refusal: "names a replica"},
		`template: vesper_replica_sources/ubuntu`:           {},

		`naming: {template: "{{ .machine.name }}_vm"}`:                                  {refusal: "spec.template.spec.naming.template"},
		`naming: {template: "{{ trunc 6 .machine.name }}"}`:                             {warning: "the same name"},
		`{os: Windows, naming: {template: "{{ .machine.name }}-node"}}`:                 {warning: "the same name"},
		`naming: {template: "{{ trunc 3 .machine.name }}{{ trunc -5 .machine.name }}"}`: {},
	} {
		t.Run(text, func(t *testing.T) {
			g, template := NewWithT(t), &infrav1.VSphereMachineTemplate{}
			g.Expect(yaml.UnmarshalStrict([]byte(text), &template.Spec.Template.Spec)).To(Succeed())
			switch err := Check(template); {
			case want.refusal != "":
				g.Expect(err).To(MatchError(ContainSubstring(want.refusal)))
			case want.warning != "":
				g.Expect(Warnings(template), err).To(ConsistOf(ContainSubstring(want.warning)))
			default:
				g.Expect(Warnings(template), err).To(BeEmpty())
			}
		})
	}
}

func TestOtherKindsPass(t *testing.T) {
	NewWithT(t).Expect(Check(&corev1.Secret{})).To(Succeed())
}
