package web

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"chela/internal/state"
	"chela/internal/state/store"
)

const (
	// Trusted types leave a script no way to turn text into markup.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
		"require-trusted-types-for 'script'; trusted-types 'none'"
	requestsPerMinute = 60 // for each token and webhook
	bodyTimeout       = 5 * time.Minute
)

var (
	errBadLink   = refusal{http.StatusUnauthorized, "this link is used or too old; chela web prints another"}
	errNoLogin   = refusal{http.StatusUnauthorized, "you are not logged in; chela web prints a link"}
	errBadSecret = refusal{
		http.StatusUnauthorized,
		"the secret is missing, wrong or for something else; send it as Authorization: Bearer SECRET",
	}
	errBadHost    = refusal{http.StatusForbidden, "this host name is not known here; name it with chela web --url"}
	errBadOrigin  = refusal{http.StatusForbidden, "the request does not come from Chela's own page"}
	errTooMany    = refusal{http.StatusTooManyRequests, "too many requests; try again in a minute"}
	errNoSuchItem = refusal{http.StatusNotFound, "there is no such message or file here"}
	errClosing    = refusal{
		http.StatusServiceUnavailable, "the listener is closing; what was posted is stored and will be answered",
	}
)

// A gate decides which requests to one address are served.
type gate struct {
	board   *board
	state   *state.State
	address string
	access  *Access
	limiter limiter
}

// protect sets the security headers, and refuses what another site has made a browser send.
func (g *gate) protect(next http.Handler) http.Handler {
	return handler(func(w http.ResponseWriter, r *http.Request) error {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if g.state.Config.Current().Web.Listen != g.address {
			g.board.Wake() // config.json was edited by hand
		}
		if r.ContentLength != 0 {
			// This fails only on a closed connection.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
		}
		if !g.knowsHost(r.Host) {
			return errBadHost
		}
		if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host && origin != g.access.URL() {
			return errBadOrigin
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

// knowsHost refuses a name that someone else could point at this machine.
func (g *gate) knowsHost(host string) bool {
	name := (&url.URL{Host: strings.ToLower(host)}).Hostname()
	own, _, _ := net.SplitHostPort(g.address)
	_, proxied, _ := strings.Cut(g.access.URL(), "://")
	_, err := netip.ParseAddr(name)
	isIP := err == nil
	isOurs := strings.EqualFold(name, own) || strings.EqualFold(host, proxied)
	return name != "" && (isIP || name == "localhost" || isOurs)
}

// A guarded handler runs only for the holder of a credential.
type guarded func(http.ResponseWriter, *http.Request, Credential) error

func (g *gate) require(kind Kind, serve guarded) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		c, err := g.authenticate(kind, r)
		switch {
		case err != nil:
			return err
		case kind == Login && r.Method != http.MethodGet && r.Header.Get("Origin") == "":
			return errBadOrigin
		case kind != Login && !g.limiter.allow(c.ID):
			return errTooMany
		}
		return serve(w, r, c)
	}
}

// authenticate is asked again before each event of a stream, so that revoking ends it.
func (g *gate) authenticate(kind Kind, r *http.Request) (Credential, error) {
	if kind == Login {
		c, ok := g.access.find(Login, g.cookie(r))
		if !ok || c.KeyHash != hash(r.URL.Query().Get("key")) {
			return Credential{}, errNoLogin
		}
		return c, nil
	}
	_, secret, isBasic := r.BasicAuth() // all that some senders of webhooks offer
	scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !isBasic && strings.EqualFold(scheme, "Bearer") {
		secret = rest
	}
	c, ok := g.access.find(kind, secret)
	if !ok {
		return c, errBadSecret
	}
	return c, g.state.Store.Read(func(tx *store.Tx) {
		if group, ok := tx.Group(r.PathValue("group")); !ok || group.ID != c.GroupID {
			tx.Fail(errBadSecret)
		}
	})
}

// cookieName holds the port, since cookies do not tell two homes on one machine apart.
func (g *gate) cookieName() string {
	_, port, _ := net.SplitHostPort(g.address)
	return "chela-" + port
}

// cookie returns the value of the request's login cookie, or "".
func (g *gate) cookie(r *http.Request) string {
	cookie, err := r.Cookie(g.cookieName())
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (g *gate) setCookie(w http.ResponseWriter, r *http.Request, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: g.cookieName(), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}

func (g *gate) serveLogin(w http.ResponseWriter, r *http.Request) error {
	var in struct {
		Link string `json:"link"`
	}
	if err := readJSON(w, r, &in); err != nil {
		return err
	}
	login, err := g.access.redeem(in.Link, g.cookie(r))
	if err != nil {
		return err
	}
	g.setCookie(w, r, login.cookie, loginLifetime)
	g.board.Wake() // the streams of the browser's earlier login
	return writeJSON(w, http.StatusOK, map[string]string{"key": login.key})
}

// serveLoggedIn tells the login page that the browser has a login already.
func serveLoggedIn(w http.ResponseWriter, _ *http.Request, _ Credential) error {
	return writeJSON(w, http.StatusOK, struct{}{})
}

func (g *gate) serveLogout(w http.ResponseWriter, r *http.Request, c Credential) error {
	if err := g.access.Revoke(c.ID); err != nil {
		return err
	}
	g.board.Wake() // the login's other windows
	g.setCookie(w, r, "", -time.Second)
	return writeJSON(w, http.StatusOK, struct{}{})
}

// A limiter counts each credential's requests, a minute at a time.
type limiter struct {
	mu     sync.Mutex
	since  time.Time
	counts map[string]int
}

func (l *limiter) allow(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) >= time.Minute {
		l.since = time.Now()
		l.counts = map[string]int{}
	}
	l.counts[id]++
	return l.counts[id] <= requestsPerMinute
}

// A lookFunc sends what has changed. stored says that the store may hold something new.
type lookFunc func(stored bool) (done bool, err error)

// watch calls look now and after each change, until it is done or fails, the
// client leaves or its credential is revoked. events may be nil.
func (g *gate) watch(r *http.Request, kind Kind, events *stream, look lookFunc) error {
	pace := pacer{watch: g.board.watchers.watch}
	seen := -1
	for {
		changed, version := g.board.watchers.watch()
		if _, err := g.authenticate(kind, r); err != nil {
			return err
		}
		if done, err := look(version != seen); done || err != nil {
			return err
		}
		seen = version
		if !pace.await(r.Context(), changed, seen) {
			return errClosing
		}
		if events != nil {
			events.write(":\n") // a comment, which keeps the connection open
		}
	}
}
