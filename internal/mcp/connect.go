package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// handshakeVersion is the last version of the protocol that begins with
// "initialize". It is tried first, as some servers exit at any other opening.
const handshakeVersion = "2025-11-25"

// connect returns a session that lasts until life ends.
func (c *Client) connect(life context.Context) (*sdk.ClientSession, error) {
	ctx, cancel := context.WithTimeout(life, startTimeout)
	defer cancel()
	session, err := c.open(life, ctx, handshakeVersion)
	if _, refused := errors.AsType[*jsonrpc.Error](err); refused && !errors.As(err, new(failure)) {
		if newest, err := c.open(life, ctx, ""); err == nil {
			return newest, nil
		}
	}
	return session, cause(err, startTimeout)
}

func (c *Client) open(life, ctx context.Context, version string) (*sdk.ClientSession, error) {
	conn := &connection{}
	var err error
	if c.Server.URL != "" {
		conn.Connection, err = c.dial(ctx, &conn.version)
	} else {
		conn.Connection, err = c.start(ctx)
	}
	if err != nil {
		return nil, err
	}
	context.AfterFunc(life, func() { conn.Close() }) // the session's Close would wait for calls
	client := sdk.NewClient(&sdk.Implementation{Name: "chela", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	session, err := client.Connect(ctx, conn, &sdk.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		conn.Close()
	}
	return session, err
}

// A connection drops each tool that the library cannot read, for which it
// would refuse the whole list. It is its own transport.
type connection struct {
	sdk.Connection
	version atomic.Value // the one agreed on, which the library tells only its own connections
	methods sync.Map     // of the requests that await a response, by id
}

func (c *connection) Connect(context.Context) (sdk.Connection, error) { return c, nil }

func (c *connection) Write(ctx context.Context, message jsonrpc.Message) error {
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
		c.methods.Store(request.ID, request.Method)
	}
	return c.Connection.Write(ctx, message)
}

func (c *connection) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := c.Connection.Read(ctx)
	response, ok := message.(*jsonrpc.Response)
	if !ok {
		return message, err
	}
	switch method, _ := c.methods.LoadAndDelete(response.ID); method {
	case "initialize":
		var result struct{ ProtocolVersion string }
		if json.Unmarshal(response.Result, &result) == nil {
			c.version.Store(result.ProtocolVersion)
		}
	case "tools/list":
		response.Result = withoutBadTools(response.Result)
	}
	return response, err
}

func withoutBadTools(result json.RawMessage) json.RawMessage {
	var page map[string]json.RawMessage
	var tools []json.RawMessage
	if json.Unmarshal(result, &page) != nil || json.Unmarshal(page["tools"], &tools) != nil {
		return result
	}
	page["tools"] = []byte(compact(slices.DeleteFunc(tools, func(data json.RawMessage) bool {
		var t sdk.Tool
		return json.Unmarshal(data, &t) != nil || t.Name == "" || len(t.Name) > 2*maxName
	})))
	return []byte(compact(page))
}
