package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"chela/internal/sandbox/wire"
)

// systemPaths are the parts of the host that programs need in order to run,
// across the common distributions. A final * stands for a version.
const systemPaths = `/usr /bin /sbin /lib /lib32 /lib64
	/etc/alternatives /etc/ld.so.cache /etc/ld-musl-* /etc/os-release /etc/localtime /etc/timezone
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/ca-bundle.pem /etc/ssl/openssl.cnf /etc/crypto-policies
	/etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf /etc/pki/ca-trust/extracted
	/etc/ca-certificates/extracted /var/lib/ca-certificates
	/etc/fonts /etc/mime.types /etc/protocols /etc/services /etc/chromium.d /etc/java-* /etc/ImageMagick-*`

// systemRoot returns the host's programs and a minimal /etc, all read-only.
func systemRoot(home string) *wire.Root {
	root := &wire.Root{Links: make(map[string]string), HostRoot: os.Geteuid() == 0}
	for pattern := range strings.FieldsSeq(systemPaths) {
		paths, _ := filepath.Glob(pattern) // the patterns are well-formed
		for _, path := range paths {
			source, err := filepath.EvalSymlinks(path)
			switch {
			case err != nil:
			case source != path && within(source, "/usr"):
				root.Links[path] = source
			case path == "/usr":
				root.Binds = append(root.Binds, Mount{Source: source, Target: path, Hide: homesUnder(source, home)}.bind())
			case root.HostRoot && within(path, "/etc"):
				if private := privateEntries(source); len(private) == 0 || private[0] != "." {
					root.Binds = append(root.Binds, wire.Bind{Source: source, Target: path, Hide: private})
				}
			default:
				root.Binds = append(root.Binds, wire.Bind{Source: source, Target: path})
			}
		}
	}
	return root
}

// homesUnder returns Chela's home and the user's, if they lie under dir.
func homesUnder(dir, home string) []string {
	var names []string
	for _, path := range []string{home, os.Getenv("HOME")} {
		resolved, err := filepath.EvalSymlinks(path)
		if name, under := strings.CutPrefix(resolved, dir+"/"); err == nil && under {
			names = append(names, name)
		}
	}
	return names
}

// privateEntries lists what under path is not for everyone to read, such as a
// key kept among the certificates. A sandbox that root started would own it.
func privateEntries(path string) []string {
	var private []string
	_ = filepath.WalkDir(path, func(current string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			return nil
		}
		if info, err := os.Lstat(current); err != nil || info.Mode()&0o004 == 0 {
			name, _ := filepath.Rel(path, current)
			private = append(private, name)
			if entry != nil && entry.IsDir() {
				return fs.SkipDir
			}
		}
		return nil
	})
	return private
}
