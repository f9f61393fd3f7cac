package hosted

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

func TestQuota(t *testing.T) {
	const mi, gi = 1 << 20, 1 << 30
	for name, test := range map[string]struct{ volume, present, database, want int64 }{
		"new":                        {900 * mi, 0, 0, 300 * mi},
		"a volume that has grown":    {12 * gi, 2 * gi, 0, 4 * gi},
		"a huge volume":              {100 * gi, 0, 0, 8 * gi},
		"a database that fits":       {900 * mi, 2 * gi, 100 * mi, 300 * mi},
		"a database that would not":  {900 * mi, 2 * gi, 280 * mi, 2 * gi},
		"a database of unknown size": {900 * mi, 2 * gi, 0, 2 * gi},
	} {
		NewWithT(t).Expect(Quota(test.volume, test.present, test.database)).To(Equal(test.want), name)
	}
}

func TestAnExtraArgumentReplacesTheQuota(t *testing.T) {
	g, p := NewWithT(t), newPlane("prod")
	p.Spec.Etcd.ExtraArgs = []infrav1.HostedArg{{Name: "--quota_backend_bytes", Value: "7"}}
	set := EtcdStatefulSet(p)
	before := set.DeepCopy()
	SetQuota(set, 9)
	g.Expect(set).To(Equal(before))
	g.Expect(QuotaOf(set)).To(BeEquivalentTo(7))
}
