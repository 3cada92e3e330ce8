package workspace

import (
	"slices"
	"strings"

	"chela/internal/sandbox"
	"chela/internal/sandbox/wire"
	"chela/internal/state/netpolicy"
)

// firstOpenPort is the lowest port on which a sandbox may listen.
const firstOpenPort = 1024

// openLoopback makes the entries that name the host's loopback work from a sandbox.
// Programs there take a loopback address for the sandbox's own, and go round the
// proxy. So a listed port is forwarded. Where that cannot be done, the entry's name
// goes to the proxy, and the other names still mean the sandbox.
func openLoopback(allowed []string, spec *sandbox.Spec) {
	ownNames := []string{"localhost", "127.0.0.1", "::1"}
	direct := slices.Clone(ownNames)
	spec.HostPorts = map[int]string{}
	for _, text := range allowed {
		entry, err := netpolicy.ParseEntry(text)
		if err != nil || entry.Wildcard {
			continue
		}
		name := entry.Name
		if entry.Prefix.IsSingleIP() {
			name = entry.Prefix.Addr().String()
		}
		if !slices.Contains(ownNames, name) {
			continue
		}
		isFree := entry.Port >= firstOpenPort && entry.Port != wire.ProxyPort
		if isFree && !entry.Prefix.Addr().Is6() { // the sandbox listens only on IPv4
			spec.HostPorts[int(entry.Port)] = name
		} else {
			direct = slices.DeleteFunc(direct, func(own string) bool { return own == name })
		}
	}
	if len(direct) < len(ownNames) {
		list := strings.Join(direct, ",")
		spec.Env = append(spec.Env, "no_proxy="+list, "NO_PROXY="+list)
	}
}
