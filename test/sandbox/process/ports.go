package process

import (
	"context"
	"fmt"
	"net"
	"sync"
)

// A port may go unused for minutes after it is chosen. Below 32768, no kernel gives
// it to an outgoing connection or to a listener on port 0 in the meantime.
const firstPort, lastPort = 20000, 32767

// reservations holds the UDP twin of each port that was handed out, which
// keeps this process and every other sandbox from choosing it again.
var reservations struct {
	sync.Mutex

	held []net.PacketConn
}

// FreePorts returns loopback ports that nothing listens on, and that stay the caller's until this process ends.
// They are even, which leaves to a hosted control plane's tunnel the odd port that follows from its endpoint's.
func FreePorts(ctx context.Context, n int) (ports []int, _ error) {
	for port := firstPort; len(ports) < n; port += 2 {
		if port > lastPort {
			return nil, fmt.Errorf("no loopback port from %d to %d is free", firstPort, lastPort)
		}
		if reserve(ctx, fmt.Sprintf("127.0.0.1:%d", port)) {
			ports = append(ports, port)
		}
	}
	return ports, nil
}

func reserve(ctx context.Context, address string) bool {
	var config net.ListenConfig
	twin, err := config.ListenPacket(ctx, "udp", address)
	if err != nil {
		return false
	}
	reservations.Lock()
	defer reservations.Unlock()
	reservations.held = append(reservations.held, twin)
	listener, err := config.Listen(ctx, "tcp", address)
	return err == nil && listener.Close() == nil
}
