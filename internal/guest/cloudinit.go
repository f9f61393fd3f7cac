package guest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"
)

// MetadataKey is the guestinfo key that a configured VM has.
const MetadataKey = "guestinfo.metadata"

const userDataKey = "guestinfo.userdata"

// maxValueBytes is the most that a guest is known to be able to read from one guestinfo key.
const maxValueBytes = 64 << 10

// Info is a set of guestinfo keys and values.
type Info map[string]string

// A gzip.Writer holds about 1 MiB, too much to allocate for each VM of a fleet.
var compressor = struct {
	sync.Mutex
	*gzip.Writer
}{Writer: gzip.NewWriter(nil)}

// UserData encodes a bootstrap Secret's value for cloud-init, byte for byte: its first line may switch Jinja on.
func UserData(format string, value []byte) (Info, error) {
	if format = strings.TrimSpace(format); format != "" && format != "cloud-config" {
		return nil, fmt.Errorf("its format is %q, and only cloud-config is supported", format)
	}
	if len(value) == 0 {
		return nil, errors.New("its key value is missing or empty")
	}
	var packed bytes.Buffer
	compressor.Lock()
	defer compressor.Unlock()
	compressor.Reset(&packed)
	_, err := compressor.Write(value)
	if err := errors.Join(err, compressor.Close()); err != nil {
		return nil, err
	}
	return encode(userDataKey, "gzip+base64", packed.Bytes())
}

// HostName is a VM's name without dots. cloud-init cuts a name at the first, which would
// give every machine of a deployment such as md-v1.36 the same Node name.
func HostName(vmName string) string { return strings.ReplaceAll(vmName, ".", "-") }

// Metadata renders the host name and network configuration. macs are the addresses of the VM's cards, in order.
// It is block YAML in plain base64, the only form that the cloud provider reads.
func Metadata(name string, nics []NIC, macs []string) (Info, error) {
	if len(macs) != len(nics) {
		return nil, fmt.Errorf("spec.network.devices lists %d devices, but the VM has %d network cards", len(nics), len(macs))
	}
	m := metadata{InstanceID: name, LocalHostname: HostName(name), Hostname: HostName(name)}
	m.Network = netplan{Version: 2, Ethernets: map[string]ethernet{}}
	for i, nic := range nics {
		m.Network.Ethernets[fmt.Sprintf("id%d", i)] = newEthernet(nic, macs[i])
		// cloud-init waits without a limit, so ask only for what is certain to come.
		m.WaitOnNetwork.IPv4 = m.WaitOnNetwork.IPv4 || !nic.Optional && nic.expects(ipv4)
		m.WaitOnNetwork.IPv6 = m.WaitOnNetwork.IPv6 || !nic.Optional && nic.expects(ipv6)
	}
	text, err := yaml.Marshal(m)
	if err != nil {
		return nil, err
	}
	return encode(MetadataKey, "base64", text)
}

func encode(key, encoding string, data []byte) (Info, error) {
	value := base64.StdEncoding.EncodeToString(data)
	if len(value) > maxValueBytes {
		return nil, fmt.Errorf("%s would take %d bytes as %s, and a guest can read %d", key, len(value), encoding, maxValueBytes)
	}
	return Info{key: value, key + ".encoding": encoding}, nil
}

type metadata struct {
	InstanceID    string `json:"instance-id"`
	LocalHostname string `json:"local-hostname"`
	Hostname      string `json:"hostname"`
	WaitOnNetwork struct {
		IPv4 bool `json:"ipv4"`
		IPv6 bool `json:"ipv6"`
	} `json:"wait-on-network"`
	Network netplan `json:"network"`
}

type netplan struct {
	Version   int                 `json:"version"`
	Ethernets map[string]ethernet `json:"ethernets"`
}

type ethernet struct {
	Match struct {
		MACAddress string `json:"macaddress"`
	} `json:"match"`
	SetName     string         `json:"set-name"`
	DHCP4       bool           `json:"dhcp4"`
	DHCP6       bool           `json:"dhcp6"`
	AcceptRA    bool           `json:"accept-ra,omitempty"`
	Addresses   []netip.Prefix `json:"addresses,omitempty"`
	Routes      []Route        `json:"routes,omitempty"`
	MTU         int64          `json:"mtu,omitempty"`
	Nameservers struct {
		Addresses []string `json:"addresses,omitempty"`
		Search    []string `json:"search,omitempty"`
	} `json:"nameservers,omitzero"`
}

func newEthernet(nic NIC, mac string) ethernet {
	e := ethernet{
		SetName: nic.Name, DHCP4: nic.DHCP4, DHCP6: nic.DHCP6, AcceptRA: nic.DHCP6,
		Addresses: nic.Static, Routes: nic.Routes, MTU: nic.MTU,
	}
	e.Match.MACAddress = strings.ToLower(mac)
	e.Nameservers.Addresses, e.Nameservers.Search = nic.Nameservers, nic.SearchDomains
	return e
}
