package importer

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"chela/internal/part/mcp"
)

// A foundServer is an MCP server as its source had it.
type foundServer struct {
	server    mcp.Server
	transport string
	off       bool
	limited   bool // only some of its tools could be used freely
	hasLogin  bool
	hasCert   bool
}

// addServer carries an MCP server, for main alone, with the source's variables filled in.
func (m *move) addServer(found foundServer, env variables) {
	name := found.server.Name
	file := mcp.Open(m.state.Home)
	carried := m.ledger.serverOnce(file, name, func() error {
		switch {
		case found.off:
			return errors.New("it is switched off")
		case found.limited:
			return errors.New("its tools were limited; add it with chela mcp add, and limit them in main's tool list")
		case found.transport == "sse" || found.transport == "" && strings.HasSuffix(found.server.URL, "/sse"):
			return errors.New("the old SSE transport is not supported; add its HTTP address with chela mcp add")
		case found.hasCert:
			return errors.New("client certificates are not supported")
		}
		server, err := fillServer(found.server, env)
		if err != nil {
			return err
		}
		return saveServer(file, server)
	})
	if carried && found.hasLogin {
		m.report.leave("the login to "+name, "run chela auth login %s", name)
	}
}

// serverTitle names a server in the report and in the ledger.
func serverTitle(name string) string { return "the MCP server " + name }

// serverOnce is [ledger.once] for a server. It reports that the server's program reaches no host,
// for as long as that is so.
func (l *ledger) serverOnce(file *mcp.File, name string, carry func() error) bool {
	if !l.once(serverTitle(name), carry) {
		return false
	}
	s, err := file.Find(name)
	if err == nil && s.Hosts != nil && len(s.Hosts) == 0 {
		l.report.leave("the network of "+name, "it reaches no host until you list its hosts in mcp.json, "+
			"with any registry that npx or uvx downloads it from")
	}
	return true
}

// fillServer leaves no ${NAME}, which here would be filled from the owner's secrets.
func fillServer(s mcp.Server, env variables) (_ mcp.Server, failure error) {
	fill := func(text string) string {
		filled, err := env.expand(text)
		if err != nil {
			failure = errors.New(err.Error() + "; add it with chela mcp add")
		} else if strings.Contains(filled, "${") {
			failure = errors.New("it has a ${NAME}; add it with chela mcp add")
		}
		return filled
	}
	for _, text := range []*string{&s.Command, &s.URL, &s.Dir} {
		*text = fill(*text)
	}
	for i, argument := range s.Args {
		s.Args[i] = fill(argument)
	}
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			values[name] = fill(values[name])
		}
	}
	return s, failure
}

func saveServer(file *mcp.File, s mcp.Server) error {
	here, err := file.Find(s.Name)
	if err == nil && here.Command == s.Command && slices.Equal(here.Args, s.Args) && here.URL == s.URL {
		return errAlready
	}
	return file.Add(s)
}
