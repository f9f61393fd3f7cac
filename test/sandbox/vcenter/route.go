package vcenter

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

var (
	soapMethod  = regexp.MustCompile(`Body[^>]*>\s*<(\w+)`)
	operationID = regexp.MustCompile(`<operationID>([^<]+)<`)
)

// clientHandler is what clients reach.
func (v *VCenter) clientHandler() http.Handler {
	mux := http.NewServeMux()
	v.Accounts.handle(mux)
	v.Modules.handle(mux)
	v.Tags.handle(mux)
	v.Tags.handleEdits(mux)
	v.library.handle(mux)
	mux.Handle("GET /screen", v.admit(Screen, v.serveScreen))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		method := soapMethod.FindSubmatch(body)
		if err != nil || method == nil {
			http.NotFound(w, r)
			return
		}
		if id := operationID.FindSubmatch(body); id != nil {
			v.noteOperation(string(id[1]), string(method[1]))
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		serve := v.model.Service.ServeMux.ServeHTTP
		if slices.Contains(reads, string(method[1])) {
			serve = v.serveRead
		}
		v.admit(string(method[1]), serve)(w, r)
	})
	return mux
}

// reads are the methods that may come upon a VM that the client does not know yet.
var reads = []string{"RetrievePropertiesEx", "ContinueRetrievePropertiesEx", "FindAllByUuid", "FindChild", "FindByInventoryPath"}

// serveRead sends its answer after it has let go of the lock, so that a client that has stopped holds up no clone.
func (v *VCenter) serveRead(w http.ResponseWriter, r *http.Request) {
	answer := httptest.NewRecorder()
	func() {
		v.building.RLock()
		defer v.building.RUnlock()
		v.model.Service.ServeMux.ServeHTTP(answer, r)
	}()
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // The client has hung up.
}

// Interrupt drops every client's connections.
func (v *VCenter) Interrupt() { v.front.CloseClientConnections() }

// route sees every SOAP call, and takes over those that the simulator gets wrong.
func (v *VCenter) route(ctx *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
	if ctx.Session == nil {
		return nil, nil
	}
	if isClient(ctx) {
		if fault := v.takeFault(method.Name, func(f *Fault) bool { return f.Refuse != nil }); fault.Refuse != nil {
			return nil, fault.Refuse
		}
	}
	rights := v.Accounts.rightsOf(ctx.Session.UserName)
	if fault := authorize(v, rights, method); fault != nil {
		return nil, fault
	}
	if v.Imports.isLeased(method.This) {
		return nil, &types.MethodDisabled{}
	}
	if method.This.Type == "HttpNfcLease" {
		l, fault := v.Imports.handler(ctx, method.This)
		method.This = standIn{}.Reference()
		return l, fault
	}
	handler := limitedHandler(v, rights, method.Name)
	if handler == nil {
		handler = strictHandler(v, ctx, method)
	}
	if handler != nil {
		method.This = handler.Reference() // Otherwise the simulator prefers its own object.
	}
	return handler, nil
}

// limitedHandler answers the calls whose result depends on an account's rights.
func limitedHandler(v *VCenter, r *rights, method string) mo.Reference {
	if r == nil {
		return nil
	}
	switch {
	case method == "HasPrivilegeOnEntities":
		return &authorization{rights: r}
	case slices.Contains(reads, method):
		return &limitedReader{vcenter: v, rights: r}
	}
	return nil
}

func strictHandler(v *VCenter, ctx *simulator.Context, method *simulator.Method) (handler mo.Reference) {
	switch method.Name {
	case "Logout":
		v.waits.endSessions(ctx.Session.Key)
	case "FindAllByUuid":
		handler = &searchIndex{}
	case "WaitForUpdatesEx", "CancelWaitForUpdates":
		handler = v.waits
	case "CloneVM_Task", "ReconfigVM_Task", "PowerOnVM_Task", "PowerOffVM_Task", "ShutdownGuest", "Destroy_Task", "UpgradeVM_Task", AnswerVM,
		"CreateSnapshot_Task", "Rename_Task", "RemoveAllSnapshots_Task":
		if vm, ok := ctx.Map.Get(method.This).(*simulator.VirtualMachine); ok {
			handler = &strictVM{call: call{vcenter: v, on: vm, method: method.Name}, vm: vm}
		}
	case "RemoveSnapshot_Task":
		handler = snapshotHandler(v, ctx, method)
	case PowerOnMulti:
		if datacenter, ok := ctx.Map.Get(method.This).(*simulator.Datacenter); ok {
			handler = &strictDatacenter{call{vcenter: v, on: datacenter, method: method.Name}}
		}
	case EditCluster:
		if cluster, ok := ctx.Map.Get(method.This).(*simulator.ClusterComputeResource); ok {
			handler = &strictCluster{call: call{vcenter: v, on: cluster, method: method.Name}, cluster: cluster}
		}
	case "CreateImportSpec":
		handler = &strictOVF{manager: method.This}
	case ImportVApp:
		handler = &strictPool{imports: v.Imports, pool: method.This}
	case "RecommendDatastores":
		handler = &storageDRS{storage: v.Storage}
	case "CreateFolder":
		// vCenter takes names escaped, and the simulator would escape them once more.
		request, _ := method.Body.(*types.CreateFolder)
		request.Name = strings.NewReplacer("%25", "%", "%2f", "/", "%5c", `\`).Replace(request.Name)
	}
	return handler
}

// snapshotHandler is nil if the snapshot or its VM is gone.
func snapshotHandler(v *VCenter, ctx *simulator.Context, method *simulator.Method) mo.Reference {
	snapshot, ok := ctx.Map.Get(method.This).(*simulator.VirtualMachineSnapshot)
	if !ok {
		return nil
	}
	vm, ok := ctx.Map.Get(snapshot.Vm).(*simulator.VirtualMachine)
	if !ok {
		return nil
	}
	return &strictSnapshot{strictVM{call: call{vcenter: v, on: vm, method: method.Name}, vm: vm}, snapshot}
}

func isClient(ctx *simulator.Context) bool { return ctx.Session.UserName != adminUser }

// standIn lets a handler be called without being in the inventory, or under the simulator's lock.
type standIn struct{}

func (standIn) Reference() moRef { return moRef{Type: "StandIn", Value: "strict"} }
func (standIn) Lock()            {}
func (standIn) Unlock()          {}
