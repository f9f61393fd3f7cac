package inspect

import (
	"maps"
	"slices"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
)

// The features that others refer to.
const (
	FeatureTemplate     = "template"
	FeatureImage        = "image"
	FeatureVM           = "source-vm"
	FeatureAntiAffinity = "anti-affinity"
	FeatureOVF          = "ovf-item"
	FeatureTags         = "tags"
	FeatureFastClone    = "fast-clone"
)

type cloneSpec = infrav1.VirtualMachineCloneSpec

// features have a machine that uses each, so that the table of requirements says what it takes. Every flavour grows the boot disk.
var features = map[string]usage{
	FeatureTemplate:     {templateUsage: templateUsage{source: fromTemplate, growsDisk: true}},
	FeatureImage:        {templateUsage: templateUsage{source: fromImage, growsDisk: true}},
	FeatureVM:           {templateUsage: templateUsage{source: fromVM, growsDisk: true}},
	FeatureOVF:          {templateUsage: templateUsage{source: fromOVF, growsDisk: true}},
	FeatureFastClone:    {templateUsage: templateUsage{linksToReplica: true}},
	"resources":         {spec: specOf(cloneSpec{PCIDevices: make([]infrav1.PCIDeviceSpec, 1)})},
	"hardware-version":  {spec: specOf(cloneSpec{HardwareVersion: "any"})},
	"create-folder":     {createsFolder: true},
	"storage-policy":    {spec: specOf(cloneSpec{StoragePolicyName: "any"})},
	FeatureTags:         {spec: specOf(cloneSpec{TagIDs: []string{"any"}})},
	"custom-attributes": {spec: specOf(cloneSpec{CustomAttributes: map[string]string{"any": ""}})},
	"vm-groups":         {spec: infrav1.VSphereVMSpec{Hosts: infrav1.FailureDomainHosts{VMGroupName: "any"}}},
	FeatureAntiAffinity: {antiAffinity: true},
	"encryption": {
		templateUsage: templateUsage{encryptedSource: true},
		spec:          specOf(cloneSpec{CryptoProfile: "any", CryptoKeyID: "any", DataDisks: make([]infrav1.VSphereDisk, 1)}),
	},
}

func specOf(spec cloneSpec) infrav1.VSphereVMSpec {
	return infrav1.VSphereVMSpec{VirtualMachineCloneSpec: spec}
}

// Features returns the names that NeedsOf takes.
func Features() []string { return slices.Sorted(maps.Keys(features)) }

// Needs are privileges, by the object that they must be held on. One may be there several times.
type Needs struct {
	VCenter, Cluster, Pool, Datastore, Network, Folder, Template []string
}

// NeedsOf returns what the manager needs for some features, with the privileges that it may not need but cannot be shown to do without.
func NeedsOf(names []string) (needs Needs) {
	on := map[scope]*[]string{
		onRoot: &needs.VCenter, onCluster: &needs.Cluster, onPool: &needs.Pool, onDatastore: &needs.Datastore,
		onNetwork: &needs.Network, onFolder: &needs.Folder, onTemplate: &needs.Template,
	}
	for _, name := range names {
		used, known := features[name]
		for _, r := range requirements {
			if known && r.applies(used) {
				// Every role has System.Read.
				*on[r.on] = append(*on[r.on], lists.Filter(r.ids, func(id string) bool { return id != client.SystemRead })...)
			}
		}
	}
	return needs
}
