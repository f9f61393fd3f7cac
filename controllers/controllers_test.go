package controllers

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

func TestAControlledTypeOtherThanOursIsAnError(t *testing.T) {
	g := NewWithT(t)
	g.Expect(AddClusterControllerToManager(nil, nil, &infrav1.VSphereMachine{})).To(MatchError(ContainSubstring("must be *v1beta2.VSphereCluster")))
	g.Expect(AddMachineControllerToManager(nil, nil, nil)).To(MatchError(ContainSubstring("must be *v1beta2.VSphereMachine")))
}
