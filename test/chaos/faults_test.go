package chaos_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	vim "github.com/vmware/govmomi/vim25/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

const (
	clone = "CloneVM_Task"
	login = "Login"

	// armedFor is how long a fault waits for a call to hit.
	armedFor = 4 * time.Second
	// longestFault is the most that a fault lasts.
	longestFault = 3 * time.Second
)

var (
	tasks = []string{clone, clone, "ReconfigVM_Task", "ReconfigVM_Task", "PowerOnVM_Task", "PowerOffVM_Task", "Destroy_Task", vcenter.EditCluster}
	// longWork adds the two phases of a deploy, which have no task that could vanish.
	longWork = slices.Concat(tasks, []string{vcenter.DeployOVF, vcenter.TransferOVF})
	calls    = slices.Concat(tasks, tasks, []string{
		vcenter.DeployOVF, vcenter.DeployOVF, "ShutdownGuest", vcenter.AnswerVM, vcenter.AddModuleMembers, vcenter.CreateModule, vcenter.DeleteModule, rename,
		"RetrievePropertiesEx", "RetrievePropertiesEx", "FindAllByUuid", "ModifyListView", "WaitForUpdatesEx", login,
	})
)

// faults are those of vCenter, of the network and of the manager.
type faults struct {
	*driver

	fleet    *fleet
	accounts *accounts
}

// arm sets a fault for a while. It counts once, however many calls it hits.
func (f *faults) arm(kind string, fault vcenter.Fault, lasting time.Duration) {
	target := cmp.Or(fault.Method, "every call")
	f.journal.note("arm %s: %s", kind, target)
	remove := f.vc.InjectCounted(fault)
	f.after(lasting, func() {
		if remove() > 0 {
			f.journal.hit(kind, target)
		}
	})
}

// closedAfter is for a fault that holds something up.
func closedAfter(delay time.Duration) <-chan struct{} {
	gate := make(chan struct{})
	time.AfterFunc(delay, func() { close(gate) })
	return gate
}

func (f *faults) loseAnswer() {
	method := oneOf(f.dice, calls...)
	if method == login {
		f.accounts.lostSessions++
	}
	f.arm("lost answer", vcenter.Fault{Method: method, Times: 1, LoseAnswer: true}, armedFor)
}

func (f *faults) vanishTask() {
	f.arm("vanished task", vcenter.Fault{Method: oneOf(f.dice, tasks...), Times: 1, Vanish: true, Delay: f.dice.upTo(time.Second)}, armedFor)
}

func (f *faults) failTask() {
	failure := oneOf[vim.BaseMethodFault](f.dice, &vim.SystemError{}, &vim.NoDiskSpace{}, &vim.HostCommunication{})
	f.arm("failed task", vcenter.Fault{Method: oneOf(f.dice, longWork...), Times: 1, FailTask: failure}, armedFor)
}

func (f *faults) slowTask() {
	lasting := f.dice.upTo(2 * longestFault)
	f.arm("slow task", vcenter.Fault{Method: oneOf(f.dice, longWork...), Times: 2, HoldTask: closedAfter(lasting)}, lasting)
}

func (f *faults) refuseCall() {
	f.arm("503 for one call", vcenter.Fault{Method: oneOf(f.dice, calls...), Times: 1, Status: http.StatusServiceUnavailable}, armedFor)
}

func (f *faults) ignoreCall() {
	f.arm("silence for one call", vcenter.Fault{Method: oneOf(f.dice, calls...), Times: 1, Hang: closedAfter(armedFor)}, armedFor)
}

func (f *faults) outage() {
	f.arm("503 for every call", vcenter.Fault{Status: http.StatusServiceUnavailable}, f.dice.upTo(longestFault))
}

func (f *faults) silence() {
	lasting := f.dice.upTo(longestFault)
	f.arm("silence for every call", vcenter.Fault{Hang: closedAfter(lasting)}, lasting)
}

func (f *faults) hasSessions() bool {
	keys, err := f.vc.Accounts.Sessions(f.ctx, "")
	f.must(err)
	return len(keys) > 0
}

func (f *faults) restartVCenter() {
	if f.hasSessions() {
		f.accounts.endSessions()
		f.journal.hit("ended sessions", "all")
	}
}

func (f *faults) dropConnections() {
	if f.hasSessions() {
		f.vc.Interrupt()
		f.journal.hit("dropped connections", "all")
	}
}

// deleteInMidClone holds every clone and deploy, so that the new machine's is among them.
func (f *faults) deleteInMidClone() {
	const held = 2 * time.Second
	gate := make(chan struct{})
	removeClone := f.vc.Inject(vcenter.Fault{Method: clone, HoldTask: gate})
	removeDeploy := f.vc.Inject(vcenter.Fault{Method: vcenter.TransferOVF, HoldTask: gate})
	m := f.fleet.submit(f.journal.newName(machinePrefix), oneOf(f.dice, f.fleet.clusters...))
	f.after(held/2, func() {
		removeClone()
		removeDeploy()
		if _, made := f.check.vmOf(m.name); !made && len(f.vc.History(m.name)) > 0 && slices.Contains(f.fleet.machines, m) {
			f.fleet.deleteMachine(m)
			f.journal.hit("deletion in mid-clone", m.name)
		}
		f.after(held/2, func() { close(gate) })
	})
}

func (f *faults) killLeader() {
	f.killLeaderDuring(oneOf(f.dice, longWork...), func() {
		f.fleet.addMachine()
		f.fleet.dropMachine()
	})
}

// killLeaderDuring first starts some work, whose tasks of one method outlast the leader.
func (f *faults) killLeaderDuring(method string, work func()) {
	const takeOver = 3 * time.Second
	f.after(takeOver, f.vc.Inject(vcenter.Fault{Method: method, HoldTask: closedAfter(takeOver)}))
	work()
	f.after(f.dice.upTo(time.Second), func() {
		killed, err := f.box.Manager.KillLeader(f.ctx)
		f.must(err)
		if killed {
			f.accounts.lostSessions++
			f.journal.hit("killed leader", "SIGKILL")
		}
	})
}

// rotatePassword changes a password in vCenter, and only later in the Secrets. It does so once for
// each account: after several wrong passwords, the manager rightly waits minutes before it tries another.
func (f *faults) rotatePassword() {
	at := slices.IndexFunc(f.fleet.clusters, func(c *cluster) bool { return !c.account.rotated })
	if at < 0 {
		return
	}
	const rotated = "rotated"
	a := f.fleet.clusters[at].account
	a.rotated = true
	f.journal.note("rotate the password of %s", a.name)
	f.vc.Accounts.SetPassword(a.name, rotated)
	f.accounts.endSessions()
	f.after(f.dice.upTo(longestFault), func() {
		a.password = rotated
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"stringData":{"password":%q}}`, rotated))
		for _, name := range a.secrets {
			f.insist(func() error {
				return client.IgnoreNotFound(f.box.Client.Patch(f.ctx, &corev1.Secret{ObjectMeta: f.named(name)}, patch))
			})
		}
		if f.vc.Accounts.FailedLogins(a.name) > 0 {
			f.journal.hit("rotated password", a.name)
		}
	})
}
