package backup

import (
	"regexp"
	"time"
)

// Series is a cluster's name and an id, as in prod-1a2b3c4d. A later cluster of the same name has another id.
type Series string

const timeLayout = "20060102T150405Z"

var (
	snapshotName = regexp.MustCompile(`^([a-z0-9-]+-[0-9a-f]{8})-(\d{8}T\d{6}Z)\.db$`)
	numberedName = regexp.MustCompile(`^snapshot-\d+\.db$`)
)

// File names a snapshot.
func (s Series) File(taken time.Time) string {
	return string(s) + "-" + taken.UTC().Format(timeLayout) + ".db"
}

// KeysSecret names the Secret that has the series' Keys.
func (s Series) KeysSecret() string { return string(s) + "-keys" }

// ParseFile is the reverse of File. The series is "" for any other name.
func ParseFile(file string) (Series, time.Time) {
	parts := snapshotName.FindStringSubmatch(file)
	if parts == nil {
		return "", time.Time{}
	}
	taken, err := time.Parse(timeLayout, parts[2])
	if err != nil {
		return "", time.Time{}
	}
	return Series(parts[1]), taken
}

// IsNumbered is true of a snapshot from a Vesper that had no series.
func IsNumbered(file string) bool { return numberedName.MatchString(file) }
