package client

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/guest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
)

// Ref is a managed object reference.
type Ref = types.ManagedObjectReference

// Types of managed objects.
const (
	TypeVM         = "VirtualMachine"
	TypeTask       = "Task"
	TypeFolder     = "Folder"
	TypeDatacenter = "Datacenter"
	TypeCluster    = "ClusterComputeResource"
	TypePool       = "ResourcePool"
	TypeDatastore  = "Datastore"
	TypeStoragePod = "StoragePod"
	TypeCompute    = "ComputeResource"
	TypeHost       = "HostSystem"
	TypeNetwork    = "Network"
	TypePortGroup  = "DistributedVirtualPortgroup"
	TypeSwitch     = "DistributedVirtualSwitch"
)

// Paths of a port group's properties. They take System.Read, and Retrieve leaves them unset without
// it, so that one port group which the account may only see does not hide the whole inventory.
const (
	PropUplink = "config.uplink"
	PropSwitch = "config.distributedVirtualSwitch"
)

// Paths of properties. Those into extraConfig select one key each, since the rest of it holds bootstrap data.
const (
	PropName          = "name"
	PropTemplate      = "config.template"
	PropAnnotation    = "config.annotation"
	PropBIOSUUID      = "config.uuid"
	PropInstanceUUID  = "config.instanceUuid"
	PropPath          = "config.files.vmPathName"
	PropDevices       = "config.hardware.device"
	PropVersion       = "config.version"
	PropChangeVersion = "config.changeVersion"
	PropMarker        = `config.extraConfig["` + record.MarkerKey + `"]`
	PropLineage       = `config.extraConfig["` + record.LineageKey + `"]`
	PropDisks         = `config.extraConfig["` + record.DisksKey + `"]`
	PropAddresses     = `config.extraConfig["` + record.AddressesKey + `"]`
	PropImage         = `config.extraConfig["` + record.ImageKey + `"]`
	PropReplica       = `config.extraConfig["` + record.ReplicaKey + `"]`
	PropPower         = "runtime.powerState"
	PropConnection    = "runtime.connectionState"
	PropGuestNet      = "guest.net"
	PropHost          = "runtime.host"
	PropTaskState     = "info.state"
	PropTaskEntity    = "info.entity"
	PropTaskKind      = "info.descriptionId"
)

// EnterMaintenanceTask is the PropTaskKind of a host's task that runs until its last VM has left.
const EnterMaintenanceTask = "HostSystem.enterMaintenanceMode"

// PropExtraConfig is the path of one extraConfig key.
func PropExtraConfig(key string) string { return `config.extraConfig["` + key + `"]` }

// Properties are those that were read of one object.
type Properties []types.DynamicProperty

// Get returns a property's value, or the zero value if it is unset.
func Get[T any](props Properties, name string) T {
	if at := slices.IndexFunc(props, func(p types.DynamicProperty) bool { return p.Name == name }); at >= 0 {
		return As[T](props[at].Val)
	}
	return *new(T)
}

// As returns the zero value for a property that is unset.
func As[T any](value types.AnyType) T {
	typed, _ := value.(T)
	return typed
}

// Option returns the text of an extraConfig key.
func Option(props Properties, name string) string {
	return As[string](Get[types.OptionValue](props, name).Value)
}

// JSONOption is the zero value for a key that is absent, or that someone has spoilt.
func JSONOption[T any](props Properties, name string) (value T) {
	if json.Unmarshal([]byte(Option(props, name)), &value) != nil {
		return *new(T)
	}
	return value
}

// Devices returns the value of PropDevices.
func Devices(props Properties) object.VirtualDeviceList {
	return Get[types.ArrayOfVirtualDevice](props, PropDevices).VirtualDevice
}

// MetadataProperties are those that NameInMetadata needs.
var MetadataProperties = []string{PropExtraConfig(guest.MetadataKey), PropExtraConfig(guest.MetadataKey + guest.EncodingSuffix)}

// NameInMetadata returns the instance ID in a VM's guestinfo metadata, which is the name of its VSphereVM.
func NameInMetadata(props Properties) string {
	return guest.InstanceID(Option(props, MetadataProperties[0]), Option(props, MetadataProperties[1]))
}

// Unescape undoes vCenter's escaping of names, which covers these three characters and no others.
var Unescape = strings.NewReplacer("%2f", "/", "%2F", "/", "%5c", `\`, "%5C", `\`, "%25", "%").Replace

// Escape writes a name as vCenter does in paths.
var Escape = strings.NewReplacer("%", "%25", "/", "%2f", `\`, "%5c").Replace
