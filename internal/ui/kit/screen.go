package kit

import (
	"context"
	"time"

	"chela/internal/agent"
	"chela/internal/runner"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
	"chela/internal/tool/resource"
)

// A Screen holds a chat on a terminal that can move its cursor, until the owner leaves.
type Screen func(ctx context.Context, call *Call, chat Chat, styles resource.Styles) error

// A Chat is the terminal's conversation as a [Screen] drives it.
type Chat interface {
	// ShowOn sends all that the chat shows to a view. It comes before any other call.
	ShowOn(View)
	// Answer answers a message or a command, or without one the news. Its calls must not overlap.
	Answer(ctx context.Context, text string) error
	// News receives when there is news, such as the end of a job.
	News() <-chan struct{}
	// Approve answers a request with CODE or CODE CHOICE, also during a run.
	Approve(answer string) error

	// Request returns what the next run starts from. Its session must not be used beside a run.
	Request() runner.Request
	// Commands returns what can follow a slash.
	Commands() []ChatCommand
	// Sessions returns what /resume can go on with, the latest first.
	Sessions() ([]PastSession, error)
}

// A View shows a [Chat]. Its methods may be called from any goroutine.
type View interface {
	Follow(agent.Event)
	// Say shows Markdown that is no run's answer.
	Say(markdown string) error
	// Aside shows a remark of Chela's own.
	Aside(text string)
	// Ask puts a request to the owner. It does not wait for the answer.
	Ask(Question)
	// Steer takes the messages that were typed during the run.
	Steer() []string
}

// A Question is a request for approval, with its text in Markdown.
type Question struct {
	store.Approval
	Text     string
	Language phrase.Language // of the text, and so of the choices
}

// A ChatCommand is a command, a prompt template or a skill.
type ChatCommand struct{ Name, Usage, Help string }

// A PastSession is an earlier conversation at the terminal.
type PastSession struct {
	ID, Title string
	Modified  time.Time
}
