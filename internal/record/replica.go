package record

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// ReplicaKey is the extraConfig key of a replica. It has a ReplicaMarker, as JSON.
const ReplicaKey = KeyPrefix + "replica"

// The names of replicas begin with one of these. No Kubernetes object's name has an underscore, so no machine's or image's VM can have one.
const (
	ReplicaPrefix = "vesper_replica_"
	// RetiredPrefix is that of a replica which is no longer cloned, and is about to be deleted.
	RetiredPrefix = "vesper_retired_"
)

// ReplicaSnapshot is the snapshot of a replica that machines are linked to.
const ReplicaSnapshot = "replica"

// ReplicaMarker says what a replica is a copy of, and who may use it.
type ReplicaMarker struct {
	// Key is a SHA-256 digest of the account, the folder, the source and its version, and each disk's datastore, size and policy.
	Key string `json:"key"`
	// Account is the user that made it, as user@domain in lower case, and Folder is the managed object ID of its folder.
	Account string `json:"account"`
	Folder  string `json:"folder"`
	// Source is the path that its template had.
	Source string `json:"source"`
	// Disks is how many it was made with.
	Disks   int       `json:"disks"`
	Created time.Time `json:"created"`
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9.-]+`)

// stem keeps a name within vCenter's 79 characters.
func (m ReplicaMarker) stem(sourceName string) string {
	return fmt.Sprintf("%.28s_%.20s_", unsafeInName.ReplaceAllString(sourceName, "-"), m.Key)
}

// Name is that of one of the replicas that a key may have at a time.
func (m ReplicaMarker) Name(sourceName string, slot int) string {
	return fmt.Sprint(ReplicaPrefix, m.stem(sourceName), slot)
}

// RetiredName is what a replica is renamed to. Its managed object ID keeps it apart from earlier ones of that name.
func RetiredName(name, id string) string {
	stem := strings.TrimPrefix(strings.TrimPrefix(name, ReplicaPrefix), RetiredPrefix)
	return RetiredPrefix + stem[:strings.LastIndex(stem, "_")+1] + id
}

// ReplicaHold names a record's replica in a way that outlasts its renaming, and that no other vCenter's replica shares.
func (r Record) ReplicaHold() string { return RetiredName(r.Replica, r.Template) }

// Fits reports whether a VM with this marker is the replica itself, and not a copy or one that someone has renamed or moved.
func (m ReplicaMarker) Fits(name, folder string) bool {
	return m.Key != "" && m.Folder == folder && IsReplicaName(name) && strings.Contains(name[len(ReplicaPrefix):], fmt.Sprintf("_%.20s_", m.Key))
}

// IsReplicaName reports whether a name is of the kind that is kept for replicas.
func IsReplicaName(name string) bool {
	return strings.HasPrefix(name, ReplicaPrefix) || strings.HasPrefix(name, RetiredPrefix)
}
