package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"

	"chela/internal/runner/links"
	"chela/internal/runner/policy"
	"chela/internal/runner/sites"
	"chela/internal/sandbox"
	"chela/internal/sandbox/egress"
	"chela/internal/state/auth"
	"chela/internal/state/netpolicy"
	"chela/internal/state/store"
)

// A Network carries the connections of a home's callers, each under the caller's
// policy as it is at that moment.
type Network struct {
	Auth   *auth.File
	Store  *store.Store
	Policy *policy.Policy
	Proxy  *egress.Proxy
	Dialer *egress.Dialer
	Sites  *sites.Groups
}

// A ProxyFunc serves one connection from a sandbox.
type ProxyFunc = func(context.Context, net.Conn)

// A DialFunc opens a connection from the host.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Grant returns where a caller may connect at this moment, without its secrets.
func (n *Network) Grant(c policy.Caller) (egress.Grant, error) {
	group, err := n.Store.Group(c.Group)
	return n.GrantIn(c, group), err
}

// GrantIn is [Network.Grant] for a group that has been read already. It does not use the store.
func (n *Network) GrantIn(c policy.Caller, group store.Group) egress.Grant {
	grant := egress.Grant{
		Group: c.Group, Policy: n.Policy.Network(c, group), Sites: group.Sites, Hosts: n.Policy.BoundHosts(c.Group),
	}
	if grant.Asks() && n.Sites.IsOpen(c.Group) {
		grant.Policy.Mode = netpolicy.Public
	}
	return grant
}

// Unknown returns a download for each address in a text whose site an owner would have to approve.
func (n *Network) Unknown(grant egress.Grant, text string) (requests []egress.Request) {
	for _, address := range links.Find(text) {
		parsed, err := url.Parse(address)
		if err != nil {
			continue
		}
		r, err := egress.Get(parsed)
		if err != nil || r.Access != netpolicy.Download || !grant.NeedsOwner(r.To, r.Access) {
			continue
		}
		if n.Dialer.CheckApprovable(grant, r.To) == nil {
			requests = append(requests, r)
		}
	}
	return requests
}

// serverGrant returns where an MCP server or an extension may connect. In the mode ask
// that is its own hosts and what the group lists. One with no list has the public network.
func (n *Network) serverGrant(c policy.Caller, hosts []string) (egress.Grant, error) {
	group, err := n.Store.Group(c.Group)
	grant := egress.Grant{Group: c.Group, Policy: n.Policy.Network(c, group), Hosts: hosts}
	grant.HostsSetting = "this program's hosts, in mcp.json or extension.json"
	if grant.Asks() && hosts == nil {
		grant.Policy.Mode = netpolicy.Public
	}
	return grant, err
}

// ServerDialer connects from the host to a server whose address an owner has trusted.
func (n *Network) ServerDialer(c policy.Caller) DialFunc {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		grant, err := n.serverGrant(c, nil)
		if err != nil {
			return nil, err
		}
		return n.Dialer.Dial(ctx, grant, address)
	}
}

// ServerProxy serves a program that works for a caller, and has none of its secrets.
func (n *Network) ServerProxy(c policy.Caller, hosts []string) ProxyFunc {
	return func(ctx context.Context, conn net.Conn) {
		n.Proxy.Serve(ctx, conn, func() (egress.Grant, error) { return n.serverGrant(c, hosts) })
	}
}

var errNoCommand = errors.New("it needs approval, and only a running command can ask for that")

// commandProxy serves a caller's sandbox, with its secrets. own is nil for
// the connections that belong to no command.
func (n *Network) commandProxy(c policy.Caller, own *sites.Gate) ProxyFunc {
	ask := func(ctx context.Context, r egress.Request) error {
		gate := n.Sites.Gate(c.Group, own)
		if gate == nil {
			return errNoCommand
		}
		err := gate.Ask(ctx, r)
		if err != nil && gate != own { // the proxy tells only a connection's own command
			gate.Refused(fmt.Sprintf("chela refused %s: %v", r.Site(), err))
		}
		return err
	}
	return func(ctx context.Context, conn net.Conn) {
		n.Proxy.Serve(ctx, conn, func() (egress.Grant, error) {
			grant, err := n.Grant(c)
			grant.Secrets = n.secrets(c.Group)
			grant.Ask = ask
			if own != nil {
				grant.Refused = own.Refused
			}
			return grant, err
		})
	}
}

func (n *Network) secrets(group string) (secrets []egress.Secret) {
	for name, binding := range n.Policy.Bindings(group) {
		if key := n.Auth.Key(name); key != "" {
			secrets = append(secrets, egress.Secret{
				Placeholder: egress.Placeholder(binding.Variable), Value: key,
				Hosts: binding.Hosts, IsAddress: binding.Origin != "",
			})
		}
	}
	return secrets
}

// equip gives a sandbox the placeholders of its secrets, and the certificate
// with which the proxy reads its requests.
func (n *Network) equip(c policy.Caller, group store.Group, spec *sandbox.Spec) (err error) {
	bound := n.Policy.Bindings(c.Group)
	asks := n.Policy.Network(c, group).Mode == netpolicy.Ask
	if len(bound) == 0 && !asks {
		return nil
	}
	if asks {
		// The audit is a POST, so npm install would ask to send to the registry.
		spec.Env = append(spec.Env, "NPM_CONFIG_AUDIT=false")
	}
	for _, name := range slices.Sorted(maps.Keys(bound)) {
		value := egress.Placeholder(bound[name].Variable)
		if origin := bound[name].Origin; origin != "" {
			value = origin + "/" + value
		}
		spec.Env = append(spec.Env, bound[name].Variable+"="+value)
	}
	spec.Trust, err = n.Proxy.CA()
	return err
}

// maxRefusals bounds what a command's result says of refused connections.
const maxRefusals = 3

// refusals collects why the proxy refused one command's connections. Most
// programs hide the reason that it gave them, and a pipeline even the failure.
type refusals struct {
	mu      sync.Mutex
	reasons []string
}

func (r *refusals) add(reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.reasons) < maxRefusals && !slices.Contains(r.reasons, reason) {
		r.reasons = append(r.reasons, reason)
	}
}

// notes returns a line for each reason that output does not give already.
func (r *refusals) notes(output string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var notes strings.Builder
	for _, reason := range r.reasons {
		if !strings.Contains(output, reason) {
			notes.WriteString(NetworkNote + reason + "]")
		}
	}
	return notes.String()
}
