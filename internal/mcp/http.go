package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/oauth"
)

// A carrier adds the owner's credentials to the requests for one server.
type carrier struct {
	*Client
	url     *url.URL
	version *atomic.Value
}

func (c *Client) dial(ctx context.Context, version *atomic.Value) (sdk.Connection, error) {
	u, err := url.Parse(c.Server.URL)
	if err != nil || u.Host == "" {
		return nil, errors.New("its url is not a web address; mend it in mcp.json")
	}
	// The library puts its endpoint into errors, and a path may hold a key.
	transport := &sdk.StreamableClientTransport{
		Endpoint: c.Server.Where(), DisableStandaloneSSE: true, MaxEventSize: maxMessage,
		HTTPClient: &http.Client{Transport: carrier{c, u, version}},
	}
	return transport.Connect(ctx)
}

func (c carrier) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.authorized(request)
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("cannot reach %s: %w", c.Server.Where(), u.Err)
	}
	if err != nil {
		return nil, failure{err}
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxMessage)
	return response, nil
}

// authorized sends a request again only after a 401, which says that it was not acted on.
func (c carrier) authorized(request *http.Request) (*http.Response, error) {
	login := oauth.Login{Auth: c.Auth, HTTP: c.HTTP, Name: c.Server.Login(), Audience: c.Server.URL}
	rejected := ""
	for {
		token, err := login.Token(request.Context(), rejected)
		if err != nil && !errors.Is(err, oauth.ErrNoLogin) {
			return nil, err
		}
		if rejected != "" && token == "" {
			return nil, c.needsLogin()
		}
		response, err := c.send(request, token)
		if err != nil || response.StatusCode != http.StatusUnauthorized {
			return response, err
		}
		response.Body.Close()
		if token == "" || rejected != "" {
			return nil, c.needsLogin()
		}
		rejected = token
	}
}

func (c carrier) needsLogin() error {
	if len(c.Server.Headers) > 0 {
		return fmt.Errorf("it refused the credentials; check its headers in mcp.json, or run chela auth login %s", c.Server.Name)
	}
	return fmt.Errorf("it needs a login; run chela auth login %s", c.Server.Name)
}

func (c carrier) send(request *http.Request, token string) (response *http.Response, err error) {
	request = request.Clone(request.Context())
	request.URL, request.Host = c.url, ""
	if request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	if version, ok := c.version.Load().(string); ok {
		request.Header.Set("Mcp-Protocol-Version", version)
	}
	for name, value := range c.Server.Headers {
		request.Header.Set(name, value)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{Transport: c.HTTP.Transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Scheme != c.url.Scheme || next.URL.Host != c.url.Host || next.Method != request.Method || len(via) > 3 {
			return fmt.Errorf("it redirects to %s; if that is right, put the new address in mcp.json", next.URL.Host)
		}
		return nil
	}}
	return client.Do(request)
}
