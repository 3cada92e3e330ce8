package kit

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"chela/internal/admin/doctor"
	"chela/internal/agent"
	"chela/internal/agent/session"
	"chela/internal/assistant"
	"chela/internal/channel"
	"chela/internal/runner"
	"chela/internal/state"
	"chela/internal/state/chats"
)

// A Part is something that a build can leave out. Each field is optional.
type Part struct {
	// Channel is a messaging service.
	Channel *channel.Kind
	// Plugin adds to what runs can use.
	Plugin runner.Plugin
	// Attach adds to the assistant of an open home. checks are those of all the parts.
	Attach func(a *assistant.Assistant, checks []doctor.Check)
	// Checks are added to those of chela doctor.
	Checks []doctor.Check
	// Command is listed under Heading.
	Command func() *cobra.Command
	Heading Heading

	// Login logs in to something of the part's for chela auth login, if it has one of that name.
	Login func(ctx context.Context, call *Call, name string, device bool) (found bool, err error)
	// Protocol serves --mode json and --mode rpc.
	Protocol Protocol
	// Screen is the interactive terminal.
	Screen Screen
	// Browser is checked and installed by chela sandbox.
	Browser Browser
}

// A Heading is a section of chela --help.
type Heading string

// The headings.
const (
	Starting Heading = "Getting started:"
	Working  Heading = "People and work:"
	Finding  Heading = "Finding out:"
	Settings Heading = "Settings and additions:"
	Moving   Heading = "Moving in and out:"
)

// A Protocol lets another program drive the terminal's conversation.
type Protocol interface {
	// Events returns what reports a session's runs to out. broken is called when out fails.
	Events(out io.Writer, s *session.Session, broken func(error)) Events
	// Serve answers the commands on standard input until it or ctx ends.
	Serve(ctx context.Context, call *Call, out io.Writer, start Conversation) error
}

// Events reports the runs of one prompt at a time.
type Events interface {
	Begin(ctx context.Context, r *runner.Runner, q runner.Request)
	Follow(agent.Event)
	End(error)
}

// A Conversation is where a [Protocol] starts from.
type Conversation struct {
	// Request is what every run starts from. The protocol closes its session.
	Request runner.Request
	// Sessions is the folder for new sessions. If it is empty none is stored.
	Sessions string
	// Keep saves the files that the model sends, and returns their paths.
	Keep func([]chats.File) ([]string, error)
}

// A Browser is the programs with which the model browses.
type Browser interface {
	// Check tries them on a sandbox backend.
	Check(ctx context.Context, call *Call, backend string) (BrowserReport, error)
	// Install installs what Chela can of them.
	Install(ctx context.Context, call *Call) error
}

// A BrowserReport is the outcome of [Browser.Check].
type BrowserReport struct {
	Data        any // for --json
	Text        string
	Installable bool // [Browser.Install] would fix something
}

// Parts are those of one build.
type Parts []Part

// Channels returns the messaging services, by name.
func (all Parts) Channels() (kinds []channel.Kind) {
	for _, p := range all {
		if p.Channel != nil {
			kinds = append(kinds, *p.Channel)
		}
	}
	slices.SortFunc(kinds, func(a, b channel.Kind) int { return cmp.Compare(a.Name, b.Name) })
	return kinds
}

// ChannelNames returns the names of [Parts.Channels].
func (all Parts) ChannelNames() (names []string) {
	for _, kind := range all.Channels() {
		names = append(names, kind.Name)
	}
	return names
}

// Checks returns what the parts add to chela doctor.
func (all Parts) Checks() (checks []doctor.Check) {
	for _, p := range all {
		checks = append(checks, p.Checks...)
	}
	return checks
}

// Protocol returns nil if the build has none.
func (all Parts) Protocol() Protocol {
	for _, p := range all {
		if p.Protocol != nil {
			return p.Protocol
		}
	}
	return nil
}

// Screen returns nil if the build has none.
func (all Parts) Screen() Screen {
	for _, p := range all {
		if p.Screen != nil {
			return p.Screen
		}
	}
	return nil
}

// Browser returns nil if the build has none.
func (all Parts) Browser() Browser {
	for _, p := range all {
		if p.Browser != nil {
			return p.Browser
		}
	}
	return nil
}

func (all Parts) newAssistant(s *state.State) *assistant.Assistant {
	var plugins []runner.Plugin
	for _, p := range all {
		if p.Plugin != nil {
			plugins = append(plugins, p.Plugin)
		}
	}
	a := assistant.New(s, all.Channels(), plugins...)
	for _, p := range all {
		if p.Attach != nil {
			p.Attach(a, all.Checks())
		}
	}
	return a
}
