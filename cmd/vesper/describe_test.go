package main

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/timeline"
)

func TestDescribeNamesAReplicaIfThereIsOne(t *testing.T) {
	g, report := NewWithT(t), &timeline.Report{}
	var full, linked strings.Builder
	g.Expect(writeTimeline(&full, formatTable, report)).To(Succeed())
	g.Expect(full.String()).NotTo(ContainSubstring("REPLICA"))
	report.Machine.Replica = "vesper_replica_ubuntu_0123_1"
	g.Expect(writeTimeline(&linked, formatTable, report)).To(Succeed())
	g.Expect(linked.String()).To(MatchRegexp(`REPLICA +vesper_replica_ubuntu_0123_1\n`))
}
