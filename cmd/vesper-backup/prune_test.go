package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestPruneLeavesOneEarlierFolder(t *testing.T) {
	for name, test := range map[string]struct {
		// present are oldest first.
		present, left []string
	}{
		"an empty volume":             {nil, nil},
		"earlier and failed restores": {[]string{"original", "restore-a", "restore-failed", "restore-next", "lost+found"}, []string{"restore-a", "lost+found"}},
		"none in use":                 {[]string{"restore-z", "original"}, []string{"original"}},
		"only an earlier try":         {[]string{"restore-next"}, nil},
	} {
		g, dir := NewWithT(t), t.TempDir()
		for i, folder := range test.present {
			g.Expect(os.MkdirAll(filepath.Join(dir, folder, "member"), 0o700)).To(Succeed())
			g.Expect(os.Chtimes(filepath.Join(dir, folder), time.Time{}, time.Unix(int64(i), 0))).To(Succeed())
		}
		g.Expect(prune(filepath.Join(dir, "restore-a"), filepath.Join(dir, "restore-next"))).To(Succeed())
		g.Expect(names(g, dir)).To(ConsistOf(test.left), name)
	}
}
