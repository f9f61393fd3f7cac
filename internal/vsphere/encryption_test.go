package vsphere

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

func TestEncryption(t *testing.T) {
	const full, linked = infrav1.FullClone, infrav1.LinkedClone
	key := types.CryptoKeyId{KeyId: "new"}
	for name, tc := range map[string]struct {
		templateKey, profile, keyID string
		mode                        infrav1.CloneMode
		change                      types.BaseCryptoSpec
	}{
		"a policy on a plain template":     {"", "encrypt", "", full, nil},
		"a policy on an encrypted one":     {"old", "encrypt", "", linked, nil},
		"a key on a plain template":        {"", "encrypt", "new", full, &types.CryptoSpecEncrypt{CryptoKeyId: key}},
		"another key than the template's":  {"old", "", "new", full, &types.CryptoSpecShallowRecrypt{NewKeyId: key}},
		"the template's own key, as typed": {"new", "", " new\n", linked, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g, p, disk := NewWithT(t), samplePlacement(true), flatDisk(2000, "a", 10)
			source := hardware{devices: object.VirtualDeviceList{disk}, key: types.CryptoKeyId{KeyId: tc.templateKey}}
			as[*types.VirtualDiskFlatVer2BackingInfo](disk.Backing).KeyId = &source.key
			if p.template.hardware, p.template.snapshotHardware = source, source; tc.keyID != "" {
				p.key = &key
			}
			plan := mustPlan(g, infrav1.VirtualMachineCloneSpec{CryptoProfile: tc.profile, CryptoKeyID: tc.keyID}, p)
			g.Expect(plan.Mode).To(Equal(tc.mode))
			where := plan.spec.Location
			sent := []types.BaseCryptoSpec{where.CryptoSpec, ptr.Deref(where.Disk[0].Backing, types.VirtualMachineRelocateSpecDiskLocatorBackingSpec{}).Crypto}
			g.Expect(sent).To(Equal([]types.BaseCryptoSpec{tc.change, tc.change}))
		})
	}
}
