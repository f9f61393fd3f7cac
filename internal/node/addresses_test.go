package node

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

func TestDeclaredAddresses(t *testing.T) {
	const ip, hostname, dns, fromName = infrav1.InternalIPAnnotation, infrav1.HostnameAnnotation, infrav1.InternalDNSAnnotation, infrav1.AddressesFromNameAnnotation
	for name, tc := range map[string]struct {
		name          string
		annotations   Values
		want, refusal string
	}{
		"none":  {name: "ip-10-0-0-1", annotations: Values{ip: " "}, want: "[]"},
		"all":   {annotations: Values{ip: "10.0.0.1", hostname: "a", dns: "a.example"}, want: "[{InternalIP 10.0.0.1} {Hostname a} {InternalDNS a.example}]"},
		"typed": {annotations: Values{ip: "FD00:0::1 , 10.0.0.1\r\n::ffff:10.0.0.1", hostname: "A.Example.\n"}, want: "[{InternalIP fd00::1} {InternalIP 10.0.0.1} {Hostname a.example}]"},
		"from the name": {
			name: "ip-10-0-0-1", annotations: Values{fromName: "True\n", dns: "a.example"},
			want: "[{InternalIP 10.0.0.1} {Hostname ip-10-0-0-1} {InternalDNS a.example}]",
		},
		"not from the name": {name: "ip-10-0-0-1", annotations: Values{fromName: "false"}, want: "[]"},
		"a longer name":     {name: "ip-10-0-0-1-x7k2p", annotations: Values{fromName: "true"}, refusal: "not of the form ip-a-b-c-d"},
		"a prefixed name":   {name: "zip-10-0-0-1", annotations: Values{fromName: "true"}, refusal: "not of the form ip-a-b-c-d"},
		"no such address":   {name: "ip-10-0-0-256", annotations: Values{fromName: "true"}, refusal: "not a bare IP address"},
		"neither":           {annotations: Values{fromName: "please"}, refusal: `addresses-from-name: "please": write true or false`},
		"a prefix":          {annotations: Values{ip: "10.0.0.1/24"}, refusal: `internal-ip: "10.0.0.1/24": it is not a bare IP address`},
		"link-local":        {annotations: Values{ip: "fe80::1"}, refusal: "link-local"},
		"two host names":    {annotations: Values{hostname: "a,b"}, refusal: "hostname: a machine has only one"},
		"a bad name":        {annotations: Values{dns: "a_b"}, refusal: `internal-dns: "a_b": the name is not valid`},
	} {
		t.Run(name, func(t *testing.T) {
			declared, err := DeclaredAddresses(&clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: tc.name, Annotations: tc.annotations}})
			if g := NewWithT(t); tc.refusal != "" {
				g.Expect(err).To(MatchError(ContainSubstring(tc.refusal)))
			} else {
				g.Expect(fmt.Sprint(declared), err).To(Equal(tc.want))
			}
		})
	}
}

func TestAddresses(t *testing.T) {
	own := []clusterv1.MachineAddress{
		{Type: clusterv1.MachineInternalIP, Address: "10.0.0.1"}, {Type: clusterv1.MachineInternalIP, Address: "10.1.0.1"}, {Type: clusterv1.MachineExternalIP, Address: "10.0.0.1"},
	}
	for nodeIP, want := range map[string]string{
		"":                  "[{InternalIP 10.0.0.1} {InternalIP 10.1.0.1} {ExternalIP 10.0.0.1} {Hostname a}]",
		"10.1.0.1,10.0.0.1": "[{InternalIP 10.1.0.1} {InternalIP 10.0.0.1} {ExternalIP 10.0.0.1} {Hostname a}]",
		"10.0.0.1,10.9.9.9": `--node-ip "10.9.9.9" is not one of`,
		"10.1.0.1":          "[{InternalIP 10.1.0.1} {ExternalIP 10.0.0.1} {Hostname a}]",
	} {
		n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Annotations: Values{providedIPAnnotation: nodeIP}}}
		NewWithT(t).Expect(fmt.Sprint(Addresses(n, own))).To(ContainSubstring(want), nodeIP)
	}
}

func TestOnlyANodeThatWaitedForACloudProviderLeavesItsAddresses(t *testing.T) {
	g := NewWithT(t)
	plain, external := &corev1.Node{}, &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: uninitializedTaint}, {Key: "other"}}}}
	MarkInitialized(plain)
	MarkInitialized(external)
	g.Expect(LeavesAddresses(plain)).To(BeFalse())
	g.Expect(LeavesAddresses(external)).To(BeTrue())
	g.Expect(external.Spec.Taints).To(ConsistOf(HaveField("Key", "other")))
}
