package guests

import (
	"context"
	"fmt"
	"net"
	"net/netip"
)

var localhost = netip.MustParseAddr("127.0.0.1")

// port is one on localhost.
type port int

func (p port) address() string { return fmt.Sprintf("%s:%d", localhost, p) }

func (p port) url() string { return "https://" + p.address() }

func checkLoopback(what, text string) (netip.AddrPort, error) {
	address, err := netip.ParseAddrPort(text)
	if err != nil || !address.Addr().IsLoopback() {
		return address, fmt.Errorf("%s is %q, and in the sandbox it must be a loopback address", what, text)
	}
	return address, nil
}

func listen(ctx context.Context, address string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}
