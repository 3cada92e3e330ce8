// Package web is the entry point for browsers and programs: the page, the HTTP
// API and webhooks, on one listener.
//
// Whatever comes in here is a remote caller. A login is an owner for commands
// and approvals; a token or a webhook's secret is not. Start at routes.
package web

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"chela/internal/channel"
	"chela/internal/state/store"
)

// Receive implements [channel.Board]. It listens wherever web.listen says, until ctx ends.
func (b *board) Receive(ctx context.Context, _ string, _ channel.Inbox) error {
	var address string
	stop := func() {}
	defer func() { stop() }()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-b.woken:
		}
		wanted := b.state.Config.Current().Web.Listen
		if wanted != "" {
			b.endRevoked()
		}
		if wanted != address {
			stop()
			address, stop = b.listen(wanted)
		}
	}
}

// listen serves on an address. It returns "" if it does not.
func (b *board) listen(address string) (listening string, stop func()) {
	if address == "" {
		return "", func() {}
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		b.state.Log.Error("cannot offer the web page; choose another address with chela web --listen", "error", err)
		return "", func() {}
	}
	b.state.Log.Info("the web page is on", "address", listener.Addr())
	return address, serve(listener, routes(b, address), b.state.Log)
}

// endRevoked ends the work that revoked tokens began, which no /stop reaches.
func (b *board) endRevoked() {
	access := OpenAccess(b.state.Home)
	err := b.assistant.Stopper.StopWhere(func(l store.Lane) bool {
		if l.Chat.Channel() != Name || l.Thread == "" {
			return false
		}
		live, err := access.List() // only now, or a token that is newer than the list would pass for revoked
		return err == nil && !slices.ContainsFunc(live, func(c Credential) bool { return c.thread() == l.Thread })
	})
	if err != nil {
		b.state.Log.Error("cannot end the work of revoked tokens", "error", err)
	}
}

// serve answers requests in the background until stop is called.
func serve(listener net.Listener, h http.Handler, log *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	httpServer := &http.Server{
		Handler: h, BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := httpServer.Serve(listener); ctx.Err() == nil {
			log.Error("the web page has stopped", "error", err)
		}
	})
	return func() {
		cancel()
		grace, endGrace := context.WithTimeout(context.Background(), time.Second)
		defer endGrace()
		if httpServer.Shutdown(grace) != nil {
			httpServer.Close()
		}
		serving.Wait()
	}
}

// routes returns the handler of every request to an address.
func routes(b *board, address string) http.Handler {
	gate := &gate{board: b, state: b.state, address: address, access: OpenAccess(b.state.Home)}
	chats := &pageChats{board: b, gate: gate, state: b.state}
	api := &api{board: b, gate: gate, store: b.state.Store}

	mux := http.NewServeMux()
	mux.Handle("GET /", handler(gate.serveAsset))
	mux.Handle("POST /login", handler(gate.serveLogin))
	mux.Handle("GET /page/login", gate.require(Login, serveLoggedIn))
	mux.Handle("POST /page/logout", gate.require(Login, gate.serveLogout))
	for pattern, serve := range chats.routes() {
		mux.Handle(pattern, gate.require(Login, serve))
	}
	for pattern, act := range controlActions(b) {
		mux.Handle(pattern, gate.require(Login, act.serve))
	}
	mux.Handle("POST /api/groups/{group}/messages", gate.require(Token, api.serveAsk))
	mux.Handle("GET /api/groups/{group}/messages/{id}", gate.require(Token, api.serveAnswer))
	mux.Handle("GET /api/groups/{group}/files/{part}", gate.require(Token, chats.serveFile))
	mux.Handle("POST /hooks/{group}", gate.require(Hook, api.serveHook))
	return gate.protect(mux)
}
