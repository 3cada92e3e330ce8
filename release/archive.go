package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"strings"
	"time"
)

type file struct {
	name string
	mode int64
	data []byte
}

// tarball returns a .tar.gz of root's files, each after its folders, which dpkg
// does not make by itself.
func tarball(files ...file) ([]byte, error) {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	w, listed := tar.NewWriter(zipped), map[string]bool{}
	var errs []error
	add := func(f file) { // a name that ends in a slash is a folder
		header := tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.data)), ModTime: time.Now().Truncate(time.Second), Uname: "root", Gname: "root"}
		errs = append(errs, w.WriteHeader(&header))
		_, err := w.Write(f.data)
		errs = append(errs, err)
	}
	for _, f := range files {
		for i, r := range f.name {
			if r == '/' && !listed[f.name[:i]] {
				listed[f.name[:i]] = true
				add(file{name: f.name[:i+1], mode: 0o755})
			}
		}
		add(f)
	}
	err := errors.Join(append(errs, w.Close(), zipped.Close())...)
	return out.Bytes(), err
}

const controlFormat = `Package: chela
Version: %s
Architecture: %s
Maintainer: The Chela authors
Installed-Size: %d
Depends: ca-certificates
Section: utils
Priority: optional
Description: personal assistant that you reach by chat
 Chela answers in the chat apps that you already use, and works in a sandbox.
 Run "chela setup" as the user whose assistant it will be.
`

// debianPackage returns a .deb, which is an ar archive of three files.
func debianPackage(version, architecture string, binary, copyright []byte) ([]byte, error) {
	version = strings.Replace(version, "-", "~", 1) // so that 1.0.0-rc.1 comes before 1.0.0
	control, err := tarball(file{"./control", 0o644, fmt.Appendf(nil, controlFormat, version, architecture, (len(binary)+len(copyright))>>10+1)})
	if err != nil {
		return nil, err
	}
	data, err := tarball(
		file{"./usr/bin/chela", 0o755, binary},
		file{"./usr/share/bash-completion/completions/chela", 0o644, []byte("source <(chela completion bash)\n")},
		file{"./usr/share/doc/chela/copyright", 0o644, copyright})
	if err != nil {
		return nil, err
	}
	out := bytes.NewBufferString("!<arch>\n")
	for _, f := range []file{{"debian-binary", 0o644, []byte("2.0\n")}, {"control.tar.gz", 0o644, control}, {"data.tar.gz", 0o644, data}} {
		fmt.Fprintf(out, "%-16s%-12d%-6d%-6d%-8o%-10d`\n%s", f.name, time.Now().Unix(), 0, 0, f.mode, len(f.data), f.data)
		if len(f.data)%2 == 1 {
			out.WriteByte('\n')
		}
	}
	return out.Bytes(), nil
}
