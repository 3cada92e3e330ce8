// Package mcp is Chela's client of the Model Context Protocol.
//
// A [File] says which servers there are and who may use them. A [Pool] starts
// them on demand and hands out a [Client] for each, and [NewTool] puts any
// number of clients behind one tool. The protocol is spoken by its official
// library, from session.go, over stdio.go or http.go. The package does not
// decide where a server runs: its caller starts the process. Servers get nothing
// of Chela's: no sampling, roots or elicitation.
package mcp

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"chela/internal/base/clip"
	"chela/internal/state/home"
	"chela/internal/state/netpolicy"
)

const maxName = 100

// A Server is one entry of mcp.json. It has a Command or a URL.
type Server struct {
	Name    string            `json:"-"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Dir     string            `json:"cwd,omitempty"` // a folder of the host that it may read
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	App     App               `json:"oauth,omitzero"`
	Groups  []string          `json:"groups,omitzero"` // nil is main alone
	// Hosts are where its program may connect in the network mode ask. nil is every public host.
	Hosts []string `json:"hosts,omitzero"`

	Disabled bool  `json:"-"`
	Problem  error `json:"-"` // what is wrong with the entry, and where
}

// String keeps keys out of anything that is printed by accident.
func (s Server) String() string { return s.Name }

// Granted returns the groups that may use the server.
func (s Server) Granted() []string {
	switch {
	case s.Disabled:
		return []string{}
	case s.Groups == nil:
		return []string{home.Main}
	}
	return s.Groups
}

// Serves reports whether a group may use the server.
func (s Server) Serves(group string) bool {
	return slices.ContainsFunc(s.Granted(), func(g string) bool { return strings.EqualFold(g, group) })
}

// Where names the server's program or host, without what may be a key.
func (s Server) Where() string {
	if u, err := url.Parse(s.URL); err == nil && u.Host != "" {
		return u.Scheme + "://" + u.Host
	}
	program, _, _ := strings.Cut(s.Command, " ")
	return program
}

// Reach says, for an owner to read, where the server's program may connect in the network mode ask.
func (s Server) Reach() string {
	switch {
	case s.Hosts == nil:
		return "any public host"
	case len(s.Hosts) == 0:
		return "no host"
	}
	return strings.Join(s.Hosts, ", ")
}

// Login returns the name in the auth store of the server's OAuth login.
func (s Server) Login() string { return "mcp." + strings.ToLower(s.Name) }

// CheckForeign refuses a server of a project or a package that asks for
// something of the owner's: a secret, or a folder of the host.
func (s Server) CheckForeign() error {
	if _, _, err := s.Resolve(func(string) string { return "" }); err != nil {
		return errors.New("a package or project cannot name a secret")
	}
	onHost := strings.Contains(s.Command, "/") && (!filepath.IsLocal(s.Command) || s.Command[0] == '~')
	if s.Dir != "" || onHost {
		return errors.New("a package or project cannot name the host's folders, " +
			"only a program's name or a path within its own")
	}
	return nil
}

// Launch returns a digest of all that decides what runs, and with which keys.
func (s Server) Launch() string {
	s.Groups = nil
	return fmt.Sprintf("%x", sha256.Sum256([]byte(compact(s))))
}

// Confined gives a program that lists no hosts an empty list, or it would reach every public host.
func (s Server) Confined() Server {
	if s.Command != "" && s.Hosts == nil {
		s.Hosts = []string{}
	}
	return s
}

// Check reports what is wrong with a server's entry.
func (s Server) Check() error {
	if _, err := netpolicy.ParseEntries(s.Hosts); err != nil {
		return fmt.Errorf("its hosts: %w", err)
	}
	switch {
	case s.Name == "" || len(s.Name) > maxName || clip.Line(s.Name, maxName) != s.Name:
		return fmt.Errorf("a server's name is one line of up to %d bytes", maxName)
	case (s.Command == "") == (s.URL == ""):
		return errors.New("give it either a command or a url")
	case s.URL != "" && !strings.HasPrefix(s.URL, "https://") && !strings.HasPrefix(s.URL, "http://") &&
		!strings.HasPrefix(s.URL, "${"):
		return errors.New("its url must start with https:// or http://")
	case s.URL != "" && (len(s.Args) > 0 || len(s.Env) > 0 || s.Dir != ""):
		return errors.New("args, env and cwd are for a server with a command; send a key in headers")
	case s.URL != "" && len(s.Hosts) > 0:
		return errors.New("hosts are for a server with a command")
	case s.Command != "" && len(s.Headers) > 0:
		return errors.New("headers are for a server with a url; pass a key in env")
	case s.Command != "" && s.App.ClientID != "":
		return errors.New("a client id is for a server with a url; pass a key in env")
	case strings.Contains(s.Command, " ") && !strings.ContainsAny(s.Command[:1], "/~."):
		return errors.New("its command must be the program alone; put the rest in args")
	}
	for name := range s.Headers {
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New("a header's name must be one word, such as Authorization")
		}
	}
	return s.App.check()
}
