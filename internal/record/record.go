// Package record reads and writes what a VSphereVM stores of its VM, and what the VM stores of its VSphereVM.
package record

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// version is the format of Record. Every later release must read it.
const version = 1

// Record is what a VSphereVM knows of its VM and could not find out again. It is written before the clone starts.
// An empty record says that no clone ever has; with no record at all, as on CAPV's objects, one may have.
type Record struct {
	Version      int    `json:"version"`
	InstanceUUID string `json:"instanceUUID,omitempty"`
	// Template and LibraryItem are empty for a VM that we did not make. Template, Folder, ComputeCluster and Snapshot are managed object IDs.
	Template       string            `json:"template,omitempty"`
	LibraryItem    string            `json:"libraryItem,omitempty"`
	Folder         string            `json:"folder,omitempty"`
	ComputeCluster string            `json:"computeCluster,omitempty"`
	Snapshot       string            `json:"snapshot,omitempty"`
	CloneMode      infrav1.CloneMode `json:"cloneMode,omitempty"`
	Disks          []Disk            `json:"disks,omitempty"`
	// Replica is the name of Template, if that is a replica. NotLinked is why a VM with fastClone has none.
	Replica   string `json:"replica,omitempty"`
	NotLinked string `json:"notLinked,omitempty"`
	// NICs is the NICsDigest of the spec that was cloned.
	NICs string `json:"cards,omitempty"`
	// Hardware is what the VM was given. It is nil until the VM may have booted.
	Hardware *Hardware `json:"hardware,omitempty"`
	// Deployment is the request for an OVF item's VM, until that has its instance UUID and marker.
	Deployment *Deployment `json:"deployment,omitempty"`
	// Fresh means that the object was made by hand, and that no manager has started a clone for it.
	Fresh bool `json:"fresh,omitempty"`
	// BootstrapDataRemoved means that the bootstrap data has been taken off the VM.
	BootstrapDataRemoved bool `json:"scrubbed,omitempty"`
}

// Disk names a disk in a way that survives a move to another datastore.
type Disk struct {
	Key int32 `json:"key"`
	// UUID is empty until the clone exists. Before its first boot, the key is enough.
	UUID string `json:"uuid,omitempty"`
	// Slot, such as scsi0:1, stands for both until a new disk exists, since vCenter chooses its key.
	Slot string `json:"slot,omitempty"`
}

// Deployment is the request for one deploy, in a form that can be recorded and sent again.
type Deployment struct {
	// Token makes vCenter answer a repeated request with the first one's result.
	Token     string `json:"token"`
	Pool      string `json:"pool"`
	Host      string `json:"host,omitempty"`
	Datastore string `json:"datastore,omitempty"`
	Policy    string `json:"policy,omitempty"`
	// Networks has the ID of a network for each name in the item's descriptor.
	Networks map[string]string `json:"networks,omitempty"`
}

// NICsDigest sums up the part of network.devices that a clone turns into hardware.
func NICsDigest(vm *infrav1.VSphereVM) string {
	var nics []byte
	for _, device := range vm.Spec.Network.Devices {
		nics = fmt.Appendf(nics, "%q %q\n", device.NetworkName, device.MACAddr)
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(nics))
}

// Read returns a record of version 0 if there is none.
func Read(vm *infrav1.VSphereVM) (record Record, _ error) {
	text, found := vm.Annotations[infrav1.VMRecordAnnotation]
	if !found {
		return record, nil
	}
	err := json.Unmarshal([]byte(text), &record)
	if err == nil && record.Version != version {
		err = fmt.Errorf("it has version %d, and this release reads version %d", record.Version, version)
	}
	if err != nil {
		return Record{}, fmt.Errorf("the VM is left alone, since annotation %s cannot be read: %w", infrav1.VMRecordAnnotation, err)
	}
	return record, nil
}

// Write stores a record in the current version.
func Write(vm *infrav1.VSphereVM, record *Record) {
	record.Version = version
	text, _ := json.Marshal(record) //nolint:errchkjson // It has only strings and numbers.
	metav1.SetMetaDataAnnotation(&vm.ObjectMeta, infrav1.VMRecordAnnotation, string(text))
}

// NoteFresh is for an object that no manager has given a finalizer yet, and that CAPV therefore cannot have cloned for.
func NoteFresh(vm *infrav1.VSphereVM) {
	if vm.Spec.BiosUUID == "" && !metav1.HasAnnotation(vm.ObjectMeta, infrav1.VMRecordAnnotation) {
		Write(vm, &Record{Fresh: true})
	}
}

// MadeByUs is false for a VM that was taken over, and before any clone.
func (r Record) MadeByUs() bool { return r.Template != "" || r.LibraryItem != "" }
