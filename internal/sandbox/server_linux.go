package sandbox

import (
	"fmt"
	"io"
	"os"
)

// openServer returns the inner server's executable, which here is this one,
// and a word that differs between builds.
func openServer() (program io.ReadCloser, version string, err error) {
	file, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, "", err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, "", err
	}
	return file, fmt.Sprintf("%x-%x", info.ModTime().UnixNano(), info.Size()), nil
}
