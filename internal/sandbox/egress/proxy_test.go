package egress

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"chela/internal/state/netpolicy"
)

var proxySchemes = []string{"http", "socks5h"}

func TestCurlReachesPublicServers(t *testing.T) {
	w := newWorld(t, "")
	w.serveHTTP(apiAddr+":80", "", say("plain"))
	w.serveHTTP(apiAddr+":443", "api.example.com", say("secure"))
	w.serveHTTP("[2001:db8::5]:8080", "", say("six"))
	for _, scheme := range proxySchemes {
		got := w.curl(scheme, "http://api.example.com/", "https://api.example.com/", "http://"+apiAddr,
			"http://[2001:db8::5]:8080")
		same(t, []string{got}, "plainsecureplainsix")
	}
}

func TestRefusalsReachTheUser(t *testing.T) {
	const advice = "`chela group allow family homeassistant.local:8123`"
	w := newWorld(t, "")
	contains(t, w.curl("http", "http://homeassistant.local:8123/"), "sandbox.network.allow", advice)
	contains(t, w.curl("http", "-I", "https://homeassistant.local:8123/"), "HTTP/1.1 403 chela refused", advice)
	contains(t, w.curl("socks5h", "http://homeassistant.local:8123/"), "SOCKS5", "(2)")
	out, _ := w.run("http", "git", "ls-remote", "http://homeassistant.local:8123/repo")
	contains(t, out, advice)
	if refusals := strings.Join(w.seen(&w.refusals), "\n"); strings.Count(refusals, advice) != 4 {
		t.Errorf("want four refusals, got:\n%s", refusals)
	}
	same(t, w.seen(&w.dials))
}

func TestFailuresAreNotRefusals(t *testing.T) {
	w := newWorld(t, "")
	contains(t, w.curl("http", "-i", "http://missing.example.com/"), "502", "missing.example.com does not resolve")
	contains(t, w.curl("http", "-i", "http://api.example.com/"), "502", "connection refused")
	contains(t, w.curl("socks5h", "http://api.example.com/"), "(5)")
	contains(t, w.curl("socks5h", "http://missing.example.com/"), "(4)")
	same(t, w.seen(&w.refusals))
}

func TestRedirectsAreChecked(t *testing.T) {
	w := newWorld(t, "")
	w.serveHTTP(apiAddr+":80", "", http.RedirectHandler("http://nas.example.com/", http.StatusFound).ServeHTTP)
	contains(t, w.curl("http", "-L", "http://api.example.com/"), "chela refused nas.example.com:80")
	same(t, w.seen(&w.dials), apiAddr+":80")
}

func TestChangesApplyToAnOpenConnection(t *testing.T) {
	const request = "GET http://api.example.com/ HTTP/1.1\r\n\r\n"
	w := newWorld(t, "")
	w.serveHTTP(apiAddr+":80", "", say("hello"))
	c := w.open()
	for range 3 {
		contains(t, c.ask(request), "200 OK\nhello")
	}
	same(t, w.seen(&w.lookups), "api.example.com")
	w.setPolicy(netpolicy.Policy{Mode: netpolicy.None})
	contains(t, c.ask(request), "403", "mode is none")

	w.setPolicy(netpolicy.Policy{})
	w.edit(func() { w.grantErr = errors.New("bad\r\nsettings") })
	contains(t, w.open().ask(request), "403", "cannot be read: bad  settings")
}

func TestRequestsArriveAsSent(t *testing.T) {
	w := newWorld(t, "")
	w.serveHTTP(apiAddr+":80", "", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s %s %s %v %s", r.Method, r.Host, r.RequestURI, r.Header, must(io.ReadAll(r.Body)))
	})
	c := w.open()
	contains(t, c.ask("PUT http://API.example.com./a%2Fb?c=%20 HTTP/1.1\r\nHost: nas.example.com\r\nContent-Length: "+
		"2\r\n"+
		"Connection: x-hop\r\nX-Hop: 1\r\nProxy-Authorization: x\r\nUpgrade: h2c\r\nX-Kept: 1\r\n\r\nhi"),
		"PUT api.example.com /a%2Fb?c=%20 map[Content-Length:[2] X-Kept:[1]] hi")

	writeBrief(c, "POST http://api.example.com HTTP/1.1\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n")
	contains(t, c.head(), "100 Continue")
	contains(t, c.ask("2\r\nhi\r\n0\r\n\r\n"), "POST api.example.com / map[] hi")

	// Two requests at once, then a half-close.
	writeBrief(c, "HEAD http://api.example.com/1 HTTP/1.1\r\n\r\nGET http://api.example.com/2 HTTP/1.0\r\n\r\n")
	_ = closeWrite(c.Conn)
	contains(t, c.head(), "200 OK", "Content-Length: 30")
	contains(t, string(must(io.ReadAll(c))), "Connection: close", "GET api.example.com /2")
}

func TestLargeUploads(t *testing.T) {
	w := newWorld(t, "")
	w.serveHTTP(apiAddr+":80", "", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, must(io.Copy(io.Discard, r.Body)))
	})
	body := strings.Repeat("x", 3_000_000)
	file := filepath.Join(t.TempDir(), "upload")
	if err := os.WriteFile(file, []byte(body), 0o600); err != nil {
		t.Fatal(err)
	}
	same(t, []string{w.curl("http", "-T", file, "http://api.example.com/")}, "3000000")
	// This client reads nothing until it has written everything.
	contains(t, w.open().ask("PUT http://nas.example.com/ HTTP/1.1\r\nContent-Length: 3000000\r\n\r\n"+body),
		"403 chela refused")
}

func TestCutResponseIsNotPassedOffAsWhole(t *testing.T) {
	w := newWorld(t, "")
	w.serveHTTP(apiAddr+":80", "", func(w http.ResponseWriter, _ *http.Request) {
		writeBrief(w, "half")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	contains(t, w.curl("http", "http://api.example.com/"), "half", "curl: (18)")
}

func TestBadRequests(t *testing.T) {
	w := newWorld(t, "")
	for request, want := range map[string]string{
		"nonsense\r\n\r\n":                                    "400",
		"PRI * HTTP/2.0\r\n\r\n":                              "400",
		"GET / HTTP/1.1\r\nHost: api.example.com\r\n\r\n":     "this port is a proxy",
		"GET ftp://api.example.com/ HTTP/1.1\r\n\r\n":         "this port is a proxy",
		"GET http:api.example.com HTTP/1.1\r\n\r\n":           "not a host name",
		"CONNECT api.example.com HTTP/1.1\r\n\r\n":            "the port is missing",
		"GET http://a/ HTTP/1.1\r\n" + bigHeader + "\r\n\r\n": "431",
	} {
		contains(t, w.open().ask(request), want)
	}
	same(t, w.seen(&w.dials))
}

var bigHeader = "X: " + strings.Repeat("x", maxHeaderBytes)

func TestTunnelsHalfClose(t *testing.T) {
	w := newWorld(t, "")
	w.serveTCP(apiAddr+":7", func(conn net.Conn) { must(conn.Write(bytes.ToUpper(must(io.ReadAll(conn))))) })
	c := w.open()
	writeBrief(c, "CONNECT api.example.com:7 HTTP/1.1\r\n\r\nsent early")
	_ = closeWrite(c.Conn)
	contains(t, string(must(io.ReadAll(c))), "\r\n\r\nSENT EARLY")

	heard := make(chan string)
	w.serveTCP(apiAddr+":9", func(conn net.Conn) {
		_ = closeWrite(conn)
		heard <- string(must(io.ReadAll(conn)))
	})
	c = w.tunnel("api.example.com:9")
	must(io.ReadAll(c))
	writeBrief(c, "last words")
	_ = closeWrite(c.Conn)
	contains(t, <-heard, "last words")
}

// A bubble fails if a goroutine is left behind or Serve waits for ever.
func TestServeEnds(t *testing.T) {
	const (
		get     = "GET http://" + apiAddr + "/ HTTP/1.1\r\n\r\n"
		connect = "CONNECT " + apiAddr + ":80 HTTP/1.1\r\n\r\n"
		bound   = "CONNECT " + otherAddr + ":443 HTTP/1.1\r\n\r\n"
	)
	for _, c := range []struct{ name, sent, then string }{
		{"silence", "", "wait"},
		{"half a greeting", "\x05\x02", "wait"},
		{"half a header", "GET http://", "wait"},
		{"half a TLS handshake", bound + "\x16\x03", "wait"},
		{"no response", get, "wait"},
		{"request, client leaves", get, "leave"},
		{"tunnel, client leaves", connect, "leave"},
		{"bound tunnel, client leaves", bound, "leave"},
		{"request, cancelled", get, "cancel"},
		{"upload, cancelled", "PUT http://" + apiAddr + "/ HTTP/1.1\r\nContent-Length: 9\r\n\r\nx", "cancel"},
		{"tunnel, cancelled", connect, "cancel"},
		{"bound tunnel, cancelled", bound, "cancel"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				inside, outside := net.Pipe()
				go func() {
					go drain(inside)
					writeBrief(inside, c.sent)
					synctest.Wait()
					switch c.then {
					case "leave":
						inside.Close()
					case "cancel":
						cancel()
					}
				}()
				New(silentNetwork()).Serve(ctx, outside, func() (Grant, error) {
					return publicGrant(Secret{Placeholder: placeholder, Value: token, Hosts: []string{otherAddr}}), nil
				})
				if _, err := outside.Write([]byte{0}); !errors.Is(err, io.ErrClosedPipe) {
					t.Errorf("the connection is still open: %v", err)
				}
			})
		})
	}
}

// silentNetwork has servers that never answer and ignore a half-close.
func silentNetwork() Options {
	return Options{
		OwnAddrs: func() ([]netip.Addr, error) { return nil, nil },
		Dial: func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			go drain(far)
			return unheardHalfClose{near}, nil
		},
	}
}

type unheardHalfClose struct{ net.Conn }

func (unheardHalfClose) CloseWrite() error { return nil }

func socksExchange(sent []byte) (address string, reply []byte, err error) {
	var out bytes.Buffer
	address, err = readSOCKSRequest(struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(sent), &out})
	return address, out.Bytes(), err
}

func TestSOCKSRequestsThatCannotBeTaken(t *testing.T) {
	for sent, want := range map[string]string{
		"\x05\x01\x02": "\x05\xff",
		"\x05\x01\x00\x05\x02\x00\x03\x01a\x00\x50": "\x05\x00\x05\x07", // BIND
		"\x05\x01\x00\x05\x03\x00\x03\x01a\x00\x50": "\x05\x00\x05\x07", // UDP
		"\x05\x01\x00\x05\x01\x00\x09":              "\x05\x00\x05\x08",
	} {
		if _, reply, err := socksExchange([]byte(sent)); err == nil || !strings.HasPrefix(string(reply), want) {
			t.Errorf("%q: got %q, %v", sent, reply, err)
		}
	}
}

func FuzzSOCKS(f *testing.F) {
	f.Add([]byte("\x05\x01\x00\x05\x01\x00\x03\x0bexample.com\x01\xbb"))
	f.Add([]byte("\x05\x02\x02\x00\x05\x01\x00\x01\xcb\x00\x71\x0a\x00\x50"))
	f.Add([]byte("\x05\x01\x00\x05\x01\x00\x040123456789abcdef\x00\x50"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		address, reply, err := socksExchange(sent)
		if err != nil {
			return
		}
		if string(reply) != "\x05\x00" {
			t.Fatalf("answered %q before the policy was asked", reply)
		}
		if to, err := parseDestination(address, 0); err == nil {
			if again, err := parseDestination(to.String(), 0); err != nil || again != to {
				t.Fatalf("%q became %v, which reads as %v, %v", address, to, again, err)
			}
		}
	})
}

func BenchmarkDownload(b *testing.B) {
	const size = 64 << 20
	piece := bytes.Repeat([]byte("Some text, as an API or a package index would send it, 64 bytes\n"), 1024)
	serve := func(w http.ResponseWriter, _ *http.Request) {
		for range size / len(piece) {
			must(w.Write(piece))
		}
	}
	w := newWorld(b, "")
	w.bind("api.example.com")
	w.serveHTTP(otherAddr+":80", "", serve)
	w.serveHTTP(otherAddr+":443", "other.example.com", serve)
	w.serveHTTP(apiAddr+":443", "api.example.com", serve)
	for _, c := range []struct {
		name, url string
		open      func() client
	}{
		{"http", "http://other.example.com/", w.open},
		{"tunnel", "https://other.example.com/", func() client { return w.tlsTunnel("other.example.com") }},
		{"secret", "https://api.example.com/", func() client { return w.tlsTunnel("api.example.com") }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(size)
			b.ReportAllocs()
			for b.Loop() {
				conn := c.open()
				fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: x\r\n\r\n", c.url)
				resp, err := http.ReadResponse(conn.in, nil)
				if err != nil {
					b.Fatal(err)
				}
				if n := must(io.Copy(io.Discard, resp.Body)); n != size {
					b.Fatalf("got %d bytes", n)
				}
				resp.Body.Close()
				conn.Close()
			}
		})
	}
}
