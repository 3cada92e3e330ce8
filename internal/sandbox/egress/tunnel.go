package egress

import (
	"crypto/tls"
	"fmt"
	"os"
	"time"

	"chela/internal/state/netpolicy"
)

// greetingTimeout is how long a client may be silent before it is taken to wait
// for the server's greeting, as a mail program does.
const greetingTimeout = 2 * time.Second

// A tunnel leads to the server that a CONNECT or SOCKS client asked for.
type tunnel struct {
	route  route
	server *stream // nil until the proxy has seen what the client wants to send
}

func (v *visit) openTunnel(address string) (tunnel, error) {
	if err := v.renewGrant(); err != nil {
		return tunnel{}, err
	}
	to, err := parseDestination(address, 0)
	if err != nil {
		return tunnel{}, err
	}
	if !v.grant.NeedsOwner(to, netpolicy.Connect) {
		return v.connectTunnel(to)
	}
	if err := v.proxy.dialer.CheckApprovable(v.grant, to); err != nil {
		return tunnel{}, err
	}
	if v.grant.Ask == nil && !v.grant.Knows(to, netpolicy.Download) {
		return tunnel{}, unknownSite(v.grant, to)
	}
	return tunnel{route: route{to: to}}, nil
}

func (v *visit) connectTunnel(to netpolicy.Target) (tunnel, error) {
	r, err := v.proxy.dialer.plan(v.peer.ctx, v.grant, to, tunnelScheme(to))
	if err != nil {
		return tunnel{}, err
	}
	server, err := v.proxy.dialer.connect(v.peer.ctx, r)
	if err != nil {
		return tunnel{}, err
	}
	return tunnel{route: r, server: newStream(server)}, nil
}

// serveTunnel serves a client that has been told that its tunnel is open.
func (v *visit) serveTunnel(client *stream, t tunnel) {
	var err error
	if t.server == nil {
		err = v.serveUnconnected(client, t.route.to)
	} else {
		err = v.serveConnected(client, t)
	}
	if err != nil {
		v.report(err)
	}
}

// serveConnected passes bytes through untouched, unless a secret is bound to the
// host. In the mode ask it also checks which site the client names, where that can be seen.
func (v *visit) serveConnected(client *stream, t tunnel) error {
	client.clearDeadline()
	to := t.route.to
	hasSecret := len(boundTo(v.grant.Secrets, to)) > 0
	checksName := v.grant.Asks() && !t.route.listed
	scheme := ""
	if hasSecret || checksName {
		awaitEither(client, t.server)
		scheme = schemeOf(client)
	}
	if checksName && scheme == "" && to.Port == 80 {
		scheme = "http" // or a request that comes in pieces would go unchecked
	}
	if scheme == "http" || scheme == "https" && hasSecret {
		within := site{scheme, to}
		v.setOrigin(within, t.route, t.server)
		return v.serveRequests(client, within)
	}
	if scheme == "https" {
		if _, err := checkHello(client, to); err != nil {
			t.server.Close()
			return err
		}
	}
	v.peer.relay(client, t.server, copyAll)
	return nil
}

// serveUnconnected serves a tunnel to a site that is unknown, or approved only for
// some requests. Nothing is looked up or dialled before a request is admitted.
func (v *visit) serveUnconnected(client *stream, to netpolicy.Target) error {
	scheme, err := awaitScheme(client, to)
	if err != nil {
		return err
	}
	if scheme != "" {
		return v.serveRequests(client, site{scheme, to})
	}
	if err := v.admit(Request{To: to, Access: netpolicy.Connect, Address: to.String(), Size: -1}); err != nil {
		return err
	}
	t, err := v.connectTunnel(to)
	if err != nil {
		return err
	}
	return v.serveConnected(client, t)
}

// awaitScheme is [schemeOf] for a client that has no server to speak first.
func awaitScheme(client *stream, to netpolicy.Target) (string, error) {
	defer client.clearDeadline()
	isWebPort := to.Port == 80 || to.Port == 443
	if isWebPort {
		client.readWithin(handshakeTimeout)
	} else {
		client.readWithin(greetingTimeout)
	}
	if err := client.await(); err != nil && (isWebPort || !os.IsTimeout(err)) {
		return "", err
	}
	scheme := schemeOf(client)
	if scheme != "https" {
		return scheme, nil
	}
	hello, err := checkHello(client, to)
	if err != nil || !offersHTTP(hello, to) {
		return "", err
	}
	return scheme, nil
}

// serveRequests reads the requests inside a tunnel, and ends TLS to do so.
func (v *visit) serveRequests(client *stream, within site) error {
	if within.scheme == "http" {
		v.serveHTTP(client, &within)
		return nil
	}
	inner, err := v.endTLS(client, within.to.Host)
	if err != nil {
		return err
	}
	v.serveHTTP(inner, &within)
	_ = inner.CloseWrite() // the client may have left
	return nil
}

// endTLS answers the client's handshake as the host that the tunnel is for.
func (v *visit) endTLS(client *stream, h netpolicy.Host) (*stream, error) {
	a, err := v.proxy.authority()
	if err != nil {
		return nil, err
	}
	certificate, err := a.issue(h)
	if err != nil {
		return nil, err
	}
	conn := tls.Server(client, &tls.Config{
		Certificates:           []tls.Certificate{certificate},
		NextProtos:             []string{"http/1.1"},
		SessionTicketsDisabled: true,
	})
	timeout := time.AfterFunc(handshakeTimeout, v.peer.cancel)
	defer timeout.Stop()
	if err := conn.Handshake(); err != nil {
		return nil, fmt.Errorf("%w: %w", v.handshakeRefusal(h), err)
	}
	return newStream(conn), nil
}

func (v *visit) handshakeRefusal(h netpolicy.Host) error {
	const need = "the client must speak HTTP/1.1 and trust the sandbox's CA certificates"
	if v.origin != nil { // only a tunnel to a bound host is connected before its handshake
		return refusef("%s: a secret is bound to it, so %s", h, need)
	}
	return refusef("%s: %s; or %s", h, need, howToAllow(v.grant.Group, h))
}
