package node

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	biosUUID    = "4201a2b3-c4d5-e6f7-0819-2a3b4c5d6e7f"
	swappedUUID = "b3a20142-d5c4-f7e6-0819-2a3b4c5d6e7f"
	otherUUID   = "42010000-0000-0000-0000-000000000000"
)

var registered = time.Unix(1_000_000, 0)

func nodeWith(name, systemUUID string, addresses ...string) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(registered)}}
	n.Status.NodeInfo.SystemUUID = systemUUID
	for _, address := range addresses {
		n.Status.Addresses = append(n.Status.Addresses, corev1.NodeAddress{Address: address})
	}
	return n
}

func TestMatchNodes(t *testing.T) {
	m := Machine{Name: "m", BIOSUUID: biosUUID, Addresses: []string{"10.0.0.1", "fd00::1", "m"}, Created: registered.Add(-time.Minute)}
	older, reused, unreachable := nodeWith("m", otherUUID), nodeWith("m", biosUUID), nodeWith("a", otherUUID, "10.0.0.1")
	older.CreationTimestamp = metav1.NewTime(registered.Add(-time.Hour))
	reused.CreationTimestamp, unreachable.Spec.Taints = older.CreationTimestamp, []corev1.Taint{{Key: corev1.TaintNodeUnreachable}}
	for name, tc := range map[string]struct {
		other           Machine
		nodes           []*corev1.Node
		want, ambiguity string
	}{
		"nothing":               {nodes: []*corev1.Node{nodeWith("a", otherUUID, "10.0.0.2"), nodeWith("m.example", "")}},
		"UUID":                  {nodes: []*corev1.Node{nodeWith("a", biosUUID)}, want: "a"},
		"UUID, swapped, upper":  {nodes: []*corev1.Node{nodeWith("a", strings.ToUpper(swappedUUID))}, want: "a"},
		"UUID before name":      {nodes: []*corev1.Node{nodeWith("m", otherUUID), nodeWith("a", swappedUUID)}, want: "a"},
		"name and address":      {nodes: []*corev1.Node{nodeWith("m", otherUUID, "10.0.0.1")}, want: "m"},
		"address, respelt":      {nodes: []*corev1.Node{nodeWith("a", "", "FD00:0::1")}, want: "a"},
		"UUID on two Nodes":     {nodes: []*corev1.Node{nodeWith("a", biosUUID), nodeWith("m", swappedUUID)}, ambiguity: "Nodes a and m both have this machine's system UUID"},
		"UUID of two machines":  {other: Machine{Name: "o", BIOSUUID: swappedUUID}, nodes: []*corev1.Node{nodeWith("m", biosUUID)}, ambiguity: "system UUID of both m and o"},
		"name or address":       {nodes: []*corev1.Node{nodeWith("a", "", "10.0.0.1"), nodeWith("m", "")}, ambiguity: "Nodes a and m"},
		"another's address":     {other: Machine{Name: "o", Addresses: []string{"10.0.0.2"}}, nodes: []*corev1.Node{nodeWith("m", "", "10.0.0.2")}, ambiguity: "of both m and o"},
		"an earlier machine's":  {nodes: []*corev1.Node{older}, ambiguity: "older than the machine"},
		"a dead machine's":      {nodes: []*corev1.Node{unreachable}, ambiguity: "is unreachable"},
		"reused by our kubelet": {nodes: []*corev1.Node{reused}, want: "m"},
		"another's UUID":        {other: Machine{Name: "o", BIOSUUID: otherUUID}, nodes: []*corev1.Node{nodeWith("m", otherUUID)}, ambiguity: "but the system UUID of o"},
	} {
		t.Run(name, func(t *testing.T) {
			g, match := NewWithT(t), MatchNodes([]Machine{m, tc.other}, tc.nodes)[0]
			switch {
			case tc.want != "":
				g.Expect(match).To(And(HaveField("Node.Name", tc.want), HaveField("Ambiguity", "")))
			case tc.ambiguity != "":
				g.Expect(match).To(And(HaveField("Node", BeNil()), HaveField("Ambiguity", ContainSubstring(tc.ambiguity))))
			default:
				g.Expect(match).To(BeZero())
			}
		})
	}
}

func TestNoNodeMatchesTwoMachinesInAnyOrder(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2)) //nolint:gosec // It is seeded.
	uuid := func() string { return []string{"", "", "", biosUUID, swappedUUID, otherUUID}[random.IntN(6)] }
	address := func() string { return fmt.Sprint("10.0.0.", random.IntN(6)) }
	pairs := func(machines []Machine, nodes []*corev1.Node) map[string]string {
		machineOf := map[string]string{}
		for i, match := range MatchNodes(machines, nodes) {
			if match.Node != nil {
				g.Expect(machineOf).NotTo(HaveKey(match.Node.Name))
				machineOf[match.Node.Name] = machines[i].Name
			}
		}
		return machineOf
	}
	linked := 0
	for range 1000 {
		var machines []Machine
		var nodes []*corev1.Node
		for i := range 3 {
			machines = append(machines, Machine{Name: fmt.Sprint("m", i), BIOSUUID: uuid(), Addresses: []string{address(), address()}})
			nodes = append(nodes, nodeWith(fmt.Sprint("n", i), uuid(), address()))
		}
		first := pairs(machines, nodes)
		machines[0], machines[2], nodes[0], nodes[1] = machines[2], machines[0], nodes[1], nodes[0]
		g.Expect(pairs(machines, nodes)).To(Equal(first))
		linked += len(first)
	}
	g.Expect(linked).To(BeNumerically(">", 100))
}

// BenchmarkMatchNodes has an address that every machine and Node shares, which is the worst case.
func BenchmarkMatchNodes(b *testing.B) {
	for _, size := range []int{200, 2000} {
		var machines []Machine
		var nodes []*corev1.Node
		for i := range size {
			name := fmt.Sprint("node-", i)
			machines, nodes = append(machines, Machine{Name: name, Addresses: []string{name, "10.0.0.1"}}), append(nodes, nodeWith(name, "", "10.0.0.1"))
		}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				MatchNodes(machines, nodes)
			}
		})
	}
}
