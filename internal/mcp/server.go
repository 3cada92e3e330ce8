// Package mcp is Chela's client of the Model Context Protocol.
//
// A [File] says which servers there are and who may use them. A [Pool] starts
// them on demand and hands out a [Client] for each, and [NewTool] puts any
// number of clients behind one tool. The package does not decide where a
// server runs: its caller starts the process. Servers get nothing of Chela's:
// no sampling, roots or elicitation.
package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"chela/internal/auth"
	"chela/internal/clip"
	"chela/internal/egress"
	"chela/internal/home"
)

const (
	maxName = 100
	// minSecret is the length under which hiding a value would garble ordinary text.
	minSecret = 4
)

// A Server is one entry of mcp.json. It has a Command or a URL.
type Server struct {
	Name    string            `json:"-"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Dir     string            `json:"cwd,omitempty"` // a folder of the host that it may read
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Groups  []string          `json:"groups,omitzero"` // nil is main alone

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
func (s Server) Serves(folder string) bool {
	return slices.ContainsFunc(s.Granted(), func(g string) bool { return strings.EqualFold(g, folder) })
}

// Where names the server's program or host, without what may be a key.
func (s Server) Where() string {
	if u, err := url.Parse(s.URL); err == nil && u.Host != "" {
		return u.Scheme + "://" + u.Host
	}
	program, _, _ := strings.Cut(s.Command, " ")
	return program
}

// Login returns the name in the auth store of the server's OAuth login.
func (s Server) Login() string { return "mcp." + strings.ToLower(s.Name) }

func (s Server) check() error {
	switch {
	case s.Name == "" || len(s.Name) > maxName || clip.Line(s.Name, maxName) != s.Name:
		return fmt.Errorf("a server's name is one line of up to %d bytes", maxName)
	case (s.Command == "") == (s.URL == ""):
		return errors.New("give it either a command or a url")
	case s.URL != "" && !strings.HasPrefix(s.URL, "https://") && !strings.HasPrefix(s.URL, "http://") && !strings.HasPrefix(s.URL, "${"):
		return errors.New("its url must start with https:// or http://")
	case s.URL != "" && (len(s.Args) > 0 || len(s.Env) > 0 || s.Dir != ""):
		return errors.New("args, env and cwd are for a server with a command; send a key in headers")
	case s.Command != "" && len(s.Headers) > 0:
		return errors.New("headers are for a server with a url; pass a key in env")
	case strings.Contains(s.Command, " ") && !strings.ContainsAny(s.Command[:1], "/~."):
		return errors.New("its command must be the program alone; put the rest in args")
	}
	for name := range s.Headers {
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New("a header's name must be one word, such as Authorization")
		}
	}
	return nil
}

// Resolve returns the server with each ${NAME} in its env, headers and URL
// replaced by that secret, and the values that must never be shown.
func (s Server) Resolve(key func(name string) string) (resolved Server, secrets []string, err error) {
	err = s.Problem
	fill := func(text string) string {
		filled, used, missing := expand(text, key)
		secrets, err = append(secrets, used...), cmp.Or(err, missing)
		return filled
	}
	// People also paste keys into the file, some after a word such as Bearer.
	notice := func(name, value string) {
		if words := strings.Fields(value); len(words) > 0 && namesKey(name) && len(value) >= 2*minSecret {
			secrets = append(secrets, value, words[len(words)-1])
		}
	}
	s.URL, s.Env, s.Headers = fill(s.URL), maps.Clone(s.Env), maps.Clone(s.Headers)
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for name, value := range values {
			values[name] = fill(value)
			notice(name, values[name])
		}
	}
	for _, value := range append(slices.Collect(maps.Values(s.Env)), s.URL) {
		if u, _ := url.Parse(value); u != nil { // such as that of a database
			password, _ := u.User.Password()
			notice("password", password)
			for name, values := range u.Query() {
				notice(name, values[0])
			}
		}
	}
	if _, query, _ := strings.Cut(s.URL, "?"); len(query) >= 2*minSecret {
		secrets = append(secrets, query)
	}
	return s, secrets, err
}

func expand(text string, key func(string) string) (filled string, used []string, err error) {
	var b strings.Builder
	for {
		before, after, _ := strings.Cut(text, "${")
		name, rest, found := strings.Cut(after, "}")
		if !found {
			return b.String() + text, used, nil
		}
		name = strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(name), "env:"), "input:") // as editors write it
		if auth.CheckName(name) != nil {
			return "", nil, errors.New("what stands in ${ } must be the name of a secret, such as ${github}")
		}
		value := key(name)
		if value == "" {
			return "", nil, fmt.Errorf("there is no secret %q; chela auth set %[1]s stores it", name)
		}
		b.WriteString(before + value)
		text, used = rest, append(used, value)
	}
}

func namesKey(name string) bool {
	return slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASSW", "AUTHORIZATION", "CREDENTIAL", "COOKIE"}, func(word string) bool {
		return strings.Contains(strings.ToUpper(name), word)
	})
}

// hider returns what replaces secrets in a text, in any of their usual spellings.
func hider(secrets []string) func(string) string {
	var forms, pairs []string
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			forms = append(forms, egress.Spellings(secret)...)
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) }) // one may contain another
	for _, form := range forms {
		pairs = append(pairs, form, "[secret]")
	}
	replacer := strings.NewReplacer(pairs...)
	return func(text string) string { return strings.ToValidUTF8(replacer.Replace(text), "\uFFFD") }
}

// compact returns as JSON a value that was read from JSON.
func compact(value any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(b.String(), "\n")
}
