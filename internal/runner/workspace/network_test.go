package workspace

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"chela/internal/runner/policy"
	"chela/internal/runner/sites"
	"chela/internal/sandbox"
	"chela/internal/sandbox/egress"
	"chela/internal/state/statetest"
)

func TestAnApprovedNameOpensNoPrivateAddress(t *testing.T) {
	addresses := map[string]string{"docs.example.com": "203.0.113.7", "intranet.example.com": "10.0.0.7"}
	dialer := egress.NewDialer(egress.Options{
		Lookup: func(_ context.Context, _, name string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(addresses[name])}, nil
		},
		OwnAddrs: func() ([]netip.Addr, error) { return nil, nil },
	})
	s := statetest.Open(t, nil)
	network := &Network{Store: s.Store, Policy: policy.New(s), Dialer: dialer, Sites: &sites.Groups{}}
	check := func(name string) error {
		destination, err := network.Destination(policy.Caller{Group: "main"}, "https://"+name+"/mcp")
		if err != nil {
			t.Fatal(err)
		}
		return destination.Check(t.Context())
	}
	if err := check("docs.example.com"); err != nil {
		t.Error(err)
	}
	if err := check("intranet.example.com"); err == nil || !strings.Contains(err.Error(), "a private address") {
		t.Errorf("got %v", err)
	}
}

func TestAListedLoopbackAddressIsForwardedOrGoesToTheProxy(t *testing.T) {
	for _, c := range []struct {
		entry     string
		forwarded map[int]string
		direct    string // the variable no_proxy, if it changes
	}{
		{entry: "localhost:11434", forwarded: map[int]string{11434: "localhost"}},
		{entry: "127.0.0.1:11434", forwarded: map[int]string{11434: "127.0.0.1"}},
		{entry: "[::1]:11434", direct: "localhost,127.0.0.1"},
		{entry: "localhost:80", direct: "127.0.0.1,::1"},
		{entry: "nas.local:8123"},
	} {
		var spec sandbox.Spec
		openLoopback([]string{c.entry}, &spec)
		var env []string
		if c.direct != "" {
			env = []string{"no_proxy=" + c.direct, "NO_PROXY=" + c.direct}
		}
		if !maps.Equal(spec.HostPorts, c.forwarded) || !slices.Equal(spec.Env, env) {
			t.Errorf("%s: got the ports %v and %q", c.entry, spec.HostPorts, spec.Env)
		}
	}
}
