package egress

import (
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"chela/internal/state/netpolicy"
)

// idleTimeout bounds the wait for a client's next request.
const idleTimeout = 2 * time.Minute

// serveHTTP answers requests until one ends the connection. Inside a tunnel,
// within is the only site that they may be for.
func (v *visit) serveHTTP(client *stream, within *site) {
	for {
		client.readWithin(idleTimeout)
		if client.await() != nil {
			return
		}
		req, ok := readRequest(client)
		if !ok {
			return
		}
		if req.Method == http.MethodConnect && within == nil {
			v.serveConnect(client, req)
			return
		}
		reusable, err := v.forward(client, req, within)
		if err != nil {
			v.fail(client, err)
		}
		if !reusable {
			return
		}
	}
}

// readRequest answers by itself a request that it cannot read.
func readRequest(client *stream) (req *http.Request, ok bool) {
	client.readWithin(handshakeTimeout)
	defer client.clearDeadline()
	lift := client.limitHeader()
	defer lift()
	req, err := http.ReadRequest(client.reader)
	switch {
	case err == nil && req.ProtoMajor == 1:
		return req, true
	case client.limit.N <= 0:
		writeError(client, http.StatusRequestHeaderFieldsTooLarge, "chela's proxy takes headers of at most 64 KiB")
	default:
		writeError(client, http.StatusBadRequest,
			"chela's proxy speaks HTTP/1.1 and SOCKS5, and could not read the request")
	}
	return nil, false
}

func (v *visit) serveConnect(client *stream, req *http.Request) {
	v.dropOrigin()
	t, err := v.openTunnel(req.RequestURI)
	if err != nil {
		v.fail(client, err)
		return
	}
	writeBrief(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	v.serveTunnel(client, t)
}

// forward carries one request and its response. It returns an error only
// while the client can still be told.
func (v *visit) forward(client *stream, req *http.Request, within *site) (reusable bool, err error) {
	out, mask, err := v.prepare(req, within)
	if err != nil {
		return false, err
	}
	if req.ProtoAtLeast(1, 1) && httpguts.HeaderValuesContainsToken(req.Header["Expect"], "100-continue") {
		writeBrief(client, "HTTP/1.1 100 Continue\r\n\r\n")
	}
	finishUpload := v.startUpload(client, req, out)
	defer finishUpload()
	resp, err := v.origin.roundTrip(out)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	if address, ok := uploadPackOf(out, resp); ok {
		v.uploadPack = address
	}

	if resp.StatusCode == http.StatusSwitchingProtocols {
		finishUpload()
		return false, v.serveWebSocket(client, out, resp, mask)
	}
	removeHopHeaders(resp.Header)
	download := copyAll
	if mask != nil {
		if err := decompress(resp); err != nil {
			return false, err
		}
		mask.header(resp.Header)
		download = mask.copy
	}
	req.Close = req.Close || !req.ProtoAtLeast(1, 1)
	if err := writeResponse(client, req, resp, download); err != nil {
		v.peer.cancel() // all that is left is to cut the response short
		return false, nil
	}
	return finishUpload() && !req.Close, nil
}

// prepare checks a request and makes the one to send, without its body. The
// mask is nil unless a secret is bound to the host.
func (v *visit) prepare(req *http.Request, within *site) (*http.Request, *mask, error) {
	if err := v.renewGrant(); err != nil {
		return nil, nil, err
	}
	s, err := siteOf(req, within)
	if err != nil {
		return nil, nil, err
	}
	// The host is spelled as it was checked, so that nobody further on reads it differently.
	address := &url.URL{
		Scheme: s.scheme, Host: urlAuthority(s.to, s.scheme),
		Path: req.URL.Path, RawPath: req.URL.RawPath, RawQuery: req.URL.RawQuery, ForceQuery: req.URL.ForceQuery,
	}
	wanted := describe(req, s.to, address.String())
	if req.Method == http.MethodPost && wanted.Address == v.uploadPack {
		wanted.Access = netpolicy.Download
	}
	secretAddress, err := findAddress(v.grant.Secrets, s, req)
	if err != nil {
		return nil, nil, err
	}
	if secretAddress != nil {
		if err := v.allowDownload(wanted); err != nil {
			return nil, nil, err
		}
		address.Path = secretAddress.Path
		address.RawPath = secretAddress.RawPath
		address.RawQuery = secretAddress.RawQuery
	}
	if err := v.admit(wanted); err != nil {
		return nil, nil, err
	}
	if err := v.reach(s); err != nil {
		return nil, nil, err
	}
	out := (&http.Request{Method: req.Method, URL: address, Header: req.Header.Clone()}).WithContext(v.peer.ctx)
	removeHopHeaders(out.Header)
	out.Header.Del("Expect")
	if out.Header["User-Agent"] == nil {
		out.Header.Set("User-Agent", "") // or net/http adds its own
	}
	if isWebSocket(req.Header) {
		setWebSocket(out.Header)
	}
	mask, err := v.addSecrets(out.Header, secretAddress != nil)
	return out, mask, err
}

func siteOf(req *http.Request, within *site) (site, error) {
	if within != nil {
		// Servers share addresses, so another Host could take the request to another customer.
		named, err := netpolicy.ParseTarget(req.Host, within.to.Port)
		if err != nil || named.Host != within.to.Host || req.Method == http.MethodConnect {
			const format = "a request for %.80q inside a connection to %s; connect to that host instead"
			return site{}, refusef(format, req.Host, within.to)
		}
		return *within, nil
	}
	if req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return site{}, refusef("a request without a full http:// or https:// URL; this port is a proxy")
	}
	to, err := parseDestination(req.URL.Host, schemePort(req.URL.Scheme))
	return site{req.URL.Scheme, to}, err
}

// startUpload feeds the client's body to out and then watches for the client
// to leave. finish stops both and reports whether the whole body was read.
// Going through a pipe keeps the transport's goroutines off the client.
func (v *visit) startUpload(client *stream, req, out *http.Request) (finish func() bool) {
	body, feed := io.Pipe()
	if req.ContentLength != 0 {
		out.Body = body
		out.ContentLength = req.ContentLength
		out.TransferEncoding = req.TransferEncoding
	}
	var failure error
	done := make(chan struct{})
	go func() {
		defer close(done)
		failure = copyAll(feed, req.Body)
		feed.CloseWithError(failure)
		if failure != nil {
			return
		}
		if err := client.await(); err != nil && !os.IsTimeout(err) {
			v.peer.stoppedSending()
		}
	}()
	return func() bool {
		body.Close()
		client.interruptRead()
		<-done
		client.clearDeadline()
		return failure == nil
	}
}

// removeHopHeaders drops what concerns only one connection (RFC 9110, 7.6.1).
func removeHopHeaders(h http.Header) {
	for name := range strings.SplitSeq(strings.Join(h["Connection"], ","), ",") {
		h.Del(strings.TrimSpace(name))
	}
	for _, name := range []string{
		"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade",
	} {
		h.Del(name)
	}
}
