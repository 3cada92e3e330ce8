// Package wire is the protocol between Chela and the server inside a sandbox.
//
// The server's standard input and output first carry one [Setup] and its
// [Reply], and from then on multiplexed streams. The host opens one stream for
// each operation and sends a [Request]; closing that stream early cancels the
// operation. The server opens one stream for each connection to the proxy port.
package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	// maxHeader bounds the JSON part of a message.
	maxHeader = 1 << 20
	// MaxBody bounds the bytes that follow it: a script, an output or a file.
	MaxBody = 64 << 20
	// MaxProxied is how many connections a sandbox may have to the proxy at
	// once. Further ones wait their turn.
	MaxProxied = 128
)

var errOversized = errors.New("message is over the size limit")

// Send writes one message: two lengths, header as JSON, and body as it is.
func Send(w io.Writer, header any, body []byte) error {
	encoded, err := json.Marshal(header)
	if err != nil {
		return fmt.Errorf("encode message: %w", err)
	}
	if len(encoded) > maxHeader || len(body) > MaxBody {
		return errOversized
	}
	message := make([]byte, 0, 8+len(encoded)+len(body))
	message = binary.BigEndian.AppendUint32(message, uint32(len(encoded)))
	message = binary.BigEndian.AppendUint32(message, uint32(len(body)))
	_, err = w.Write(append(append(message, encoded...), body...))
	return err
}

// Receive reads one message into header and returns its body, which may be up
// to maxBody bytes long. It reads nothing past the message's end.
func Receive(r io.Reader, header any, maxBody int) ([]byte, error) {
	var sizes [8]byte
	if _, err := io.ReadFull(r, sizes[:]); err != nil {
		return nil, err
	}
	headerSize, bodySize := binary.BigEndian.Uint32(sizes[:]), binary.BigEndian.Uint32(sizes[4:])
	if headerSize > maxHeader || int64(bodySize) > int64(min(maxBody, MaxBody)) {
		return nil, errOversized
	}
	message := make([]byte, headerSize+bodySize)
	if _, err := io.ReadFull(r, message); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(message[:headerSize], header); err != nil {
		return nil, fmt.Errorf("decode message: %w", err)
	}
	return message[headerSize:], nil
}

// Pipes joins the two directions of a server's standard streams.
type Pipes struct {
	io.ReadCloser
	io.WriteCloser
}

// Close closes both directions.
func (p Pipes) Close() error {
	return errors.Join(p.WriteCloser.Close(), p.ReadCloser.Close())
}

// Multiplexing returns the settings that both ends use. There are no
// keep-alives: a pipe tells when its other end is gone, and an idle sandbox
// must cost nothing.
func Multiplexing() *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false
	config.AcceptBacklog = MaxProxied
	config.StreamOpenTimeout = 0
	config.StreamCloseTimeout = time.Minute
	config.LogOutput = io.Discard
	return config
}
