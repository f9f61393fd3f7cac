package guests

import (
	"context"
	"fmt"
	"io"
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

// forward relays each connection to a port. When ctx ends, it closes them and the listener.
func forward(ctx context.Context, listener net.Listener, to port) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go relay(ctx, conn, to)
	}
}

// relay copies both ways until either side or ctx ends. A failure shows as a closed connection.
func relay(ctx context.Context, conn io.ReadWriteCloser, to port) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	server, err := new(net.Dialer).DialContext(ctx, "tcp", to.address())
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() {
		defer hangUp()
		_, _ = io.Copy(server, conn)
	}()
	_, _ = io.Copy(conn, server)
}
