//go:build !linux

package sandbox

import (
	"bytes"
	"embed"
	"fmt"
	"hash/crc32"
	"io"
	"runtime"

	"chela/internal/sandbox/wire"
)

// embedded holds what "go generate" built. Its one committed file lets the
// package compile before that.
//
//go:embed all:embedded
var embedded embed.FS

// openServer returns the inner server's executable and a word that differs
// between builds.
func openServer() (program io.ReadCloser, version string, err error) {
	content, err := embedded.ReadFile("embedded/" + runtime.GOARCH + "/" + wire.ServerName)
	if err != nil {
		return nil, "", errNoServer
	}
	return io.NopCloser(bytes.NewReader(content)), fmt.Sprintf("%x", crc32.ChecksumIEEE(content)), nil
}
