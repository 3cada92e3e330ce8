package egress

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"chela/internal/state/netpolicy"
)

const (
	lookupTimeout = 15 * time.Second
	// vouchedLookupTimeout applies where the upstream proxy may take over, so
	// that a network that drops DNS queries does not stall every connection.
	vouchedLookupTimeout = 2 * time.Second
	dialTimeout          = 30 * time.Second
	// attemptDelay is an address's head start over the next one (RFC 8305).
	attemptDelay = 250 * time.Millisecond
	maxAttempts  = 16
)

// A Dialer opens connections that a policy permits. It resolves a name once
// and dials only the addresses that it checked.
type Dialer struct {
	upstream *Upstream
	lookup   func(ctx context.Context, network, name string) ([]netip.Addr, error)
	dial     func(ctx context.Context, network, address string) (net.Conn, error)
	ownAddrs func() ([]netip.Addr, error)
	roots    *x509.CertPool
}

// NewDialer returns a Dialer. It does no I/O.
func NewDialer(o Options) *Dialer {
	d := &Dialer{upstream: o.Upstream, lookup: o.Lookup, dial: o.Dial, ownAddrs: o.OwnAddrs, roots: o.RootCAs}
	if d.lookup == nil {
		d.lookup = net.DefaultResolver.LookupNetIP
	}
	if d.dial == nil {
		d.dial = new(net.Dialer).DialContext
	}
	if d.ownAddrs == nil {
		d.ownAddrs = interfaceAddrs
	}
	return d
}

// Dial connects to address, HOST:PORT, under the grant's policy. The error is
// a [*Refusal] if the policy forbids it. In the mode ask any approval of the site
// will do, so the caller must have checked what it is going to send.
func (d *Dialer) Dial(ctx context.Context, g Grant, address string) (net.Conn, error) {
	to, err := parseDestination(address, 0)
	if err != nil {
		return nil, err
	}
	r, err := d.plan(ctx, g, to, tunnelScheme(to))
	if err != nil {
		return nil, err
	}
	return d.connect(ctx, r)
}

// Check returns the error that [Dialer.Dial] would give before it connects.
func (d *Dialer) Check(ctx context.Context, g Grant, to netpolicy.Target) error {
	_, err := d.plan(ctx, g, to, tunnelScheme(to))
	return err
}

// tunnelScheme chooses between HTTP_PROXY and HTTPS_PROXY for unknown traffic.
func tunnelScheme(to netpolicy.Target) string {
	if to.Port == 80 {
		return "http"
	}
	return "https"
}

// A route is a permitted way to a target.
type route struct {
	to    netpolicy.Target
	addrs []netip.Addr // dialled directly, unless via is set
	via   *url.URL     // the upstream proxy
	// listed says that the way is direct and the owner listed each address.
	listed bool
}

func (d *Dialer) plan(ctx context.Context, g Grant, to netpolicy.Target, scheme string) (route, error) {
	rules, err := compile(g)
	if err != nil {
		return route{}, refusef("%s: %v", to, err)
	}
	if err := rules.checkTarget(to); err != nil {
		return route{}, err
	}
	if g.NeedsOwner(to, netpolicy.Download) {
		return route{}, unknownSite(g, to)
	}
	via := d.upstream.proxyFor(scheme, to.String())
	unvouched := rules.checkUnresolved(to)
	timeout := lookupTimeout
	if via != nil && unvouched == nil {
		timeout = vouchedLookupTimeout
	}
	addrs, err := d.resolve(ctx, to.Host, timeout)
	switch {
	case err == nil:
		return d.choose(rules, to, addrs, via)
	case via == nil || ctx.Err() != nil:
		return route{}, err
	case unvouched != nil:
		return route{}, unvouched
	}
	return route{to: to, via: via}, nil
}

func (d *Dialer) resolve(ctx context.Context, h netpolicy.Host, timeout time.Duration) ([]netip.Addr, error) {
	if h.Addr.IsValid() {
		return []netip.Addr{h.Addr}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	addrs, err := d.lookup(ctx, "ip", h.Name)
	if err != nil || len(addrs) == 0 {
		// The resolver's own error would tell the sandbox where the name server is.
		return nil, fmt.Errorf("the name %s does not resolve", h)
	}
	return addrs, nil
}

// choose makes a route from those of the target's addresses that the rules permit.
func (d *Dialer) choose(rules rules, to netpolicy.Target, addrs []netip.Addr, via *url.URL) (route, error) {
	ownAddrs, err := d.ownAddrs()
	if err != nil {
		return route{}, refusef("%s: this host's own addresses cannot be read: %v", to, err)
	}
	var listed, others []netip.Addr
	var refusal error
	nearby := false
	for _, addr := range addrs {
		addr = addr.Unmap()
		bare := addr.WithZone("")
		b := classify(bare, ownAddrs)
		switch err := rules.checkAddr(to, bare, b); {
		case err != nil:
			if refusal == nil {
				refusal = err
			}
		case b.kind != public || anyMatches(rules.allow, withAddr(to, bare)):
			listed = append(listed, addr)
			nearby = nearby || b.kind != public
		default:
			others = append(others, addr)
		}
	}
	switch {
	case nearby, via == nil && len(listed) > 0 && len(others) == 0:
		return route{to: to, addrs: listed, listed: true}, nil
	case via == nil && len(others) > 0:
		return route{to: to, addrs: append(listed, others...)}, nil
	case refusal != nil:
		// An upstream proxy picks the address itself, so one bad address is too many.
		return route{}, refusal
	}
	return route{to: to, via: via}, nil
}

func (d *Dialer) connect(ctx context.Context, r route) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if r.via != nil {
		return d.tunnelThrough(ctx, r.via, r.to)
	}
	return d.race(ctx, alternateFamilies(r.addrs), r.to.Port)
}

// race returns the first connection to succeed. Each attempt starts when the
// one before it has failed or has had its head start.
func (d *Dialer) race(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt)
	var winner net.Conn
	var failure error
	for running := 0; running > 0 || len(addrs) > 0; {
		var next <-chan time.Time
		if len(addrs) > 0 {
			address := netip.AddrPortFrom(addrs[0], port).String()
			addrs = addrs[1:]
			next = time.After(attemptDelay)
			running++
			go func() {
				conn, err := d.dial(ctx, "tcp", address)
				attempts <- attempt{conn, err}
			}()
		}
		select {
		case <-next:
		case a := <-attempts:
			running--
			switch {
			case a.err != nil:
				failure = a.err
			case winner == nil:
				winner = a.conn
				addrs = nil
				cancel()
			default:
				a.conn.Close()
			}
		}
	}
	if winner == nil {
		return nil, failure
	}
	return winner, nil
}

// alternateFamilies keeps the resolver's order within IPv4 and IPv6 but takes
// them in turns, so that a dead family costs a single head start.
func alternateFamilies(addrs []netip.Addr) []netip.Addr {
	rest := slices.Clone(addrs)
	var order []netip.Addr
	for want4 := rest[0].Is4(); len(rest) > 0 && len(order) < maxAttempts; want4 = !want4 {
		i := max(0, slices.IndexFunc(rest, func(a netip.Addr) bool { return a.Is4() == want4 }))
		order = append(order, rest[i])
		rest = slices.Delete(rest, i, i+1)
	}
	return order
}
