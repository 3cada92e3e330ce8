package sandbox

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"chela/internal/sandbox/wire"
)

// maxStreams bounds the host's memory for one sandbox, at 256 KiB a stream. It
// leaves room for connections that one side has closed and the other has not.
const maxStreams = 4 * wire.MaxProxied

// serve hands the connections that the sandbox opens to the proxy until ctx
// ends, the server dies or it opens too many. Then it stops the instance.
func (in *instance) serve(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var handlers sync.WaitGroup
	var active atomic.Int32
	for {
		stream, err := in.session.AcceptStreamWithContext(ctx)
		proxy := *in.proxy.Load()
		if err != nil || proxy == nil || in.session.NumStreams() > maxStreams {
			break
		}
		if active.Load() >= maxStreams {
			stream.Close()
			continue
		}
		active.Add(1)
		handlers.Go(func() {
			defer active.Add(-1)
			conn := &proxyConn{Stream: stream}
			defer conn.Close()
			proxy(ctx, conn)
		})
	}
	cancel()
	in.session.Close()
	in.stop()
	handlers.Wait()
}

// proxyConn makes a stream close as a TCP connection does. A stream's own Close
// ends only the writing direction.
type proxyConn struct {
	*yamux.Stream
	closed atomic.Bool
}

func (c *proxyConn) CloseWrite() error { return c.Stream.Close() }

func (c *proxyConn) Close() error {
	c.closed.Store(true)
	return errors.Join(c.SetDeadline(time.Now()), c.Stream.Close())
}

func (c *proxyConn) Read(p []byte) (int, error) {
	if c.closed.Load() {
		return 0, net.ErrClosed
	}
	return c.Stream.Read(p)
}
