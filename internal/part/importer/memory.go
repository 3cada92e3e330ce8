package importer

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"chela/internal/runner/memory"
)

// addMemory makes main's memory of the files that a program shows its model in every run.
func addMemory(l *ledger, f *files, what, dir string, names ...string) {
	var text []byte
	for _, name := range names {
		data, err := readText(dir, name)
		if err != nil {
			f.report.leave(what, "%v", err)
			return
		}
		if data = bytes.TrimSpace(data); len(data) > 0 {
			text = fmt.Appendf(text, "%s\n\n", data)
		}
	}
	if text == nil {
		return
	}
	content := io.NewSectionReader(bytes.NewReader(text), 0, int64(len(text)))
	carried := l.once(what, func() error { return f.put(mainDir(), memory.MainFile, content, 0o644, time.Now()) })
	if carried && len(text) > memory.MaxBytes {
		f.report.leave("the end of that memory", "the model is shown %d of its %d KB; shorten %s/%s",
			memory.MaxBytes>>10, len(text)>>10, mainDir(), memory.MainFile)
	}
}
