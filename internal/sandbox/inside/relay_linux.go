package inside

import (
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"chela/internal/sandbox/wire"
)

func listenForProxy() (*net.TCPListener, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: wire.ProxyPort})
	if err != nil {
		return nil, fmt.Errorf("open the proxy port: %w", err)
	}
	return listener, nil
}

// relay carries each connection to the proxy port over a stream to the host.
func relay(listener *net.TCPListener, session *yamux.Session) {
	slots := make(chan struct{}, wire.MaxProxied)
	for {
		conn, err := listener.AcceptTCP()
		if err != nil { // out of descriptors or memory, which passes
			time.Sleep(100 * time.Millisecond)
			continue
		}
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			defer conn.Close()
			if stream, err := session.OpenStream(); err == nil {
				splice(conn, stream)
			}
		}()
	}
}

// splice copies both ways, and passes on the end of each direction by itself.
func splice(conn *net.TCPConn, stream *yamux.Stream) {
	var upload sync.WaitGroup
	upload.Go(func() {
		_, _ = io.Copy(stream, conn)
		stream.Close() // closes only this direction
	})
	if _, err := io.Copy(conn, stream); err != nil {
		conn.Close()
	} else {
		_ = conn.CloseWrite()
	}
	upload.Wait()
}
