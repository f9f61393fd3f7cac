package main

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/orphans"
)

func TestOrphansLeavesNoLineForAnAbsentNotice(t *testing.T) {
	for notice, end := range map[string]string{"": "note\n\nSearched as me.\n", "Check.": "note\n\nCheck.\nSearched as me.\n"} {
		g, out := NewWithT(t), &strings.Builder{}
		g.Expect(writeOrphans(out, "", &orphans.Report{VMs: []orphans.VM{{Note: "note"}}, Searched: []string{"me"}, Notice: notice})).To(Succeed())
		g.Expect(out.String()).To(HaveSuffix(end))
	}
}

func TestTheQuestionCountsVMsAndReplicasApart(t *testing.T) {
	g, deletable := NewWithT(t), orphans.Deletion{Verdict: orphans.Deletable}
	report := &orphans.Report{Replicas: []orphans.Replica{{Deletion: deletable}, {Deletion: deletable}, {}}}
	g.Expect(deletables(report)).To(Equal("the unused replicas (2)"))
	report.VMs = []orphans.VM{{Deletion: deletable}, {}}
	g.Expect(deletables(report)).To(Equal("the deletable VMs (1) with their own disks and the unused replicas (2)"))
}
