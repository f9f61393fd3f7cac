package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/credentials"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
)

// settings are what the environment says. The VSPHERE_ variables are those of the cluster templates.
type settings struct {
	target vsphere.Target
	// machine's folder is the one that the run's own is made in.
	machine infrav1.VirtualMachineCloneSpec
	// timeout limits each step.
	timeout time.Duration
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func readSettings() (settings, error) {
	required := []string{"VSPHERE_SERVER", "VSPHERE_USERNAME", "VSPHERE_PASSWORD", "VSPHERE_TEMPLATE", "VSPHERE_NETWORK"}
	if missing := slices.DeleteFunc(required, func(name string) bool { return variable(name) != "" }); len(missing) > 0 {
		return settings{}, fmt.Errorf("set %s in the environment", strings.Join(missing, ", "))
	}
	target, targetErr := readTarget()
	device, deviceErr := readDevice()
	timeout, timeoutErr := readTimeout()
	return settings{target: target, timeout: timeout, machine: infrav1.VirtualMachineCloneSpec{
		Template: variable("VSPHERE_TEMPLATE"), Datacenter: variable("VSPHERE_DATACENTER"), Folder: variable("VSPHERE_FOLDER"),
		ResourcePool: variable("VSPHERE_RESOURCE_POOL"), Datastore: variable("VSPHERE_DATASTORE"), StoragePolicyName: variable("VSPHERE_STORAGE_POLICY"),
		Network: infrav1.NetworkSpec{Devices: []infrav1.NetworkDeviceSpec{device}},
	}}, errors.Join(targetErr, deviceErr, timeoutErr)
}

func readTarget() (vsphere.Target, error) {
	account, err := credentials.FromEnvironment()
	target := vsphere.Target{
		Server: variable("VSPHERE_SERVER"), Username: account.Username, Password: account.Password, Thumbprint: variable("VSPHERE_TLS_THUMBPRINT"),
	}
	if file := variable("SMOKE_CA_FILE"); file != "" {
		bundle, err := os.ReadFile(file) //nolint:gosec // The operator names the file.
		if err != nil {
			return target, fmt.Errorf("SMOKE_CA_FILE: %w", err)
		}
		target.CABundle = string(bundle)
	}
	return target, err
}

func readDevice() (infrav1.NetworkDeviceSpec, error) {
	device := infrav1.NetworkDeviceSpec{NetworkName: variable("VSPHERE_NETWORK")}
	text := variable("SMOKE_ADDRESS")
	if text == "" {
		device.DHCP4 = new(true)
		return device, nil
	}
	address, err := netip.ParsePrefix(text)
	if err != nil {
		return device, fmt.Errorf("SMOKE_ADDRESS is %q, and must be an address with its prefix length, such as 192.0.2.10/24", text)
	}
	device.IPAddrs = []string{address.String()}
	return device, nil
}

func readTimeout() (time.Duration, error) {
	text := cmp.Or(variable("SMOKE_TIMEOUT"), "20m")
	timeout, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || timeout <= 0 {
		return 0, fmt.Errorf("SMOKE_TIMEOUT is %q, and must be a length of time, such as 30m", text)
	}
	return timeout, nil
}
