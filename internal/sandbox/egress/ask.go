package egress

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"chela/internal/state/netpolicy"
)

// maxDownloadHead bounds the address and the header of a download. A signed link
// with a token fits. A request with more in it counts as sending.
const maxDownloadHead = 4 << 10

// A Request is something that a client wants of a site, as an owner is shown it.
type Request struct {
	To      netpolicy.Target
	Access  netpolicy.Access
	Method  string // empty for a connection that is not HTTP
	Address string
	Size    int64 // the bytes that it would send, or -1 if that is not known
}

// Site returns what an owner must approve to allow the request.
func (r Request) Site() netpolicy.Site { return netpolicy.SiteOf(r.To, r.Access) }

// Command returns what an owner can run to allow the request.
func (r Request) Command(group string) string {
	if r.Access == netpolicy.Download {
		return "chela group download " + group + " " + r.Site().Host
	}
	return "chela group allow " + group + " " + r.Site().Host
}

// Get describes a plain GET of an http or https address.
func Get(address *url.URL) (Request, error) {
	to, err := parseDestination(address.Host, schemePort(address.Scheme))
	if err != nil {
		return Request{}, err
	}
	return describe(&http.Request{Method: http.MethodGet, URL: address}, to, address.String()), nil
}

func describe(req *http.Request, to netpolicy.Target, address string) Request {
	head := len(address)
	for name, values := range req.Header {
		for _, value := range values {
			head += len(name) + len(value)
		}
	}
	r := Request{To: to, Access: netpolicy.Send, Method: req.Method, Address: address, Size: -1}
	if req.ContentLength >= 0 {
		r.Size = int64(head) + req.ContentLength
	}
	if onlyReads(req) && head <= maxDownloadHead {
		r.Access = netpolicy.Download
	}
	return r
}

// onlyReads reports whether a request is a GET or a HEAD, and no server will take it for more.
func onlyReads(req *http.Request) bool {
	if req.Method != http.MethodGet && req.Method != http.MethodHead {
		return false
	}
	for name := range req.Header {
		if strings.Contains(strings.ToLower(name), "method") { // X-HTTP-Method-Override and its like
			return false
		}
	}
	return req.ContentLength == 0 && !isWebSocket(req.Header) && !req.URL.Query().Has("_method")
}

// uploadPackOf returns the address to which git posts its fetch, if resp lists a
// repository's refs. That post counts as a download only after such a list,
// because another kind of server might store its body.
func uploadPackOf(req *http.Request, resp *http.Response) (address string, ok bool) {
	repository, ok := strings.CutSuffix(req.URL.String(), "/info/refs?service=git-upload-pack")
	isList := resp.Header.Get("Content-Type") == "application/x-git-upload-pack-advertisement"
	if !ok || !isList || resp.StatusCode != http.StatusOK || strings.Contains(repository, "?") {
		return "", false
	}
	return repository + "/git-upload-pack", true
}

// Asks reports whether the grant's mode is ask.
func (g Grant) Asks() bool { return cmp.Or(g.Policy.Mode, netpolicy.Ask) == netpolicy.Ask }

// Knows reports whether a target is listed, among the grant's hosts, or approved for the access.
func (g Grant) Knows(to netpolicy.Target, access netpolicy.Access) bool {
	matches := func(text string) bool {
		entry, err := netpolicy.ParseEntry(text)
		return err == nil && entry.Matches(to)
	}
	return slices.ContainsFunc(g.Policy.Allow, matches) || slices.ContainsFunc(g.Hosts, matches) ||
		g.Sites.Allow(to, access)
}

// NeedsOwner reports whether an owner must approve the access first.
func (g Grant) NeedsOwner(to netpolicy.Target, access netpolicy.Access) bool {
	return g.Asks() && !g.Knows(to, access)
}

// CheckApprovable refuses a target that no approval could open, so that nobody is
// asked in vain. It looks no name up.
func (d *Dialer) CheckApprovable(g Grant, to netpolicy.Target) error {
	rules, err := compile(g)
	if err != nil {
		return refusef("%s: %v", to, err)
	}
	if err := rules.checkTarget(to); err != nil {
		return err
	}
	if to.IsLocalName() {
		return rules.unlisted(to, "it is a local name", to)
	}
	if to.Addr.IsValid() {
		_, err = d.choose(rules, to, []netip.Addr{to.Addr}, nil)
	}
	return err
}

// Ask has an owner asked about a request that the grant does not allow. It looks
// no name up. If it returns nil, a new grant allows the request.
func (d *Dialer) Ask(ctx context.Context, g Grant, r Request) error {
	if err := d.CheckApprovable(g, r.To); err != nil {
		return err
	}
	if g.Ask == nil {
		return unknownSite(g, r.To)
	}
	if err := g.Ask(ctx, r); err != nil {
		return refusef("%s: %v", r.Site(), err)
	}
	return nil
}

func unknownSite(g Grant, to netpolicy.Target) error {
	if g.HostsSetting != "" {
		return refusef("%s: the owner can add it to %s", to, g.HostsSetting)
	}
	return refusef("%s: it is not among the allowed hosts; %s", to, howToAllow(g.Group, to.Host))
}

// admit returns nil if the visit's grant allows a request, at once or after an owner's answer.
func (v *visit) admit(r Request) error {
	if !v.grant.NeedsOwner(r.To, r.Access) {
		return nil
	}
	if err := v.proxy.dialer.Ask(v.peer.ctx, v.grant, r); err != nil {
		return err
	}
	if err := v.renewGrant(); err != nil {
		return err
	}
	if v.grant.NeedsOwner(r.To, r.Access) { // the approval was taken back at once
		return unknownSite(v.grant, r.To)
	}
	return nil
}
