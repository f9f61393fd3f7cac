package v1beta1

import (
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// remainderAnnotation is the one that Cluster API leaves out when it copies or compares objects.
const remainderAnnotation = "cluster.x-k8s.io/conversion-data"

// remainder is what v1beta2 has no place for: fields without effect, and other spellings of its values.
// The v1beta2 object carries it in remainderAnnotation. A stale one is harmless, since none changes what a spec means.
type remainder struct {
	FailureDomain          string `json:"failureDomain,omitempty"`
	PreferredAPIServerCIDR string `json:"preferredAPIServerCidr,omitempty"`
	AutoConfigureRegion    *bool  `json:"autoConfigureRegion,omitempty"`
	AutoConfigureZone      *bool  `json:"autoConfigureZone,omitempty"`

	OneCPU       bool                   `json:"oneCPU,omitempty"`
	CloneMode    CloneMode              `json:"cloneMode,omitempty"`
	Timeout      string                 `json:"guestSoftPowerOffTimeout,omitempty"`
	BootstrapRef corev1.ObjectReference `json:"bootstrapRef,omitzero"`
}

// parts points at the pieces of an object that can leave a remainder. Those that its kind lacks are blanks.
type parts struct {
	clone         *VirtualMachineCloneSpec
	powerOff      *PowerOffSpec
	failureDomain *string
	bootstrapRef  *corev1.ObjectReference
	region, zone  *FailureDomain
}

func partsOf(object metav1.Object) parts {
	machine, vm, domain := &VSphereMachineSpec{}, &VSphereVMSpec{}, &VSphereFailureDomainSpec{}
	switch o := object.(type) {
	case *VSphereMachine:
		machine = &o.Spec
	case *VSphereMachineTemplate:
		machine = &o.Spec.Template.Spec
	case *VSphereFailureDomain:
		domain = &o.Spec
	case *VSphereVM:
		return parts{&o.Spec.VirtualMachineCloneSpec, &o.Spec.PowerOffSpec, &machine.FailureDomain, &o.Spec.BootstrapRef, &domain.Region, &domain.Zone}
	}
	return parts{&machine.VirtualMachineCloneSpec, &machine.PowerOffSpec, &machine.FailureDomain, &vm.BootstrapRef, &domain.Region, &domain.Zone}
}

func storeRemainder(from, into metav1.Object) {
	p := partsOf(from)
	r := remainder{
		FailureDomain: *p.failureDomain, PreferredAPIServerCIDR: p.clone.Network.PreferredAPIServerCIDR,
		AutoConfigureRegion: p.region.AutoConfigure, AutoConfigureZone: p.zone.AutoConfigure, OneCPU: p.clone.NumCPUs == 1,
	}
	if mode := p.clone.CloneMode; mode != CloneMode(mode.Meaning()) {
		r.CloneMode = mode
	}
	if timeout := p.powerOff.GuestSoftPowerOffTimeout; timeout != toDuration(toSeconds(timeout)) {
		r.Timeout = timeout
	}
	if *p.bootstrapRef != secretRef(from, p.bootstrapRef.Name) {
		r.BootstrapRef = *p.bootstrapRef
	}
	takeAnnotation(into)
	if r != (remainder{}) {
		text, _ := json.Marshal(r) //nolint:errchkjson // It has only text and truth values.
		annotations := map[string]string{remainderAnnotation: string(text)}
		maps.Copy(annotations, into.GetAnnotations())
		into.SetAnnotations(annotations)
	}
}

// restoreRemainder puts a spelling back only if it still means what the field says.
func restoreRemainder(object metav1.Object) {
	var r remainder
	_ = json.Unmarshal([]byte(takeAnnotation(object)), &r) // It may be absent, or CAPV's.
	p := partsOf(object)
	*p.failureDomain, p.clone.Network.PreferredAPIServerCIDR = r.FailureDomain, r.PreferredAPIServerCIDR
	p.region.AutoConfigure, p.zone.AutoConfigure = r.AutoConfigureRegion, r.AutoConfigureZone
	if r.OneCPU && p.clone.NumCPUs == infrav1.DefaultNumCPUs {
		p.clone.NumCPUs = 1
	}
	if CloneMode(r.CloneMode.Meaning()) == p.clone.CloneMode {
		p.clone.CloneMode = r.CloneMode
	}
	if toDuration(toSeconds(r.Timeout)) == p.powerOff.GuestSoftPowerOffTimeout {
		p.powerOff.GuestSoftPowerOffTimeout = r.Timeout
	}
	if r.BootstrapRef.Name != p.bootstrapRef.Name {
		r.BootstrapRef = secretRef(object, p.bootstrapRef.Name)
	}
	*p.bootstrapRef = r.BootstrapRef
}

// secretRef is what a bare name in v1beta2 stands for.
func secretRef(object metav1.Object, name string) corev1.ObjectReference {
	if name == "" {
		return corev1.ObjectReference{}
	}
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Secret", Namespace: object.GetNamespace(), Name: name}
}

// takeAnnotation removes it from a copy of the map, which a converted object shares with its source.
func takeAnnotation(object metav1.Object) string {
	text, found := object.GetAnnotations()[remainderAnnotation]
	if found {
		object.SetAnnotations(maps.Clone(object.GetAnnotations()))
		delete(object.GetAnnotations(), remainderAnnotation)
	}
	return text
}
