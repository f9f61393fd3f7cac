package record

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAReplicasNamesFitItsMarkerAndVCenter(t *testing.T) {
	g, marker := NewWithT(t), ReplicaMarker{Key: strings.Repeat("ab", 32), Folder: "group-1"}
	g.Expect(marker.Name("ubuntu 24/04%", 2)).To(Equal("vesper_replica_ubuntu-24-04-_abababababababababab_2"))
	for _, source := range []string{"", "a_b", strings.Repeat("é", 80), strings.Repeat("x", 80)} {
		name := marker.Name(source, 3)
		retired := RetiredName(name, "vm-1234567890")
		g.Expect(len(retired)).To(BeNumerically("<", 80))
		g.Expect(RetiredName(retired, "vm-1234567890")).To(Equal(retired))
		g.Expect(marker.Fits(name, "group-1") && marker.Fits(retired, "group-1")).To(BeTrue())
		g.Expect(marker.Fits(name, "group-2")).To(BeFalse())
		g.Expect(marker.Fits("copy of "+name, "group-1")).To(BeFalse())
		g.Expect(ReplicaMarker{Key: strings.Repeat("cd", 32), Folder: "group-1"}.Fits(name, "group-1")).To(BeFalse())
	}
	g.Expect(Record{Replica: "x"}.ReplicaHold()).To(Equal(RetiredPrefix), "a record may say anything")
}
