package backup

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

const (
	// NotCopiedStatus ends a Job whose snapshot is on the volume, but not in S3. Another try would only push out an older snapshot.
	NotCopiedStatus = 3
	// maxReported leaves room for an error in a termination message, which has 4096 bytes.
	maxReported = 25
)

// Snapshot is one that is kept.
type Snapshot struct {
	File string    `json:"file"`
	Time time.Time `json:"time"`
	// InS3 means that the Job has seen its archive in the bucket.
	InS3 bool `json:"inS3,omitempty"`
}

// Retain splits a cluster's snapshots into those to keep, newest first, and those to drop.
// The one that was just verified comes first, even if the clock has gone back.
func Retain(all []Snapshot, verified string, keep int) (kept, dropped []Snapshot) {
	all = slices.SortedStableFunc(slices.Values(all), func(a, b Snapshot) int {
		switch verified {
		case a.File:
			return -1
		case b.File:
			return 1
		}
		return b.Time.Compare(a.Time)
	})
	keep = min(max(keep, 1), len(all))
	return all[:keep], all[keep:]
}

// Report is the first line of a snapshot Job's termination message, which is how the manager learns what the volume holds.
func Report(kept []Snapshot) string {
	text, _ := json.Marshal(kept[:min(len(kept), maxReported)]) //nolint:errchkjson // The times are those of files.
	return string(text) + "\n"
}

// ParseReport returns nil for a message without one.
func ParseReport(message string) (kept []Snapshot) {
	line, _, _ := strings.Cut(message, "\n")
	if json.Unmarshal([]byte(line), &kept) != nil {
		return nil
	}
	return kept[:min(len(kept), maxReported)]
}
