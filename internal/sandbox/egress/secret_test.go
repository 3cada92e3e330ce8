package egress

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/cgi"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"chela/internal/state/netpolicy"
)

const token = "tok_Canary/4f9+Xq71zLmw0Pd"

var (
	placeholder = Placeholder("API_TOKEN")
	bearer      = "Authorization: Bearer " + placeholder
	stars       = covered(len(token))
)

func (w *world) bind(hosts ...string) {
	w.edit(func() { w.grant.Secrets = []Secret{{Placeholder: placeholder, Value: token, Hosts: hosts}} })
}

// boundWorld has the token bound to api.example.com, which handle serves over TLS.
func boundWorld(t *testing.T, handle http.HandlerFunc) *world {
	w := newWorld(t, "")
	w.bind("api.example.com")
	w.serveHTTP(apiAddr+":443", "api.example.com", handle)
	return w
}

// judge says what credential it was shown.
func judge(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	switch credential := r.Header.Get("Authorization"); {
	case credential == "Bearer "+token, password == token:
		writeBrief(w, "[real]")
	case credential == "Bearer "+placeholder:
		writeBrief(w, "[placeholder]")
	default:
		writeBrief(w, "[none]")
	}
}

func TestOnlyBoundHostsGetTheSecret(t *testing.T) {
	w := boundWorld(t, judge)
	w.serveHTTP(otherAddr+":443", "other.example.com", judge)
	for _, scheme := range proxySchemes {
		got := w.curl(scheme, "-H", bearer, "https://api.example.com/", "https://api.example.com/",
			"https://other.example.com/")
		contains(t, got, "[real][real][placeholder]")
		contains(t, w.curl(scheme, "-u", "me:"+placeholder, "https://api.example.com/"), "[real]")
	}
	contains(t, w.open().ask("GET https://api.example.com/ HTTP/1.1\r\n"+bearer+"\r\n\r\n"), "[real]")

	for name, wantReal := range map[string]bool{"api.example.com": false, "other.example.com": true} {
		conn := w.tlsTunnel(name).Conn.(*tls.Conn)
		if err := conn.Handshake(); err != nil {
			t.Fatal(err)
		}
		if isReal := conn.ConnectionState().VerifiedChains[0][1].Equal(w.webCA.certificate); isReal != wantReal {
			t.Errorf("%s shows its own certificate: %v", name, isReal)
		}
	}
}

func TestBindingsHeedPortsWildcardsAndPolicy(t *testing.T) {
	w := boundWorld(t, judge)
	for hosts, want := range map[string]string{
		"*.example.com": "[real]", "API.example.com.:443": "[real]", "api.example.com:8443": "[placeholder]",
		"example.com": "[placeholder]",
	} {
		w.bind(hosts)
		contains(t, w.curl("http", "-H", bearer, "https://api.example.com/"), want)
	}
	w.bind("api.example.com")
	w.setPolicy(netpolicy.Policy{Mode: netpolicy.Listed})
	contains(t, w.curl("http", "-H", bearer, "https://api.example.com/"), "403")
}

func TestUnbindingAppliesToAnOpenConnection(t *testing.T) {
	w := boundWorld(t, judge)
	request := "GET / HTTP/1.1\r\nHost: api.example.com\r\n" + bearer + "\r\n\r\n"
	c := w.tlsTunnel("api.example.com")
	contains(t, c.ask(request), "[real]")
	w.bind()
	contains(t, c.ask(request), "[placeholder]")
	same(t, w.seen(&w.dials), apiAddr+":443")
}

func TestOnlyHeadersAreSwapped(t *testing.T) {
	w := boundWorld(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s %s range=%q", r.URL, must(io.ReadAll(r.Body)), r.Header.Get("Range"))
	})
	got := w.curl("http", "-H", bearer, "-H", "Range: bytes=0-3", "-d", placeholder,
		"https://api.example.com/?q="+placeholder)
	contains(t, got, "/?q="+placeholder+" "+placeholder+` range=""`)
	contains(t, w.curl("http", "-r", "0-3", "https://api.example.com/"), `range="bytes=0-3"`)
}

func TestSecretGoesToNoImpostor(t *testing.T) {
	unreached := func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a request for %s arrived", r.Host) }
	w := boundWorld(t, unreached)
	contains(t, w.curl("http", "-H", bearer, "-H", "Host: other.example.com", "https://api.example.com/"),
		"chela refused a request for")
	contains(t, w.tlsTunnel("api.example.com").ask("GET https://other.example.com/ HTTP/1.1\r\nHost: "+
		"api.example.com\r\n\r\n"), "403")
	w.serveHTTP(apiAddr+":443", "other.example.com", unreached)
	contains(t, w.curl("http", "-H", bearer, "https://api.example.com/"), "certificate cannot be trusted")
}

func TestPlainHTTPNeedsAListedAddress(t *testing.T) {
	w := newWorld(t, "")
	w.bind("api.example.com", "homeassistant.local")
	w.serveHTTP(apiAddr+":80", "", judge)
	w.serveHTTP(lanAddr+":8123", "", judge)
	for _, scheme := range proxySchemes {
		w.setPolicy(netpolicy.Policy{Allow: []string{"api.example.com:80", "homeassistant.local:8123"}})
		contains(t, w.curl(scheme, "-H", bearer, "http://homeassistant.local:8123/"), "[real]")
		contains(t, w.curl(scheme, "-H", bearer, "http://api.example.com/"), "without TLS", "sandbox.network.allow")
		contains(t, w.curl(scheme, "http://api.example.com/"), "[none]")
		w.setPolicy(netpolicy.Policy{Allow: []string{apiAddr}})
		contains(t, w.curl(scheme, "-H", bearer, "http://api.example.com/"), "[real]")
	}
}

func TestOtherProtocolsPassABoundHost(t *testing.T) {
	w := newWorld(t, "")
	w.bind("api.example.com")
	w.serveTCP(apiAddr+":25", func(conn net.Conn) { writeBrief(conn, "220 ready\r\n\r\n"); pour(conn, conn) })
	w.serveTCP(apiAddr+":22", func(conn net.Conn) { pour(conn, conn) })
	greeted := w.tunnel("api.example.com:25")
	contains(t, greeted.head(), "220 ready")
	for _, c := range []client{greeted, w.tunnel("api.example.com:22")} {
		writeBrief(c, "SSH-2.0 "+placeholder+"\r\n\r\n")
		contains(t, c.head(), "SSH-2.0 "+placeholder)
	}
}

func TestGitClonesAndPushesWithAPlaceholder(t *testing.T) {
	root := t.TempDir()
	git, _ := exec.LookPath("git")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}}
	w := boundWorld(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
	run := func(scheme string, args ...string) string {
		out, err := w.run(scheme, "git",
			append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
		if err != nil {
			t.Fatalf("git %v: %v\n%s", args, err, out)
		}
		return out
	}
	run("http", "init", "--bare", filepath.Join(root, "repo"))
	var log string
	for _, scheme := range proxySchemes {
		clone := t.TempDir()
		run(scheme, "clone", "https://me:"+placeholder+"@api.example.com/repo", clone)
		run(scheme, "-C", clone, "commit", "--allow-empty", "-m", "over "+scheme)
		run(scheme, "-C", clone, "push", "origin", "HEAD")
		log = run(scheme, "-C", clone, "log", "@{upstream}")
	}
	contains(t, log, "over http", "over socks5h")
}

func echo(w http.ResponseWriter, r *http.Request) {
	credential := r.Header.Get("Authorization")
	w.Header().Set("X-Echo", credential)
	var body io.Writer = w
	switch encoding := r.URL.Path[1:]; encoding {
	case "gzip", "deflate":
		w.Header().Set("Content-Encoding", encoding)
		compressor := map[string]io.WriteCloser{"gzip": gzip.NewWriter(w), "deflate": zlib.NewWriter(w)}[encoding]
		defer compressor.Close()
		body = compressor
	case "br":
		w.Header().Set("Content-Encoding", encoding)
	case "trailer":
		w.Header().Set(http.TrailerPrefix+"X-Late", credential)
	case "early":
		w.WriteHeader(http.StatusEarlyHints)
	}
	for _, b := range []byte("<" + credential + ">") {
		writeBrief(body, string(b))
		if r.URL.Path != "/whole" {
			w.(http.Flusher).Flush()
		}
	}
}

const maskTag = "HIDDEN_BY_CHELA"

// covered returns what stands for a secret of n bytes.
func covered(n int) string { return maskTag + strings.Repeat("*", n-len(maskTag)) }

func TestEchoesAreMasked(t *testing.T) {
	w := boundWorld(t, echo)
	basic := covered(base64.StdEncoding.EncodedLen(len("me:" + token)))
	for _, path := range []string{"whole", "chunks", "gzip", "deflate", "trailer", "early"} {
		got := w.curl("http", "-i", "--compressed", "-H", bearer, "https://api.example.com/"+path)
		contains(t, got, "X-Echo: Bearer "+stars, "<Bearer "+stars+">")
		lacks(t, got, "Canary", "curl:")
		got = w.curl("http", "-u", "me:"+placeholder, "https://api.example.com/"+path)
		contains(t, got, maskTag)
		contains(t, strings.Map(tagToStars, got), strings.Map(tagToStars, "<Basic "+basic+">"))
	}
	got := w.curl("http", "-i", "-H", bearer, "https://api.example.com/br")
	contains(t, got, "403", "cannot be searched")
	lacks(t, got, "Canary")
}

func TestBrokenResponsesRevealNothing(t *testing.T) {
	const plain = "tok_Canary71"
	for _, response := range []string{
		plain + "\r\n\r\n", "HTTP/1.1 " + plain + "\r\n\r\n", "HTTP/1.1 401 " + plain + "\r\n\r\n",
		"HTTP/1.1 200 OK\r\n" + plain + "\r\n\r\n", "HTTP/1.1 200 OK\r\n" + plain + ": 1\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n" + plain[:11],
		"HTTP/1.1 200 OK\r\nContent-Encoding: " + plain + "\r\n\r\nx",
		"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: raw\r\n\r\n" + plain,
	} {
		w := boundWorld(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := w.(http.Hijacker).Hijack()
			writeBrief(conn, response)
			conn.Close()
		})
		w.edit(func() { w.grant.Secrets[0].Value = plain })
		c := w.tlsTunnel("api.example.com")
		writeBrief(c, "GET / HTTP/1.1\r\nHost: api.example.com\r\nConnection: close\r\n"+bearer+"\r\n\r\n")
		got, _ := io.ReadAll(c)
		contains(t, string(got), "HTTP/1.1 ")
		lacks(t, strings.ToLower(fmt.Sprint(string(got), w.seen(&w.refusals))), "canary")
	}
}

func TestEventsStreamThroughAMask(t *testing.T) {
	received := make(chan struct{})
	w := boundWorld(t, func(w http.ResponseWriter, _ *http.Request) {
		writeBrief(w, "data: "+token+"\n\n")
		w.(http.Flusher).Flush()
		<-received
	})
	defer close(received)
	c := w.tlsTunnel("api.example.com")
	writeBrief(c, "GET / HTTP/1.1\r\nHost: api.example.com\r\n\r\n")
	contains(t, c.head(), "chunked")
	must(c.in.ReadString('\n')) // the chunk's size
	contains(t, must(c.in.ReadString('\n')), "data: "+stars+"\n")
}

func TestWebSockets(t *testing.T) {
	long := strings.Repeat("x", 70_000)
	serve := func(w http.ResponseWriter, r *http.Request) {
		if !isWebSocket(r.Header) || r.Header.Get("Connection") != "Upgrade" {
			http.Error(w, "not a WebSocket", http.StatusBadRequest)
			return
		}
		conn, in, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		credential := []byte(r.Header.Get("Authorization"))
		fmt.Fprintf(conn, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nX-Offered: [%s]\r\n\r\n",
			r.Header.Get("Sec-WebSocket-Extensions"))
		must(in.Discard(6))
		_ = writeFrame(conn, 0x01, credential[:15])
		_ = writeFrame(conn, 0x89, credential) // a ping between two fragments
		_ = writeFrame(conn, 0x80, credential[15:])
		_ = writeFrame(conn, 0x82, []byte(long))
		_ = writeFrame(conn, 0xc1, []byte("compressed"))
	}
	talk := func(c client, url string) string {
		fmt.Fprintf(c, "GET %s HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
			"Sec-WebSocket-Extensions: permessage-deflate\r\n%s\r\n\r\n", url, bearer)
		head := c.head()
		writeBrief(c, "\x81\x80mask")
		frames, _ := io.ReadAll(c)
		return head + string(frames)
	}
	w := boundWorld(t, serve)
	got := talk(w.tlsTunnel("api.example.com"), "https://api.example.com/")
	contains(t, got, "101 Switching", "X-Offered: []",
		"\x89\x21Bearer "+stars+"\x81\x21Bearer "+stars+"\x82\x7f\x00\x00\x00\x00\x00\x01\x11\x70"+long)
	lacks(t, got, "compressed")
	contains(t, fmt.Sprint(w.seen(&w.refusals)), "a WebSocket message from api.example.com")

	w.serveHTTP(otherAddr+":80", "", serve)
	contains(t, talk(w.open(), "http://other.example.com/"), "X-Offered: [permessage-deflate]", placeholder,
		"compressed")

	huge := strings.NewReader("\x82\x7f\xff\xff\xff\xff\xff\xff\xff\xff")
	contains(t, fmt.Sprint(newMask([]string{token}).copyMessages(io.Discard, huge)), "over 4 MiB")
}

func TestMaskKnowsCommonSpellings(t *testing.T) {
	const value = `s3cr3t/"Canary"<+>?~~~value`
	m := newMask(Spellings(value))
	for _, text := range []string{
		url.QueryEscape(value), url.PathEscape(value), string(must(json.Marshal(value))), fmt.Sprintf("%q", value),
		base64.StdEncoding.EncodeToString([]byte(value + "!")),
		base64.StdEncoding.EncodeToString([]byte("a" + value)),
		base64.RawURLEncoding.EncodeToString([]byte("ab" + value + "c")),
	} {
		if left := strings.NewReplacer(maskTag, "", "*", "").Replace(string(m.apply([]byte(text)))); len(left) > 6 {
			t.Errorf("of %s there remains %s", text, left)
		}
	}
}

func tagToStars(r rune) rune {
	if strings.ContainsRune(maskTag+"~", r) {
		return '*'
	}
	return r
}

func TestMaskIgnoresWhereAStreamIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(n int) string {
		letters := make([]byte, 1+random.IntN(n))
		for i := range letters {
			letters[i] = "aab \n"[random.IntN(5)]
		}
		return string(letters)
	}
	for range 500 {
		forms := []string{word(4), word(7)}
		text := word(60) + forms[0] + forms[1] + word(9)
		want := []byte(text)
		for i := range text {
			for _, form := range forms {
				if strings.HasPrefix(text[i:], form) {
					copy(want[i:], strings.Repeat("*", len(form)))
				}
			}
		}
		cut := random.IntN(len(text))
		var got bytes.Buffer
		err := newMask(forms).copy(&got,
			io.MultiReader(strings.NewReader(text[:cut]), iotest.OneByteReader(strings.NewReader(text[cut:]))))
		if err != nil || strings.Map(tagToStars, got.String()) != string(want) {
			t.Fatalf("%q in %q: got %q, %v", forms, text, got.Bytes(), err)
		}
	}
}

func TestMaskHoldsBackRightAndWrongGuessesAlike(t *testing.T) {
	for _, guess := range []string{"tok_C", "tok_D"} {
		var got strings.Builder
		_ = newMask(Spellings(token)).copy(&got,
			io.MultiReader(strings.NewReader("is it "+guess), iotest.ErrReader(io.ErrNoProgress)))
		same(t, []string{got.String()}, "is it ")
	}
}

func TestSecretsPrintWithoutTheirValue(t *testing.T) {
	g := Grant{Secrets: []Secret{{Placeholder: placeholder, Value: token, Hosts: []string{"api.example.com"}}}}
	var log strings.Builder
	slog.New(slog.NewJSONHandler(&log, nil)).Info("", "one", g.Secrets[0], "all", g.Secrets)
	printed := fmt.Sprintf("%v %+v %#v %s", g, g, g, &log)
	contains(t, printed, "api.example.com")
	lacks(t, printed, "Canary")
}

func TestUnusableSecrets(t *testing.T) {
	for _, s := range []Secret{
		{Value: token},
		{Placeholder: placeholder},
		{Placeholder: placeholder, Value: token + "\r\nX: y"},
		{Placeholder: placeholder, Value: token + " "},
		{Placeholder: placeholder, Value: token, Hosts: []string{"10.0.0.0/8"}},
		{Placeholder: placeholder, Value: token, Hosts: []string{"*"}},
	} {
		s.Hosts = append(s.Hosts, "api.example.com")
		err := s.Validate()
		if err == nil || len(boundTo([]Secret{s},
			netpolicy.Target{Host: netpolicy.Host{Name: "api.example.com"}, Port: 443})) > 0 {
			t.Fatalf("%v with value %q was accepted", s, s.Value)
		}
		lacks(t, err.Error(), "Canary")
	}
}

func TestPlaceholdersDoNotOverlap(t *testing.T) {
	lacks(t, Placeholder("API_TOKEN_2"), placeholder)
}

func FuzzWebSocketMessages(f *testing.F) {
	f.Add([]byte("\x01\x03sec\x89\x06secret\x80\x03ret\x82\x7e\x00\x01a"))
	m := newMask([]string{"secret"})
	f.Fuzz(func(t *testing.T, frames []byte) {
		var shown bytes.Buffer
		_ = m.copyMessages(&shown, bytes.NewReader(frames)) // what came before a bad frame counts
		for shown.Len() > 0 {
			first, length, err := readFrameHead(&shown)
			if payload := shown.Next(int(length)); err != nil || first&frameFinal == 0 || len(payload) != int(length) ||
				bytes.Contains(payload, []byte("secret")) {
				t.Fatalf("frame %#x holds %q: %v", first, payload, err)
			}
		}
	})
}
