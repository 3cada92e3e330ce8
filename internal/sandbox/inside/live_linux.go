package inside

import (
	"io"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"chela/internal/sandbox/wire"
)

// livePause is the least time between two pieces of a command's output.
const livePause = 100 * time.Millisecond

// liveOutput sends the host what a command prints, while it runs. It never makes
// the command wait: when too much has piled up, the oldest part is left out.
type liveOutput struct {
	maxBytes int // of one piece
	arrived  chan struct{}
	ended    chan struct{}
	sender   sync.WaitGroup

	mu      sync.Mutex
	pending []byte
}

func startLiveOutput(host io.Writer, maxBytes int) *liveOutput {
	l := &liveOutput{maxBytes: maxBytes, arrived: make(chan struct{}, 1), ended: make(chan struct{})}
	l.sender.Go(func() {
		for l.await() {
			sendPiece(host, l.take())
			l.pause()
		}
		sendPiece(host, lastBytes(l.pending, maxBytes))
	})
	return l
}

func (l *liveOutput) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, p...)
	if len(l.pending) > 2*l.maxBytes {
		l.pending = append(l.pending[:0], lastBytes(l.pending, l.maxBytes)...)
	}
	select {
	case l.arrived <- struct{}{}:
	default:
	}
	return len(p), nil
}

// finish follows the last Write, and returns once the rest has been sent.
func (l *liveOutput) finish() {
	close(l.ended)
	l.sender.Wait()
}

// await waits for more output. It returns false at the command's end.
func (l *liveOutput) await() bool {
	select {
	case <-l.arrived:
		return true
	case <-l.ended:
		return false
	}
}

func (l *liveOutput) pause() {
	select {
	case <-time.After(livePause):
	case <-l.ended:
	}
}

// take returns what is pending, but keeps back a character that is not yet whole.
func (l *liveOutput) take() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	end := wholeCharacters(l.pending)
	piece := l.pending[:end]
	l.pending = append([]byte(nil), l.pending[end:]...)
	return lastBytes(piece, l.maxBytes)
}

// wholeCharacters returns the length of text without a last character that is not yet whole.
func wholeCharacters(text []byte) int {
	for i := max(0, len(text)-utf8.UTFMax+1); i < len(text); i++ {
		if !utf8.FullRune(text[i:]) {
			return i
		}
	}
	return len(text)
}

// fullOutput sends the host all that a command prints. The command waits for a slow host.
type fullOutput struct {
	host     io.Writer
	maxBytes int // of one piece
	pending  []byte
}

func (f *fullOutput) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, max(1, f.maxBytes-utf8.UTFMax)) {
		f.pending = append(f.pending, part...)
		end := wholeCharacters(f.pending)
		sendPiece(f.host, f.pending[:end])
		f.pending = append(f.pending[:0], f.pending[end:]...)
	}
	return len(p), nil
}

func (f *fullOutput) finish() { sendPiece(f.host, f.pending) }

func sendPiece(host io.Writer, piece []byte) {
	if len(piece) > 0 {
		_ = wire.Send(host, wire.Reply{Partial: true}, piece) // fails only when the host no longer listens
	}
}
