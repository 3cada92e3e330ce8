package mcp

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tmaxmax/go-sse"

	"chela/internal/auth"
	"chela/internal/home"
)

// official returns a client of the protocol's own library, whose one tool is work.
func official(t *testing.T, options sdk.StreamableHTTPOptions, work sdk.ToolHandler) *Client {
	server := sdk.NewServer(&sdk.Implementation{Name: "a", Version: "1"}, nil)
	server.AddTool(&sdk.Tool{Name: "work", InputSchema: map[string]any{"type": "object", "properties": map[string]any{
		"city":  map[string]any{"type": "string", "x-mcp-header": "City"},
		"gone":  map[string]any{"type": "string", "x-mcp-header": "Gone"},
		"inner": map[string]any{"type": "object", "properties": map[string]any{"n": map[string]any{"type": "integer", "x-mcp-header": "N"}}},
	}}}, work)
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &options)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if options.Stateless && r.Header.Get("Mcp-Protocol-Version") != statelessVersion {
			http.Error(w, `{"jsonrpc": "2.0", "id": null, "error": {"code": -32022, "message": "too old"}}`, http.StatusBadRequest)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(site.Close)
	pool := &Pool{}
	t.Cleanup(pool.Close)
	c, err := pool.Client(Target{Server: Server{Name: "a", URL: site.URL}, Auth: auth.Open(home.Home(t.TempDir())), HTTP: site.Client()})
	must(t, err)
	return c
}

func saying(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}

func TestEachFormOfHTTP(t *testing.T) {
	const arguments = `{"city":"Łódź","inner":{"n":3},"id":12345678901234567891}`
	for _, options := range []sdk.StreamableHTTPOptions{{}, {JSONResponse: true}, {Stateless: true}, {Stateless: true, JSONResponse: true}} {
		c := official(t, options, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{StructuredContent: r.Params.Arguments}, nil
		})
		content, err := c.Call(t.Context(), "work", []byte(arguments))
		must(t, err)
		want(t, content.Text(), "Łódź", "12345678901234567891")
	}
}

func TestAServerAsksAndHangsUpDuringACall(t *testing.T) {
	c := official(t, sdk.StreamableHTTPOptions{EventStore: sdk.NewMemoryEventStore(nil)}, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		r.Extra.CloseSSEStream(sdk.CloseSSEStreamArgs{RetryAfter: time.Millisecond})
		return saying(fmt.Sprint("ping: ", r.Session.Ping(ctx, nil))), nil
	})
	content, err := c.Call(t.Context(), "work", nil)
	must(t, err)
	want(t, content.Text(), "ping: <nil>")
}

func TestAServerPutsACallOff(t *testing.T) {
	c := official(t, sdk.StreamableHTTPOptions{Stateless: true}, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if r.Params.RequestState == "" {
			return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{}, RequestState: "halfway"}, nil
		}
		return saying("from " + r.Params.RequestState), nil
	})
	content, err := c.Call(t.Context(), "work", nil)
	must(t, err)
	want(t, content.Text(), "from halfway")
}

func TestAStoppedCallStopsAtTheServer(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	c := official(t, sdk.StreamableHTTPOptions{}, func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		stop()
		<-ctx.Done()
		close(stopped)
		return nil, ctx.Err()
	})
	_, err := c.Call(ctx, "work", nil)
	want(t, err, "may or may not")
	<-stopped
}

// FuzzEvents compares with a library, which cannot be used since it keeps a stream's retry time to itself.
func FuzzEvents(f *testing.F) {
	f.Add("id: 1\r\nretry: 5\r\n\r\n: comment\ndata: {\ndata:}\n\nid: 2\ndata: cut")
	f.Fuzz(func(t *testing.T, stream string) {
		if strings.ContainsAny(strings.ReplaceAll(stream, "\r\n", ""), "\r\x00\ufeff") {
			return // no server of MCP writes these
		}
		var got, want []string
		for event := range sse.Read(strings.NewReader(stream), nil) {
			if event.Data != "" {
				want = append(want, event.LastEventID+" "+event.Data+"\n")
			}
		}
		for s, lines := (events{}), bufio.NewReader(strings.NewReader(stream)); ; {
			data, err := s.next(lines)
			if err != nil {
				break
			} else if len(data) > 1 {
				got = append(got, s.lastID+" "+string(data))
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
