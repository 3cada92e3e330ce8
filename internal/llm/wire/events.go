package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// An eventReader reads server-sent events. It looks at each byte once, however
// large an event is and however small the pieces in which it arrives.
type eventReader struct {
	in         *bufio.Reader
	previous   byte
	line, data []byte
}

// next returns the data of the next event that has any, which holds until the
// next call. An event that the stream ends in the middle of is dropped.
func (r *eventReader) next() ([]byte, error) {
	r.data = r.data[:0]
	for {
		line, err := r.readLine()
		if err != nil {
			return nil, err
		}
		if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			r.data = append(append(r.data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
		} else if len(line) == 0 {
			if r.data = bytes.TrimSpace(r.data); len(r.data) > 0 {
				return r.data, nil
			}
		}
	}
}

// readLine takes CR, LF or both as the end of a line.
func (r *eventReader) readLine() ([]byte, error) {
	for r.line = r.line[:0]; len(r.data)+len(r.line) <= maxEvent; {
		b, err := r.in.ReadByte()
		switch afterCR := r.previous == '\r'; {
		case err != nil:
			return nil, err
		case b == '\r', b == '\n' && !afterCR:
			r.previous = b
			return bytes.TrimPrefix(r.line, []byte("\ufeff")), nil
		case b != '\n':
			r.line = append(r.line, b)
		}
		r.previous = b
	}
	return nil, errTooLarge
}

// DecodeStream feeds the events in r to decoder. It fails unless they leave a
// whole reply.
func DecodeStream(r io.Reader, decoder Decoder, reply *Reply) error {
	events := eventReader{in: bufio.NewReader(io.LimitReader(r, maxStream))}
	for last := false; !last && !reply.tooLarge(); {
		data, err := events.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			last, err = decoder.Decode(data)
		}
		if err != nil {
			return err
		}
	}
	return reply.check()
}
