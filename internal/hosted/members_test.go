package hosted

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestNextToReplace(t *testing.T) {
	old := func(h Health) Member { return Member{Health: h, Outdated: true} }
	current := func(h Health) Member { return Member{Health: h} }
	for name, c := range map[string]struct {
		members       []Member
		next, awaited string
	}{
		"nothing is outdated":              {[]Member{current(Ready), current(Down), current(Absent)}, "", ""},
		"a single member":                  {[]Member{old(Ready)}, "a", ""},
		"all are ready":                    {[]Member{current(Ready), old(Ready), old(Ready)}, "b", ""},
		"one that is down goes first":      {[]Member{old(Ready), old(Running), old(Down)}, "c", ""},
		"one is on its way out":            {[]Member{old(Down), old(Absent), old(Down)}, "", "b"},
		"one has no pod":                   {[]Member{current(Absent), old(Ready), old(Ready)}, "", "a"},
		"a new one is not ready yet":       {[]Member{current(Running), old(Ready), old(Ready)}, "", "a"},
		"a new one needs the next to vote": {[]Member{current(Running), old(Down), old(Down)}, "b", ""},
		"the new template does not start":  {[]Member{current(Down), old(Down), old(Running)}, "", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			for i := range c.members {
				c.members[i].Name = "abc"[i : i+1]
			}
			next, awaited := NextToReplace(c.members)
			NewWithT(t).Expect([]string{next, awaited}).To(Equal([]string{c.next, c.awaited}))
		})
	}
}
