package outbox

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/base/clip"
	"chela/internal/runner/reply"
	"chela/internal/state/phrase"
)

// The most bytes of each that a status shows.
const (
	maxRemark = 400
	maxStep   = 120
)

// An activity is what a run is doing.
type activity struct {
	begun   bool        // it has called a tool
	remark  string      // the model's latest words before a call
	calls   []llm.Block // those that are running, the oldest first
	through int64       // the last message that the run has taken in
}

func (a *activity) follow(e agent.Event) {
	switch {
	case e.Type == agent.Replied && len(e.Message.Content.Calls()) > 0:
		a.remark = cmp.Or(reply.Visible(e.Message.Content.Text()), a.remark)
	case e.Type == agent.CallStarted:
		a.begun = true
		a.calls = append(a.calls, e.Call)
	case e.Type == agent.CallEnded:
		a.calls = slices.DeleteFunc(slices.Clone(a.calls), func(call llm.Block) bool { return call.ID == e.Call.ID })
	}
}

// describe returns the status as Markdown. Commands and paths show only in private.
func (a *activity) describe(language phrase.Language, elapsed time.Duration, private bool) string {
	var lines []string
	mayNameAPath := strings.ContainsAny(a.remark, "`/\\")
	if a.remark != "" && (private || !mayNameAPath) {
		lines = append(lines, clip.Line(a.remark, maxRemark))
	}
	step := language.Say("progress.thinking")
	if len(a.calls) > 0 {
		step = stepOf(language, a.calls[0].Name)
	}
	lines = append(lines, "⏳ "+step+" · "+roughly(language, elapsed))
	if private && len(a.calls) > 0 {
		lines = append(lines, clip.Code(detailOf(a.calls[0]), maxStep))
	}
	return strings.Join(lines, "\n\n")
}

func stepOf(language phrase.Language, tool string) string {
	switch tool {
	case "bash":
		return language.Say("progress.command")
	case "web_search", "web_fetch", "browser":
		return language.Say("progress.web")
	case "read", "write", "edit", "grep", "find", "ls":
		return language.Say("progress.files")
	}
	return language.Say("progress.tool")
}

func detailOf(call llm.Block) string {
	if call.Name == "bash" {
		return reply.About(call)
	}
	return call.Name + " " + reply.About(call)
}

// roughly grows coarser with time, since each change of the text costs a request.
func roughly(language phrase.Language, elapsed time.Duration) string {
	if elapsed >= time.Minute {
		return language.Say("progress.minutes", int(elapsed.Minutes()))
	}
	if elapsed >= 10*time.Second {
		elapsed = elapsed.Truncate(10 * time.Second)
	}
	return language.Say("progress.seconds", int(elapsed.Seconds()))
}
