package inside

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"chela/internal/sandbox/wire"
)

// Sockets are non-blocking files here, which Go polls as it does package net's.
const socketFlags = unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC

// A port is a listener whose connections go to the host's proxy.
type port struct {
	listener *os.File
	// opening is sent first, to ask for a tunnel. It is nil on the proxy's own port, where the client asks.
	opening []byte
}

// openPorts listens on the proxy's port, and on those that stand for the host's.
func openPorts(hostPorts map[int]string) ([]port, error) {
	proxy, err := listen(wire.ProxyPort)
	if err != nil {
		return nil, err
	}
	ports := []port{{listener: proxy}}
	for number, name := range hostPorts {
		listener, err := listen(number)
		if err != nil {
			return nil, err
		}
		ports = append(ports, port{listener, socksRequest(name, number)})
	}
	return ports, nil
}

// socksRequest returns a greeting and a request to connect to a name, as in RFC 1928.
func socksRequest(name string, number int) []byte {
	request := []byte{5, 1, 0, 5, 1, 0, 3, byte(len(name))}
	request = append(request, name...)
	return append(request, byte(number>>8), byte(number))
}

// open asks the proxy for the port's tunnel, if it has one, and reports whether the stream can be used.
func (p port) open(stream *wire.Stream) bool {
	if p.opening == nil {
		return true
	}
	_, _ = stream.Write(p.opening) // if this fails, so does the read
	var replies [12]byte
	_, err := io.ReadFull(stream, replies[:])
	return err == nil && replies[3] == 0
}

func listen(number int) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|socketFlags, 0)
	if err != nil {
		return nil, fmt.Errorf("make the proxy's socket: %w", err)
	}
	// Connections inherit this option.
	if err := unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1); err != nil {
		return nil, fmt.Errorf("set up the proxy's socket: %w", err)
	}
	// It takes every address, and there is only loopback.
	if err := unix.Bind(fd, &unix.SockaddrInet4{Port: number}); err != nil {
		return nil, fmt.Errorf("take port %d: %w", number, err)
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return nil, fmt.Errorf("open port %d: %w", number, err)
	}
	return os.NewFile(uintptr(fd), "proxy port"), nil
}

// relay carries each connection to the port over a stream to the host. All ports share the slots.
func (p port) relay(session *wire.Session, slots chan struct{}) {
	for {
		conn, err := accept(p.listener)
		if err != nil { // out of descriptors or memory, which passes
			time.Sleep(100 * time.Millisecond)
			continue
		}
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			stream := session.Open()
			defer stream.Close()
			defer conn.Close()
			address := dialledAddress(conn)
			_, _ = stream.Write(address[:]) // if this fails, so does what follows
			if p.open(stream) {
				splice(conn, stream)
			}
		}()
	}
}

func accept(listener *os.File) (*os.File, error) {
	raw, err := listener.SyscallConn()
	if err != nil {
		return nil, err
	}
	var conn int
	waitErr := raw.Read(func(fd uintptr) (done bool) {
		conn, _, err = unix.Accept4(int(fd), socketFlags)
		return err != unix.EAGAIN //nolint:errorlint // a bare errno
	})
	if err := errors.Join(waitErr, err); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(conn), "proxy connection"), nil
}

// dialledAddress returns the address at which a client reached the proxy port.
func dialledAddress(conn *os.File) (address [4]byte) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return address
	}
	_ = raw.Control(func(fd uintptr) {
		local, _ := unix.Getsockname(int(fd))
		if inet, ok := local.(*unix.SockaddrInet4); ok {
			address = inet.Addr
		}
	})
	return address
}

// splice copies both ways, and passes on the end of each direction by itself.
func splice(conn *os.File, stream *wire.Stream) {
	var upload sync.WaitGroup
	upload.Go(func() {
		_, _ = io.Copy(stream, conn)
		_ = stream.CloseWrite()
	})
	if _, err := io.Copy(conn, stream); err != nil {
		conn.Close()
	} else if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
	}
	upload.Wait()
}
