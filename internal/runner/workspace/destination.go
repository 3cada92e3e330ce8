package workspace

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync"

	"chela/internal/runner/policy"
	"chela/internal/sandbox/egress"
	"chela/internal/state/netpolicy"
)

// A Destination is a site that the model wants the host itself to connect to. It needs
// an owner's approval, and like any approval that opens no private address.
type Destination struct {
	network *Network
	caller  policy.Caller
	to      netpolicy.Target
}

// Destination refuses an address that no approval should open: one without TLS,
// with a password, or closed to the caller. It looks no name up.
func (n *Network) Destination(c policy.Caller, address string) (Destination, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" || parsed.User != nil {
		return Destination{}, errors.New("the address must start with https://, and hold no user or password")
	}
	request, err := egress.Get(parsed)
	if err != nil {
		return Destination{}, err
	}
	grant, err := n.Grant(c)
	if err != nil {
		return Destination{}, err
	}
	return Destination{n, c, request.To}, n.Dialer.CheckApprovable(grant, request.To)
}

// approved returns the caller's grant with the destination added.
func (d Destination) approved() (egress.Grant, error) {
	grant, err := d.network.Grant(d.caller)
	grant.Sites = grant.Sites.With(netpolicy.SiteOf(d.to, netpolicy.Connect))
	return grant, err
}

// Check refuses a name that leads to a closed address. A lookup carries the name
// out, so an owner must have approved it first.
func (d Destination) Check(ctx context.Context) error {
	grant, err := d.approved()
	if err != nil {
		return err
	}
	return d.network.Dialer.Check(ctx, grant, d.to)
}

// WithProxy calls use with the URL of a proxy for a program on the host. That holds the
// program to the caller's policy and the approved destination, even after a redirect.
func (d Destination) WithProxy(ctx context.Context, use func(proxy string) error) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	var refused refusals
	grant := func() (egress.Grant, error) {
		grant, err := d.approved()
		grant.Refused = refused.add
		return grant, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer cancel()
	defer listener.Close()
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() { d.network.Proxy.Serve(ctx, conn, grant) })
		}
	})
	if err := use("http://" + listener.Addr().String()); err != nil {
		return fmt.Errorf("%w%s", err, refused.notes(err.Error()))
	}
	return nil
}
