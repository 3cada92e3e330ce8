package mcp

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"chela/internal/oauth"
)

// An endpoint is the transport to a server that speaks streamable HTTP.
type endpoint struct {
	*Client
	url       *url.URL
	sessionID string // set by the opening, before the session is shared
}

func (c *Client) dial() (transport, error) {
	u, err := url.Parse(c.Server.URL)
	if err != nil || u.Host == "" {
		return nil, errors.New("its url is not a web address; mend it in mcp.json")
	}
	return &endpoint{Client: c, url: u}, nil
}

func (e *endpoint) exchange(ctx context.Context, version string, m message) (message, error) {
	header := e.header(version)
	header.Set("Content-Type", "application/json")
	if version == statelessVersion && m.Method != "" {
		header.Set("Mcp-Method", m.Method)
		if m.Params.Name != "" {
			header.Set("Mcp-Name", m.Params.Name)
		}
		mirror(header, gjson.ParseBytes(m.Params.schema), gjson.ParseBytes(m.Params.Arguments))
	}
	response, err := e.authorized(ctx, http.MethodPost, header, m.encode())
	if err != nil {
		return message{}, err
	}
	defer response.Body.Close()
	if m.Method == "initialize" {
		e.sessionID = response.Header.Get("Mcp-Session-Id")
	}
	succeeded := response.StatusCode/100 == 2
	switch {
	case succeeded && !m.isRequest():
		return message{}, nil
	case succeeded && isStream(response):
		return e.await(ctx, version, string(m.ID), response.Body)
	}
	data, err := io.ReadAll(response.Body)
	for answer := range messages(data) {
		if m.isRequest() && answer.Method == "" && (succeeded || answer.Error != nil) {
			return answer, nil
		}
	}
	if err != nil {
		return message{}, lost(err)
	}
	return message{}, fmt.Errorf("it answered %s, and no message of MCP; if that lasts, check its url", response.Status)
}

func (e *endpoint) header(version string) http.Header {
	header := http.Header{"Accept": {"application/json, text/event-stream"}}
	if version != "" {
		header.Set("Mcp-Protocol-Version", version)
	}
	if e.sessionID != "" {
		header.Set("Mcp-Session-Id", e.sessionID)
	}
	return header
}

// mirror repeats in headers the arguments that a schema marks for that.
func mirror(header http.Header, schema, arguments gjson.Result) {
	values := arguments.Map()
	for name, property := range schema.Get("properties").Map() {
		value, key := values[name], property.Get("x-mcp-header").Str
		if value.IsObject() {
			mirror(header, property, value)
		} else if httpguts.ValidHeaderFieldName(key) && value.Type != gjson.Null {
			header.Set("Mcp-Param-"+key, headerValue(value.String()))
		}
	}
}

func headerValue(text string) string {
	const prefix = "=?base64?"
	if text != strings.TrimSpace(text) || strings.HasPrefix(text, prefix) || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
	}
	return text
}

func (e *endpoint) ended() <-chan struct{} { return nil }

func (e *endpoint) close(version string) {
	if e.sessionID == "" {
		return
	}
	ctx, cancel := within(context.Background(), farewell)
	defer cancel()
	if response, err := e.authorized(ctx, http.MethodDelete, e.header(version), nil); err == nil {
		response.Body.Close()
	}
}

// authorized adds the owner's credentials to a request. It sends it again only
// after a 401, which says that it was not acted on.
func (e *endpoint) authorized(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	login := oauth.Login{Auth: e.Auth, HTTP: e.HTTP, Name: e.Server.Login(), Audience: e.Server.URL}
	for name, value := range e.Server.Headers {
		header.Set(name, value)
	}
	rejected := ""
	for {
		token, err := login.Token(ctx, rejected)
		switch {
		case err != nil && !errors.Is(err, oauth.ErrNoLogin):
			return nil, err
		case token != "":
			header.Set("Authorization", "Bearer "+token)
		case rejected != "":
			return nil, e.needsLogin()
		}
		response, err := e.send(ctx, method, header, body)
		if err != nil || response.StatusCode != http.StatusUnauthorized {
			return response, err
		}
		response.Body.Close()
		if token == "" || rejected != "" {
			return nil, e.needsLogin()
		}
		rejected = token
	}
}

func (e *endpoint) needsLogin() error {
	if len(e.Server.Headers) > 0 {
		return fmt.Errorf("it refused the credentials; check its headers in mcp.json, or run chela auth login %s", e.Server.Name)
	}
	return fmt.Errorf("it needs a login; run chela auth login %s", e.Server.Name)
}

func (e *endpoint) send(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, e.Server.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, header)
	client := http.Client{Transport: e.HTTP.Transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Scheme != e.url.Scheme || next.URL.Host != e.url.Host || next.Method != method || len(via) > 3 {
			return fmt.Errorf("it redirects to %s; if that is right, put the new address in mcp.json", next.URL.Host)
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", e.Server.Where(), errors.Unwrap(err)) // without the path, which may hold a key
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxMessage)
	return response, nil
}
