package egress

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"chela/internal/state/netpolicy"
)

// minAddressToken is the length from which a piece of a secret address may be its token.
const minAddressToken = 16

var errNoAddress = errors.New("the secret is not an https:// address with its key in the path or the query; " +
	"name the hosts of any other secret with --host")

// A secretAddress is a URL whose path or query is a credential, as that of a calendar's feed is.
type secretAddress struct {
	url  *url.URL
	site site
}

func parseSecretAddress(value string) (secretAddress, error) {
	address, err := url.Parse(value)
	if err != nil || address.User != nil || address.RequestURI() == "/" {
		return secretAddress{}, errNoAddress
	}
	if address.Scheme == "webcal" || address.Scheme == "webcals" {
		address.Scheme = "https"
	}
	to, err := parseDestination(address.Host, schemePort(address.Scheme))
	if err != nil || address.Scheme != "https" && address.Scheme != "http" {
		return secretAddress{}, errNoAddress
	}
	return secretAddress{address, site{address.Scheme, to}}, nil
}

// SplitAddress returns the parts of a secret address that a sandbox may know: its
// origin, such as https://example.com, and its host as a [Secret] names one.
func SplitAddress(value string) (origin, host string, err error) {
	a, err := parseSecretAddress(value)
	if err != nil {
		return "", "", err
	}
	return a.site.scheme + "://" + urlAuthority(a.site.to, a.site.scheme), a.site.to.String(), nil
}

// spellings returns the parts of the address that a server may repeat.
func (a secretAddress) spellings() (forms []string) {
	isSeparator := func(r rune) bool { return strings.ContainsRune("/?&=", r) }
	for _, piece := range strings.FieldsFunc(a.url.RequestURI(), isSeparator) {
		if len(piece) >= minAddressToken {
			forms = append(forms, Spellings(piece)...)
		}
	}
	return append(forms, Spellings(a.url.RequestURI())...)
}

// findAddress returns the secret address that a request stands for, or nil. The
// placeholder must be the whole path, so a client cannot choose where the secret goes.
func findAddress(secrets []Secret, s site, req *http.Request) (*url.URL, error) {
	for _, secret := range boundTo(secrets, s.to) {
		if !secret.IsAddress || req.URL.RequestURI() != "/"+secret.Placeholder {
			continue
		}
		a, err := parseSecretAddress(secret.Value)
		if err != nil || a.site != s {
			return nil, refusef("%s: the secret is no address at %s://%s; the owner can run `chela auth bind` again",
				s.to, s.scheme, s.to.Host)
		}
		return a.url, nil
	}
	return nil, nil
}

// allowDownload lets the present request for a secret address pass without a question.
// The next request gets a new grant, so the site does not become known.
func (v *visit) allowDownload(r Request) error {
	if r.Access != netpolicy.Download {
		return refusef("%s: a secret address is only for downloads", r.To)
	}
	v.grant.Hosts = append([]string{r.To.String()}, v.grant.Hosts...)
	return nil
}
