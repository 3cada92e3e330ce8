package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"

	"chela/internal/sandbox/wire"
)

// A plan is a [Spec] that was checked against the disk, in the server's terms.
type plan struct {
	setup   wire.Setup // all but the backend's part
	binds   []wire.Bind
	native  []wire.Bind            // further ones, for the built-in backend
	aliases map[string]string      // for it too: a path of the host -> its target
	sources map[string]os.FileInfo // the folders to mount
	proxy   func(context.Context, net.Conn)
}

func (s Spec) plan(options Options) (plan, error) {
	if err := s.check(); err != nil {
		return plan{}, err
	}
	p := plan{
		sources: make(map[string]os.FileInfo),
		aliases: make(map[string]string),
		proxy:   s.Proxy,
		setup: wire.Setup{
			Dir:         cmp.Or(s.Dir, "/"),
			Env:         s.environment(),
			Trust:       s.Trust,
			Files:       s.gitFiles(),
			Proxy:       s.Proxy != nil,
			HostPorts:   s.HostPorts,
			DiskReserve: options.DiskReserve,
		},
	}
	if p.setup.Files != nil {
		p.setup.Env = append(p.setup.Env, "GIT_CONFIG_SYSTEM="+gitConfig)
	}
	for i, m := range s.Mounts {
		source, err := os.Lstat(m.Source)
		if err != nil {
			return plan{}, err
		}
		p.sources[m.Source] = source
		if m.Writable {
			p.setup.Writable = append(p.setup.Writable, m.Target)
		}
		for _, name := range slices.Concat(m.Hide, m.covered, m.unchangeable(), m.replaced()) {
			p.setup.Hidden = append(p.setup.Hidden, m.Target+"/"+name)
		}
		for _, alias := range m.Aliases {
			p.aliases[alias] = m.Target
		}
		replacements, err := m.replacements(options.Dir)
		if err != nil {
			return plan{}, err
		}
		binds := append(m.binds(fmt.Sprint("/var/pins/", i)), replacements...)
		if m.NativeOnly {
			p.native = append(p.native, binds...)
		} else {
			p.binds = append(p.binds, binds...)
		}
	}
	return p, nil
}
