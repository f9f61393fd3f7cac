package repair

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

// healthy has three members, of which the first leads.
func healthy() Cluster {
	c := Cluster{Wanted: 3, Recorded: 3, Members: make([]Member, 5)}
	for i := range 3 {
		c.Members[i] = Member{Role: Voter, Serves: true, Leader: i == 0, Pod: Scheduled, HasData: true, Size: 50 * mebibyte, InUse: 10 * mebibyte, Quota: 2048 * mebibyte}
	}
	for i := range c.Members {
		c.Members[i].Name = fmt.Sprint("m", i)
	}
	return c
}

func TestNext(t *testing.T) {
	hashes := func(c *Cluster, all ...string) {
		for i, hash := range all {
			c.Members[i].Hash = hash
		}
	}
	for name, test := range map[string]struct {
		change func(*Cluster)
		action Action
		words  string
	}{
		"little waste":                     {func(*Cluster) {}, None, ""},
		"much waste":                       {func(c *Cluster) { c.Members[0].Size, c.Members[2].Size = 300*mebibyte, 300*mebibyte }, Defragment, "m2"},
		"much waste, and a schedule":       {func(c *Cluster) { c.Members[1].Size, c.HasSchedule = 300*mebibyte, true }, None, ""},
		"near the quota, and a schedule":   {func(c *Cluster) { c.Members[1].Size, c.HasSchedule = 1800*mebibyte, true }, Defragment, "m1"},
		"a majority that is not on record": {func(c *Cluster) { c.Members[0].HasData, c.Members[1].HasData = false, false }, None, ""},
		"broken, and the others agree": {func(c *Cluster) {
			c.Members[2].Serves, c.Members[2].Pod = false, Broken
			hashes(c, "a", "a")
		}, Remove, "m2"},
		"broken, and the others differ": {func(c *Cluster) {
			c.Members[2].Serves, c.Members[2].Pod = false, Broken
			hashes(c, "a", "b")
		}, None, ""},
		"corrupt, and all differ": {func(c *Cluster) {
			c.Corrupt = true
			hashes(c, "a", "b", "c")
		}, None, "restore a snapshot"},
		"a corrupt sole member": {func(c *Cluster) {
			c.Corrupt, c.Wanted, c.Recorded, c.Members[1], c.Members[2] = true, 1, 1, Member{}, Member{}
			hashes(c, "a")
		}, None, "restore a snapshot"},
		"a new member on a shared node": {func(c *Cluster) {
			c.Wanted, c.Members[3].Pod, c.Members[4].Pod, c.Members[4].SharesNode = 5, Empty, Empty, true
		}, None, "m4 shares a node"},
		"growth while one is down": {func(c *Cluster) {
			c.Wanted, c.Members[3].Pod, c.Members[4].Pod, c.Members[1].Serves = 5, Empty, Empty, false
		}, None, "once m1 serves"},
	} {
		c := healthy()
		test.change(&c)
		message := ContainSubstring(test.words)
		if test.words == "" {
			message = BeEmpty()
		}
		NewWithT(t).Expect(Next(c)).To(And(HaveField("Action", test.action), HaveField("Message", message)), name)
	}
}
