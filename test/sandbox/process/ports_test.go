package process

import (
	"fmt"
	"net"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"
)

func TestFreePortsAreUsableAndNeverRepeat(t *testing.T) {
	g := NewWithT(t)
	seen := map[int]bool{}
	for range 20 {
		ports, err := FreePorts(t.Context(), 10)
		g.Expect(err).NotTo(HaveOccurred())
		for _, port := range ports {
			g.Expect(seen).NotTo(HaveKey(port))
			g.Expect(port).To(BeNumerically("<", 32768), "the kernel hands out higher ports by itself")
			listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", fmt.Sprintf("127.0.0.1:%d", port))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(listener.Close()).To(Succeed())
			seen[port] = true
		}
		runtime.GC() // It closes sockets that nothing refers to.
	}
	g.Expect(seen).To(HaveLen(200))
}
