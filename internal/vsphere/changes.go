package vsphere

import (
	"sync"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
)

// openChanges are the tasks and deploys on one server that have not been logged yet, so that a manager that stops loses none.
type openChanges struct {
	mu  sync.Mutex
	all map[*openChange]bool
}

// openChange is one of them.
type openChange struct {
	change *client.Change
	list   *openChanges
	vm     client.Ref
	taskID string
}

func (l *openChanges) add(change *client.Change, vm client.Ref, taskID string) *openChange {
	l.mu.Lock()
	defer l.mu.Unlock()
	open := &openChange{change: change, list: l, vm: vm, taskID: taskID}
	l.all[open] = true
	return open
}

// has reports whether this process follows a task.
func (l *openChanges) has(task client.Ref) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for open := range l.all {
		if open.taskID == task.Value {
			return true
		}
	}
	return false
}

// abandon logs them all.
func (l *openChanges) abandon() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for open := range l.all {
		open.change.End(open.vm, open.taskID, client.ErrUnseen)
	}
}

// end does nothing for nil, which stands for someone else's task.
func (o *openChange) end(vm client.Ref, taskID string, err error) {
	if o == nil {
		return
	}
	o.change.End(vm, taskID, err)
	o.list.mu.Lock()
	defer o.list.mu.Unlock()
	delete(o.list.all, o)
}
