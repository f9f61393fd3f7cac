package vsphere

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
)

// ReplicaFolder is a folder in which an account may have replicas. It holds no password, so that it can be stored.
type ReplicaFolder struct {
	Server  string `json:"server"`
	Account string `json:"account"`
	// Folder is the folder's ID.
	Folder string `json:"folder"`
}

func (f ReplicaFolder) account() account { return account{f.Server, f.Account} }

// folderNotes is what the sweeper is told between two sweeps.
type folderNotes struct {
	mu    sync.Mutex
	notes map[ReplicaFolder]*folderNote
	// unswept has every folder that no sweep has found empty, including those for which there is no password.
	unswept sets.Set[ReplicaFolder]
}

type folderNote struct {
	target Target
	// used has the holds that machines have taken, and "" for a folder that is to be searched.
	used sets.Set[string]
}

// note takes a target that has just worked, and a record's ReplicaHold or "".
func (n *folderNotes) note(target Target, folder, hold string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	key := ReplicaFolder{target.Server, accountOf(target).username, folder}
	if n.notes[key] == nil {
		n.notes[key] = &folderNote{used: sets.New[string]()}
	}
	n.notes[key].target = target
	n.notes[key].used.Insert(hold)
	n.unswept.Insert(key)
}

func (n *folderNotes) take() map[ReplicaFolder]*folderNote {
	n.mu.Lock()
	defer n.mu.Unlock()
	taken := n.notes
	n.notes = map[ReplicaFolder]*folderNote{}
	return taken
}

// swept forgets a folder, unless it has been used again during the sweep.
func (n *folderNotes) swept(folder ReplicaFolder) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.notes[folder] == nil {
		n.unswept.Delete(folder)
	}
}

// ReplicaFolders returns, in order, what the next manager has to be told with RecallReplicaFolders.
func (p *Pool) ReplicaFolders() []ReplicaFolder {
	p.sweeper.mu.Lock()
	defer p.sweeper.mu.Unlock()
	return slices.SortedFunc(maps.Keys(p.sweeper.unswept), func(a, b ReplicaFolder) int {
		return cmp.Or(cmp.Compare(a.Server, b.Server), cmp.Compare(a.Account, b.Account), cmp.Compare(a.Folder, b.Folder))
	})
}

// RecallReplicaFolders has each folder swept as soon as anything is logged in with its account.
func (p *Pool) RecallReplicaFolders(folders []ReplicaFolder) {
	p.sweeper.mu.Lock()
	defer p.sweeper.mu.Unlock()
	p.sweeper.unswept.Insert(folders...)
}

// resumeFolders gives the folders that lack a password that of a session which is up, and so has proved it.
func (p *Pool) resumeFolders() {
	waiting := lists.Filter(p.ReplicaFolders(), func(folder ReplicaFolder) bool { return p.sweeper.folders[folder] == nil })
	loggedIn := p.loggedIn()
	for _, folder := range waiting {
		if target, found := loggedIn[folder.account()]; found {
			p.sweeper.note(target, folder.Folder, "")
		}
	}
}

func (p *Pool) loggedIn() map[account]Target {
	p.mu.Lock()
	defer p.mu.Unlock()
	targets := map[account]Target{}
	for target, s := range p.sessions {
		if c, _ := s.connection(); c != nil {
			targets[accountOf(target)] = target
		}
	}
	return targets
}
