package guests

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// Metadata is the part of cloud-init's metadata that the stand-in knows. Any other key fails the boot.
type Metadata struct {
	InstanceID    string `yaml:"instance-id"`
	LocalHostname string `yaml:"local-hostname"`
	Hostname      string `yaml:"hostname"`
	WaitOnNetwork struct {
		IPv4 bool `yaml:"ipv4"`
		IPv6 bool `yaml:"ipv6"`
	} `yaml:"wait-on-network"`
	Network struct {
		Version   int                 `yaml:"version"`
		Ethernets map[string]Ethernet `yaml:"ethernets"`
	} `yaml:"network"`
}

// Ethernet is one interface of a version 2 network configuration.
type Ethernet struct {
	Match struct {
		MACAddress string `yaml:"macaddress"`
	} `yaml:"match"`
	SetName     string         `yaml:"set-name"`
	DHCP4       bool           `yaml:"dhcp4"`
	DHCP6       bool           `yaml:"dhcp6"`
	AcceptRA    bool           `yaml:"accept-ra"`
	Addresses   []netip.Prefix `yaml:"addresses"`
	Routes      []Route        `yaml:"routes"`
	MTU         int            `yaml:"mtu"`
	Nameservers struct {
		Addresses []netip.Addr `yaml:"addresses"`
		Search    []string     `yaml:"search"`
	} `yaml:"nameservers"`
}

// Route is a static route.
type Route struct {
	To     netip.Prefix `yaml:"to"`
	Via    netip.Addr   `yaml:"via"`
	Metric int          `yaml:"metric"`
	OnLink bool         `yaml:"on-link"`
}

// GuestInfo decodes guestinfo.metadata or guestinfo.userdata as cloud-init does.
func GuestInfo(vm vcenter.VM, key string) ([]byte, error) {
	value, encoding := vm.ExtraConfig[key], vm.ExtraConfig[key+".encoding"]
	var reader io.Reader = strings.NewReader(value)
	switch encoding {
	case "base64", "b64":
		reader = base64.NewDecoder(base64.StdEncoding, reader)
	case "gzip+base64", "gz+b64":
		var err error
		if reader, err = gzip.NewReader(base64.NewDecoder(base64.StdEncoding, reader)); err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	return io.ReadAll(reader)
}

// ReadMetadata decodes a VM's metadata.
func ReadMetadata(vm vcenter.VM) (m Metadata, _ error) {
	text, err := GuestInfo(vm, "guestinfo.metadata")
	if err != nil {
		return m, err
	}
	decoder := yamlv3.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&m); err != nil {
		return m, fmt.Errorf("guestinfo.metadata: %w", err)
	}
	if m.InstanceID == "" || m.LocalHostname == "" || m.Network.Version != 2 {
		return m, errors.New("guestinfo.metadata needs instance-id, local-hostname and a network of version 2")
	}
	return m, nil
}

type cloudConfig struct {
	WriteFiles []struct {
		Path     string `yaml:"path"`
		Content  string `yaml:"content"`
		Encoding string `yaml:"encoding"`
	} `yaml:"write_files"`
}

const jinjaHeader = "## template: jinja\n"

var jinjaMarkup = regexp.MustCompile(`\{[{%#].*`)

// readUserData returns the files that the user data writes, by path. Its commands are not run.
func readUserData(vm vcenter.VM, localHostname, hostname string) (map[string]string, error) {
	data, err := GuestInfo(vm, "guestinfo.userdata")
	if err != nil || len(data) == 0 {
		return nil, err
	}
	text, isTemplate := strings.CutPrefix(string(data), jinjaHeader)
	if isTemplate {
		text = strings.NewReplacer("{{ local_hostname }}", localHostname, "{{ ds.meta_data.hostname }}", hostname).Replace(text)
		if markup := jinjaMarkup.FindString(text); markup != "" {
			return nil, fmt.Errorf("guestinfo.userdata has Jinja that the stand-in does not know: %s", markup)
		}
	}
	if !strings.HasPrefix(text, "#cloud-config") {
		return nil, errors.New("guestinfo.userdata does not start with #cloud-config")
	}
	var parsed cloudConfig
	if err := yamlv3.Unmarshal([]byte(text), &parsed); err != nil {
		return nil, fmt.Errorf("guestinfo.userdata: %w", err)
	}
	files := map[string]string{}
	for _, file := range parsed.WriteFiles {
		if file.Encoding == "" { // kubeadm's files are plain.
			files[file.Path] = file.Content
		}
	}
	return files, nil
}
