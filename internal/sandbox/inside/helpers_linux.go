package inside

import (
	"os"
	"path"
	"slices"

	"chela/internal/sandbox/wire"
)

// pipScript is last on the PATH, so it runs only where the system has no pip.
const pipScript = `#!/bin/sh
[ -x ~/.venv/bin/pip ] || python3 -m venv --system-site-packages ~/.venv >&2 || exit
exec ~/.venv/bin/pip "$@"
`

// provideHelpers writes what installing, downloading and reading documents need.
func provideHelpers(trust []byte) error {
	// The home may be absent or read-only, and commands run all the same.
	_ = os.MkdirAll(wire.Home+"/bin", 0o755)
	_ = os.MkdirAll(wire.Home+"/.local/lib", 0o755) // npx fails without it

	if err := os.MkdirAll(wire.Helpers, 0o755); err != nil {
		return err
	}
	for _, name := range []string{"/pip", "/pip3"} {
		if err := os.WriteFile(wire.Helpers+name, []byte(pipScript), 0o755); err != nil {
			return err
		}
	}
	if err := os.Symlink(serverPath, wire.TextProgram); err != nil {
		return err
	}
	if trust == nil {
		return nil
	}
	if err := os.WriteFile(wire.Wgetrc, []byte("ca_certificate = "+wire.Bundle+"\n"), 0o644); err != nil {
		return err
	}
	return os.WriteFile(wire.Bundle, slices.Concat(systemRoots(), []byte("\n"), trust), 0o644)
}

func writeFiles(files map[string]string) error {
	for name, content := range files {
		if err := os.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func systemRoots() []byte {
	for _, name := range []string{
		"/etc/ssl/certs/ca-certificates.crt",
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
		"/etc/ssl/ca-bundle.pem",
		"/etc/ssl/cert.pem",
	} {
		if roots, err := os.ReadFile(name); err == nil {
			return roots
		}
	}
	return nil
}
