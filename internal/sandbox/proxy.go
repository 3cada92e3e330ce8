package sandbox

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"chela/internal/sandbox/wire"
)

// serve hands the connections that the sandbox opens to the proxy until ctx
// ends, the server dies or it opens too many. Then it stops the instance.
func (in *instance) serve(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var handlers sync.WaitGroup
	var active atomic.Int32
	for {
		stream, err := in.session.Accept(ctx)
		proxy := *in.proxy.Load()
		if err != nil || proxy == nil {
			break
		}
		if active.Load() >= wire.MaxStreams { // handlers may outlast the streams that the server has closed
			stream.Close()
			continue
		}
		active.Add(1)
		handlers.Go(func() {
			defer active.Add(-1)
			defer stream.Close()
			proxy(ctx, proxyConn{stream})
		})
	}
	cancel()
	in.session.Close()
	in.stop()
	handlers.Wait()
}

// proxyConn makes a stream a net.Conn.
type proxyConn struct{ *wire.Stream }

func (proxyConn) LocalAddr() net.Addr  { return &net.UnixAddr{Net: "sandbox", Name: "host"} }
func (proxyConn) RemoteAddr() net.Addr { return &net.UnixAddr{Net: "sandbox", Name: "inside"} }
