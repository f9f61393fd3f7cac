package guests

import (
	"maps"
	"testing"

	. "github.com/onsi/gomega"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/cloudinit"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/ignition"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/guest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

func ignitedWith(g *WithT, config []byte) vcenter.VM {
	machine := guest.Machine{Name: "node"}
	info, _, err := machine.Bootstrap("ignition", config)
	g.Expect(err).NotTo(HaveOccurred())
	metadata, err := machine.Metadata()
	g.Expect(err).NotTo(HaveOccurred())
	maps.Copy(info, metadata)
	return vcenter.VM{ExtraConfig: info}
}

func TestKubeadmGetsTheBootstrapProvidersConfig(t *testing.T) {
	const envsubst = "envsubst < /etc/kubeadm.yml > /tmp/kubeadm.yml && mv /tmp/kubeadm.yml /etc/"
	for name, tc := range map[string]struct{ variable, command, units, want string }{
		"machine.env": {"${VESPER_HOSTNAME}", envsubst,
			`{name: kubeadm.service, dropins: [{name: a.conf, contents: "[Service]\nEnvironmentFile=/etc/vesper/machine.env"}]}`, "node"},
		"the metadata": {"${COREOS_CUSTOM_HOSTNAME}", envsubst,
			`{name: coreos-metadata.service, contents: "[Service]\nExecStart=/bin/vmtoolsd --cmd 'info-get guestinfo.metadata'"}`, "node"},
		"no environment": {"${VESPER_HOSTNAME}", envsubst, "", ""},
		"no envsubst":    {"${VESPER_HOSTNAME}", ". /etc/vesper/machine.env", "", "${VESPER_HOSTNAME}"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			spec := &bootstrapv1.IgnitionSpec{ContainerLinuxConfig: bootstrapv1.ContainerLinuxConfig{AdditionalConfig: "systemd: {units: [" + tc.units + "]}"}}
			base, text := cloudinit.BaseUserData{PreKubeadmCommands: []string{tc.command}}, "nodeRegistration:\n  name: '"+tc.variable+"'"
			first, _, err := ignition.NewInitControlPlane(&ignition.ControlPlaneInput{Ignition: spec, ControlPlaneInput: &cloudinit.ControlPlaneInput{BaseUserData: base, InitConfiguration: text}})
			g.Expect(err).NotTo(HaveOccurred())
			worker, _, err := ignition.NewNode(&ignition.NodeInput{Ignition: spec, NodeInput: &cloudinit.NodeInput{BaseUserData: base, JoinConfiguration: text}})
			g.Expect(err).NotTo(HaveOccurred())
			for path, config := range map[string][]byte{initConfigPath: first, joinConfigPath: worker} {
				vm := ignitedWith(g, config)
				files, err := IgnitionFiles(vm)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(kubeadmFiles(vm, files)).To(HaveKeyWithValue(path, WithTransform(parseKubeadmConfig, HaveField("NodeRegistration.Name", tc.want))))
			}
		})
	}
}

func TestIgnitionRejects(t *testing.T) {
	for words, config := range map[string]string{
		"unsupported config version": `"9.0.0"}`,
		"no filesystem specified":    `"2.3.0"}, "storage": {"files": [{"path": "/a"}]}`,
		"is there twice":             `"3.4.0"}, "storage": {"files": [{"path": "/a"}, {"path": "/a"}]}`,
		"overwrite is not set":       `"3.4.0"}, "storage": {"files": [{"path": "/etc/hostname"}]}`,
	} {
		vm := vcenter.VM{ExtraConfig: map[string]string{ignitionKey: `{"ignition": {"version": ` + config + `}`}}
		NewWithT(t).Expect(IgnitionFiles(vm)).Error().To(MatchError(ContainSubstring(words)))
	}
}
