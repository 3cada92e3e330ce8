// Package fetch makes the HTTP requests of the skills' programs, inside a sandbox.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

const (
	maxBody      = 64 << 20
	maxRedirects = 5
	// timeout leaves room for an owner to approve the site.
	timeout = 90 * time.Second
)

// A Request is sent again as it is after a redirect. That is safe for credentials,
// because they are placeholders, which the proxy swaps only for their own hosts.
type Request struct {
	Method, Address string
	Header          http.Header
	Body            string
}

// A Response has been read whole.
type Response struct {
	Address *url.URL // after redirects
	Code    int
	Status  string // such as "404 Not Found"
	Header  http.Header
	Body    []byte
}

// OK reports whether the server did what was asked.
func (r Response) OK() bool { return r.Code/100 == 2 }

// Do sends a request and follows its redirects. net/http would turn
// a redirected PROPFIND or POST into a GET.
func Do(ctx context.Context, r Request) (Response, error) {
	for range maxRedirects {
		response, err := send(ctx, r)
		location := response.Header.Get("Location")
		if err != nil || response.Code/100 != 3 || location == "" {
			return response, err
		}
		next, err := response.Address.Parse(location)
		if err != nil {
			return response, fmt.Errorf("%s redirects to an invalid address", response.Address.Host)
		}
		if response.Code == http.StatusSeeOther {
			r = Request{Method: http.MethodGet, Header: r.Header}
		}
		if next.Host != response.Address.Host {
			// Some servers refuse a signed link that comes with credentials too.
			r.Header = withoutToken(r.Header)
		}
		r.Address = next.String()
	}
	return Response{}, errors.New("the server redirects too often")
}

// withoutToken keeps Basic credentials, which a CalDAV account needs on each of its servers.
func withoutToken(header http.Header) http.Header {
	header = header.Clone()
	if strings.HasPrefix(header.Get("Authorization"), "Bearer ") {
		header.Del("Authorization")
	}
	return header
}

func send(ctx context.Context, r Request) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.Method, r.Address, strings.NewReader(r.Body))
	if err != nil {
		return Response{}, err
	}
	req.Header.Set("User-Agent", "chela")
	maps.Copy(req.Header, r.Header)
	transport := http.Transport{Proxy: proxy, DisableKeepAlives: true}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return Response{}, fmt.Errorf("cannot reach %s: %w", req.URL.Host, err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxBody))
	if err != nil {
		return Response{}, fmt.Errorf("cannot read the answer of %s: %w", req.URL.Host, err)
	}
	return Response{req.URL, resp.StatusCode, resp.Status, resp.Header, body}, nil
}

// proxy is used for loopback addresses too, so that they mean the owner's machine and not the sandbox.
func proxy(*http.Request) (*url.URL, error) {
	if address := os.Getenv("http_proxy"); address != "" {
		return url.Parse(address)
	}
	return nil, nil
}
