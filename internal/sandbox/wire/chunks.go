package wire

import (
	"io"
	"slices"
	"strings"
)

const maxChunk = 32 << 10

// Chunks sends bytes as messages, and their end as an empty one. Closing the
// stream would not do for that: a half-closed stream is reset after a while.
type Chunks struct{ W io.Writer }

func (c Chunks) Write(p []byte) (n int, err error) {
	for chunk := range slices.Chunk(p, maxChunk) {
		if err := Send(c.W, nil, chunk); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}

// Close marks the end and leaves W open.
func (c Chunks) Close() error { return Send(c.W, nil, nil) }

// CopyChunks copies what [Chunks] sent, until its end or the stream's. It drops
// what w refuses, so that the sender is never left waiting.
func CopyChunks(w io.Writer, stream io.Reader) {
	for {
		chunk, err := Receive(stream, new(struct{}), maxChunk)
		if err != nil || len(chunk) == 0 {
			return
		}
		_, _ = w.Write(chunk)
	}
}

// Quote returns s as one word of a bash script.
func Quote(s string) string { return "'" + strings.ReplaceAll(s, `'`, `'\''`) + "'" }
