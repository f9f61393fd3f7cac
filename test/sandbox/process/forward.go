package process

import (
	"context"
	"fmt"
	"io"
	"net"
)

// Forward relays each connection to the loopback port that to then gives. When ctx ends, it closes them and the listener.
func Forward(ctx context.Context, listener net.Listener, to func() int) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go Relay(ctx, conn, to())
	}
}

// Relay copies both ways until either side or ctx ends. A failure shows as a closed connection.
func Relay(ctx context.Context, conn io.ReadWriteCloser, port int) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	server, err := new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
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
