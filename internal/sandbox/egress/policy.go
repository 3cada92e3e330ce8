package egress

import (
	"fmt"
	"net/netip"
	"slices"

	"chela/internal/state/netpolicy"
)

// rules are a group's parsed policy.
type rules struct {
	group       string
	mode        netpolicy.Mode
	allow, deny []netpolicy.Entry
	sites       netpolicy.Sites
}

func compile(g Grant) (rules, error) {
	p := g.Policy
	if err := p.Mode.Check(); err != nil {
		return rules{}, fmt.Errorf("sandbox.network.mode: %w", err)
	}
	allow, err := netpolicy.ParseEntries(p.Allow)
	if err != nil {
		return rules{}, fmt.Errorf("sandbox.network.allow: %w", err)
	}
	deny, err := netpolicy.ParseEntries(p.Deny)
	if err != nil {
		return rules{}, fmt.Errorf("sandbox.network.deny: %w", err)
	}
	return rules{group: g.Group, mode: p.Mode, allow: allow, deny: deny, sites: g.Sites}, nil
}

func anyMatches(entries []netpolicy.Entry, t netpolicy.Target) bool {
	return slices.ContainsFunc(entries, func(e netpolicy.Entry) bool { return e.Matches(t) })
}

// checkTarget judges what can be judged without a lookup. It comes first
// because a lookup carries the name to a server of the client's choosing.
func (r rules) checkTarget(t netpolicy.Target) error {
	switch {
	case r.mode == netpolicy.None:
		return refusef("%s: sandbox.network.mode is none; the owner can run `chela group network %s ask`", t, r.group)
	case anyMatches(r.deny, t):
		return refusef("%s: it is in sandbox.network.deny, which only the owner can change", t)
	case r.mode == netpolicy.Listed && !anyMatches(r.allow, t):
		if t.Addr.IsValid() || t.IsLocalName() {
			return r.unlisted(t, "sandbox.network.mode is listed", t)
		}
		return r.unlisted(t, "sandbox.network.mode is listed", t.Host)
	}
	return nil
}

// checkAddr judges one address of t, which lies in block b.
func (r rules) checkAddr(t netpolicy.Target, addr netip.Addr, b block) error {
	at := withAddr(t, addr)
	inner, _ := embeddedIPv4(addr)
	if anyMatches(r.deny, at) || anyMatches(r.deny, withAddr(t, inner)) {
		return refusef("%s: its address is in sandbox.network.deny, which only the owner can change", t)
	}
	opensAddr := func(e netpolicy.Entry) bool { return opens(e, t, addr, b) }
	if b.kind == public || slices.ContainsFunc(r.allow, opensAddr) {
		return nil
	}
	if nameCanOpen(t.Host, b.kind) {
		at = t
	}
	return r.unlisted(t, "it leads to "+string(b.kind), at)
}

// checkUnresolved judges a name that only the upstream proxy can resolve.
// Nobody here can see where it leads, so the owner has to vouch for it.
func (r rules) checkUnresolved(t netpolicy.Target) error {
	vouches := func(e netpolicy.Entry) bool { return e.Matches(t) && (!e.Wildcard || !t.IsLocalName()) }
	if slices.ContainsFunc(r.allow, vouches) || r.sites.Allow(t, netpolicy.Download) && !t.IsLocalName() {
		return nil
	}
	return r.unlisted(t, "the name does not resolve here, so it cannot be checked for the upstream proxy", t.Host)
}

func (r rules) unlisted(t netpolicy.Target, reason string, missing fmt.Stringer) error {
	return refusef("%s: %s and sandbox.network.allow does not open it; %s", t, reason, howToAllow(r.group, missing))
}

// A Refusal is a decision not to carry something, as opposed to a failure of
// the network. Its text is one line with the cause and the next step.
type Refusal struct{ text string }

func (r *Refusal) Error() string { return r.text }

func refusef(format string, args ...any) error {
	return &Refusal{"chela refused " + fmt.Sprintf(format, args...)}
}

// opens reports whether the entry lets a connection to t end at addr, which
// lies in the closed block b.
func opens(e netpolicy.Entry, t netpolicy.Target, addr netip.Addr, b block) bool {
	if e.Prefix.IsValid() {
		// A range wider than the block, such as 0.0.0.0/0, was not written with it in mind.
		return e.Matches(withAddr(t, addr)) && e.Prefix.Bits() >= b.prefix.Bits()
	}
	if e.Wildcard || !e.Matches(t) {
		return false
	}
	// Whoever runs a name's DNS chooses its address, so the entry must show
	// that the owner meant a machine nearby.
	return nameCanOpen(t.Host, b.kind) && (e.Port != 0 || t.IsLocalName())
}

// nameCanOpen reports whether listing h can ever open an address of the kind.
func nameCanOpen(h netpolicy.Host, k kind) bool {
	return k == private || k == own || k == loopback && h.Within("localhost")
}

// howToAllow names the ways in which an owner can add an entry to a group's list, that from a chat first.
func howToAllow(group string, entry any) string {
	return fmt.Sprintf("in main, register_group can ask the owner to allow it, "+
		"or they can run `chela group allow %s %v`", group, entry)
}
