package egress

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"chela/internal/state/netpolicy"
)

// maxSwaps bounds how far a header can grow by repeating a placeholder.
const maxSwaps = 32

// A Secret is a value that the sandbox can send to some hosts and never see.
type Secret struct {
	Placeholder string // what the sandbox holds instead; see [Placeholder]
	Value       string `json:"-"`
	// Hosts are HOST, *.HOST or HOST:PORT. Binding a host opens no private address.
	Hosts []string
	// IsAddress says that the value is a URL. It is used for a request whose whole
	// path is the placeholder, and is never put in a header.
	IsAddress bool
}

// Placeholder returns what a sandbox finds in the variable. It depends on the
// name alone, so it outlasts restarts and new values. All placeholders have
// one length, so that none is the beginning of another.
func Placeholder(variable string) string {
	sum := sha256.Sum256([]byte(variable))
	return fmt.Sprintf("chela_placeholder_%x", sum[:12])
}

// Validate reports why the secret cannot be used. The proxy ignores such a secret.
func (s Secret) Validate() error {
	_, err := s.hosts()
	return err
}

func (s Secret) hosts() ([]netpolicy.Entry, error) {
	switch {
	case s.Placeholder == "":
		return nil, errors.New("the secret has no placeholder; bind it to a variable")
	case s.Value == "" || s.Value != strings.TrimSpace(s.Value) || !httpguts.ValidHeaderFieldValue(s.Value):
		return nil, errors.New("the secret does not fit in a header; set it to one line without spaces around it")
	}
	entries := make([]netpolicy.Entry, len(s.Hosts))
	for i, text := range s.Hosts {
		entry, err := netpolicy.ParseEntry(text)
		if err != nil || strings.Contains(text, "/") {
			return nil, fmt.Errorf("a secret cannot be bound to %.80q; write HOST, *.HOST or HOST:PORT", text)
		}
		entries[i] = entry
	}
	return entries, nil
}

// spellings returns what must be masked in a response.
func (s Secret) spellings() []string {
	forms := Spellings(s.Value)
	if address, err := parseSecretAddress(s.Value); err == nil && s.IsAddress {
		forms = append(forms, address.spellings()...)
	}
	return forms
}

// String leaves the value out.
func (s Secret) String() string { return "secret for " + strings.Join(s.Hosts, ", ") }

// GoString leaves the value out.
func (s Secret) GoString() string { return s.String() }

// LogValue leaves the value out.
func (s Secret) LogValue() slog.Value { return slog.StringValue(s.String()) }

func boundTo(secrets []Secret, to netpolicy.Target) []Secret {
	var bound []Secret
	for _, s := range secrets {
		if hosts, err := s.hosts(); err == nil && anyMatches(hosts, to) {
			bound = append(bound, s)
		}
	}
	return bound
}

// addSecrets swaps the placeholders in the header of a request to v.origin. It
// returns the mask for the response, or nil if no secret is bound to the host.
// inAddress says that the request's address is a secret.
func (v *visit) addSecrets(h http.Header, inAddress bool) (*mask, error) {
	o := v.origin
	secrets := boundTo(v.grant.Secrets, o.site.to)
	if len(secrets) == 0 {
		return nil, nil
	}
	// The response must be readable to be masked.
	h.Set("Accept-Encoding", "identity")
	h.Del("Sec-WebSocket-Extensions")

	var forms []string
	for _, s := range secrets {
		forms = append(forms, s.spellings()...)
	}
	swapped, basic := swapHeader(h, slices.DeleteFunc(secrets, func(s Secret) bool { return s.IsAddress }))
	swapped = swapped || inAddress
	if swapped && o.site.scheme != "https" && !o.route.listed {
		return nil, refusef("to send a secret to %s without TLS: its address is not in sandbox.network.allow; "+
			"use https://; or %s", o.site.to, howToAllow(v.grant.Group, fmt.Sprint("ADDRESS:", o.site.to.Port)))
	}
	if swapped {
		// An echo could be fetched in slices too short to recognise.
		h.Del("Range")
	}
	if basic != "" {
		forms = append(forms, basic)
	}
	return newMask(forms), nil
}

// swapHeader replaces placeholders in the header's values. If it found one
// inside Basic credentials, basic is their new encoding.
func swapHeader(h http.Header, secrets []Secret) (swapped bool, basic string) {
	left := maxSwaps
	swap := func(text string) string {
		for _, s := range secrets {
			n := min(left, strings.Count(text, s.Placeholder))
			text = strings.Replace(text, s.Placeholder, s.Value, n)
			left -= n
		}
		return text
	}
	scheme, encoded, _ := strings.Cut(h.Get("Authorization"), " ")
	pair, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	if err == nil && strings.EqualFold(scheme, "Basic") {
		if replaced := swap(string(pair)); replaced != string(pair) {
			basic = base64.StdEncoding.EncodeToString([]byte(replaced))
			h.Set("Authorization", "Basic "+basic)
		}
	}
	for _, values := range h {
		for i, value := range values {
			values[i] = swap(value)
		}
	}
	return left < maxSwaps, basic
}
