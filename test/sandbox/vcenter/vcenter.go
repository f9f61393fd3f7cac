// Package vcenter is govmomi's simulator made strict: it refuses what a real vCenter
// refuses, does what the simulator leaves out, counts requests and injects faults.
package vcenter

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

type moRef = types.ManagedObjectReference

// The account that every vCenter starts with. Its password needs quoting almost everywhere.
const (
	Username = "vesper@vsphere.local"
	Password = `s4nd "box' \ $HOME #1` //nolint:gosec // It opens a simulator on loopback.

	adminUser = "administrator@vsphere.local"
)

// Guests runs what is inside the VMs.
type Guests interface {
	Boot(vm VM)
	Destroyed(vm VM)
}

// VCenter is one simulated vCenter on loopback.
type VCenter struct {
	guard
	*traffic
	*journal

	// Server is its host and port.
	Server      string
	Certificate *x509.Certificate
	// Admin acts as a person would. No fault applies to it, and it is not counted.
	Admin  *govmomi.Client
	Finder *find.Finder

	Accounts *Accounts
	Modules  *Modules
	Tags     *Tags
	Storage  *Storage
	Hosts    *Hosts
	Imports  *Imports
	Clones   *Clones

	majorVersion int

	model   *simulator.Model
	front   *httptest.Server
	back    *simulator.Server
	waits   *waits
	costs   *costs
	library *contentLibrary
	closed  chan struct{}

	// building is held while the simulator makes a VM, which it lists before it has filled it in, and without its lock.
	building sync.RWMutex

	guests  Guests
	busy    map[moRef]bool
	lastMAC uint16
}

// creating lets one model be created at a time, since each writes the simulator's global EvalLicense.
var creating guard

// Start starts a vCenter of the given version, with the inventory that inventory.go describes.
func Start(ctx context.Context, version string) (_ *VCenter, err error) {
	v := &VCenter{model: newModel(version), closed: make(chan struct{}), busy: map[moRef]bool{}, journal: newJournal()}
	major, _, _ := strings.Cut(version, ".")
	v.majorVersion, err = strconv.Atoi(major)
	if err != nil {
		return nil, fmt.Errorf("version %q: %w", version, err)
	}
	v.traffic = &traffic{closed: v.closed, calls: map[string]int{}}
	v.Clones = newClones()
	v.costs = newCosts(v.closed)
	v.Accounts = newAccounts(v)
	v.Modules = &Modules{vcenter: v, byID: map[string]*Module{}}
	v.Tags = &Tags{vcenter: v, tagged: map[string][]moRef{}}
	v.Storage = &Storage{vcenter: v, full: map[string]bool{}}
	v.Hosts = &Hosts{vcenter: v, states: map[moRef]HostState{}, entering: map[moRef]moRef{}}
	v.Imports = &Imports{vcenter: v, timeout: 5 * time.Minute, leases: map[string]*lease{}}
	v.library = &contentLibrary{vcenter: v, deploys: map[string]*deploy{}}
	if err := lockedGet(&creating, v.model.Create); err != nil {
		return nil, err
	}
	addDirectory(v.model.Map())
	v.listen()
	defer func() {
		if err != nil {
			v.Close()
		}
	}()
	v.Admin, err = govmomi.NewClient(ctx, v.back.URL, true)
	if err != nil {
		return nil, err
	}
	v.model.Map().Handler = v.route
	if err := v.populate(ctx); err != nil {
		return nil, fmt.Errorf("building the inventory: %w", err)
	}
	return v, nil
}

func (v *VCenter) listen() {
	service := v.model.Service
	service.RegisterSDK(v.Storage.policyService())
	service.Listen = &url.URL{Host: "127.0.0.1:0", User: url.UserPassword(adminUser, Password)}
	v.model.Map().SessionManager().ValidLogin = func(login *types.Login) bool { return v.Accounts.authenticate(login.UserName, login.Password) }
	v.waits = newWaits(v.model.Map(), v.closed)
	v.back = service.NewServer()

	v.front = httptest.NewUnstartedServer(v.clientHandler())
	v.front.Config.ErrorLog = log.New(io.Discard, "", 0) // Clients that distrust the certificate hang up.
	v.front.StartTLS()
	v.Server, v.Certificate = v.front.Listener.Addr().String(), v.front.Certificate()
}

// Close stops the vCenter and removes its files.
func (v *VCenter) Close() {
	close(v.closed)
	v.Imports.close()
	v.front.CloseClientConnections()
	v.front.Close()
	v.back.Close()
	v.model.Remove()
}

// Thumbprint is the certificate's SHA-1 thumbprint, as vCenter shows it.
func (v *VCenter) Thumbprint() string { return soap.ThumbprintSHA1(v.Certificate) }

// LogIn returns a client of the first account, to which faults apply.
func (v *VCenter) LogIn(ctx context.Context) (*govmomi.Client, error) {
	return govmomi.NewClient(ctx, &url.URL{Scheme: "https", Host: v.Server, Path: "/sdk", User: url.UserPassword(Username, Password)}, true)
}

// SetGuests says what runs in the VMs that are powered on from now on.
func (v *VCenter) SetGuests(guests Guests) { v.locked(func() { v.guests = guests }) }

// guard is the lock on what its owner changes while vCenter runs.
type guard struct{ mu sync.Mutex }

func (g *guard) locked(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f()
}

func lockedGet[T any](owner interface{ locked(f func()) }, get func() T) (value T) {
	owner.locked(func() { value = get() })
	return value
}
