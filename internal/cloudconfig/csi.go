package cloudconfig

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/gcfg.v1"
)

const (
	// CSIFile is a key of CSI's Secret.
	CSIFile = "csi-vsphere.conf"
	// CSITopologyKey is another key. Its value, true or false, is for the provisioner's flags.
	CSITopologyKey = "topology"
	// MaxCSIVCenters is the most that CSI takes. Without topology it takes one.
	MaxCSIVCenters = 5

	globalSection, labelsSection, vCenterSection = "Global", "Labels", "VirtualCenter"
)

// connectionVariables are those that we write, in Global or for one vCenter.
var connectionVariables = []string{"vcenterip", "user", "password", "port", "datacenters", "thumbprint", "ca-file", "insecure-flag"}

// CSI is csi-vsphere.conf. Its cluster-id is among the settings that are kept, so it is never changed or removed.
type CSI struct {
	sections []section
	listed   Listed
	topology []string
	ports    []int32
}

// ParseCSI takes empty text for a file that does not exist yet.
func ParseCSI(text []byte) (*CSI, error) {
	type server struct{ Datacenters, Port string }
	var file struct {
		Global        server
		VirtualCenter map[string]*server
		Labels        struct {
			Categories   string `gcfg:"topology-categories"`
			Region, Zone string
		}
	}
	if gcfg.FatalOnly(gcfg.ReadStringInto(&file, string(text))) != nil {
		return nil, errors.New(CSIFile + " is not in CSI's format: correct it, and keep its cluster-id")
	}
	config := &CSI{sections: scan(text), listed: Listed{}}
	config.topology = splitList(cmp.Or(file.Labels.Categories, file.Labels.Region+","+file.Labels.Zone))
	for host, own := range file.VirtualCenter {
		config.listed[strings.ToLower(host)] = splitList(cmp.Or(own.Datacenters, file.Global.Datacenters))
		if port, err := strconv.ParseUint(cmp.Or(own.Port, file.Global.Port, "443"), 10, 16); err == nil {
			config.ports = append(config.ports, int32(port))
		}
	}
	return config, nil
}

// Listed has the file's datacenters.
func (c *CSI) Listed() Listed { return c.listed }

// Ports are those of the file's vCenters, in order.
func (c *CSI) Ports() []int32 { return slices.Compact(slices.Sorted(slices.Values(c.ports))) }

// Default gives Global a setting, unless the file has it.
func (c *CSI) Default(name, value string) {
	has := func(s section) bool {
		return s.is(globalSection) && slices.ContainsFunc(s.variables, func(v variable) bool { return strings.EqualFold(v.name, name) })
	}
	if !slices.ContainsFunc(c.sections, has) {
		global := section{name: globalSection}
		global.set(name, value)
		c.sections = append(c.sections, global)
	}
}

// Topology lists the tag categories by which CSI places volumes.
func (c *CSI) Topology() []string { return c.topology }

// HasTopology reports whether those are these categories, in any order.
func (c *CSI) HasTopology(categories Categories) bool {
	return slices.Equal(slices.Sorted(slices.Values(c.topology)), slices.Sorted(slices.Values(categories.List())))
}

// SetTopology replaces the categories.
func (c *CSI) SetTopology(categories Categories) {
	c.topology = categories.List()
	c.sections = slices.DeleteFunc(c.sections, func(s section) bool { return s.is(labelsSection) })
	if len(c.topology) > 0 {
		labels := section{name: labelsSection}
		labels.set("topology-categories", strings.Join(c.topology, ","))
		c.sections = append(c.sections, labels)
	}
}

// Fit splits vCenters into those that CSI can take, and the rest. Those that it has come first, since they may hold its volumes.
func (c *CSI) Fit(vcenters []VCenter) (taken, leftOut []VCenter) {
	most := 1
	if len(c.topology) > 0 {
		most = MaxCSIVCenters
	}
	isNew := func(v VCenter) bool { _, found := c.listed[v.Host]; return !found }
	known := slices.DeleteFunc(slices.Clone(vcenters), isNew)
	added := slices.DeleteFunc(slices.Clone(vcenters), func(v VCenter) bool { return !isNew(v) })
	for _, v := range slices.Concat(known, added) {
		if len(taken) == most || slices.ContainsFunc(taken, func(other VCenter) bool { return other.Host == v.Host }) {
			leftOut = append(leftOut, v)
		} else {
			taken = append(taken, v)
		}
	}
	slices.SortFunc(taken, func(a, b VCenter) int { return strings.Compare(a.Host, b.Host) })
	return taken, leftOut
}

// Files returns the data of the Secret for vCenters that Fit has taken, in the place of the file's.
func (c *CSI) Files(vcenters []VCenter) map[string]string {
	files := map[string]string{CSITopologyKey: strconv.FormatBool(len(c.topology) > 0)}
	global, servers := section{name: globalSection}, []section{}
	for i, v := range vcenters {
		caFile := v.addCA(files, i)
		servers = append(servers, c.serverSection(v, caFile))
		// Parts of the driver read a single vCenter's from Global alone. With several, one's CA file would be every other's default.
		if len(vcenters) == 1 {
			global.set("thumbprint", v.Thumbprint)
			global.set("ca-file", caFile)
		}
	}
	var others []section
	for _, s := range c.sections {
		if s.is(globalSection) {
			global.inherit(s, connectionVariables)
		} else if !s.is(vCenterSection) {
			others = append(others, s)
		}
	}
	files[CSIFile] = format(slices.Concat([]section{global}, servers, others))
	return files
}

func (c *CSI) serverSection(v VCenter, caFile string) section {
	server := section{name: vCenterSection, subsection: quote(v.Host)}
	server.set("port", strconv.Itoa(v.Port))
	server.set("user", v.Account.Username)
	server.set("password", v.Account.Password)
	server.set("datacenters", strings.Join(v.Datacenters, ","))
	server.set("thumbprint", v.Thumbprint)
	server.set("ca-file", caFile)
	server.set("insecure-flag", strconv.FormatBool(v.Insecure))
	for _, s := range c.sections {
		if s.is(vCenterSection) && strings.EqualFold(s.subsection, server.subsection) {
			server.subsection = s.subsection // CSI finds a volume's vCenter by this text.
			server.inherit(s, connectionVariables)
		}
	}
	return server
}
