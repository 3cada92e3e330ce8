package kit

import (
	"io"
	"sync"
)

// A logOutput is where a call's log goes.
type logOutput struct {
	mu sync.Mutex
	to io.Writer
}

func (l *logOutput) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.to.Write(p)
}

// LogTo sends the log to w from now on.
func (c *Call) LogTo(w io.Writer) {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	c.log.to = w
}
