package web

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/agent/llm"
	"chela/internal/agent/session"
	"chela/internal/base/clip"
	"chela/internal/runner/reply"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

// maxAboutBytes is how much of a command is shown before its call is opened.
const maxAboutBytes = 2000

// A step is a reply of the model's, as its session has it.
type step struct {
	id      string
	at      time.Time
	reply   llm.Content
	results []llm.Message // of its calls, once all have ended
}

// A callState says how far a tool call has got. It is empty while the session has no result.
type callState string

const (
	callRunning callState = "running"
	callDone    callState = "done"
	callFailed  callState = "failed"
)

func stateOf(result llm.Message) callState {
	if result.IsError {
		return callFailed
	}
	return callDone
}

// A call is a tool call in a transcript.
type call struct {
	ID    string    `json:"id"`
	Tool  string    `json:"tool"`
	About string    `json:"about"` // the argument that says most
	State callState `json:"state,omitempty"`
}

// A wholeCall is what the page shows of a call that is opened.
type wholeCall struct {
	About     string           `json:"about"`
	Arguments string           `json:"arguments,omitempty"` // unless About or Diff says it all
	Diff      []reply.DiffLine `json:"diff,omitempty"`
	Result    string           `json:"result"`
}

// readSteps returns the steps of a period. A session that is gone has none.
func readSteps(h home.Home, c conversation, p store.Period) (steps []step, err error) {
	if c.session == "" {
		return nil, nil
	}
	nodes, err := session.RepliesBetween(filepath.Join(h.Sessions(c.lane.Group), c.session), p.From, p.To)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, n := range nodes {
		if n.Message.Role == llm.Assistant {
			steps = append(steps, step{id: n.ID, at: n.Time(), reply: n.Message.Content})
		} else if len(steps) > 0 {
			last := &steps[len(steps)-1]
			last.results = append(last.results, n.Message)
		}
	}
	return steps, err
}

func (s step) resultOf(c llm.Block) (llm.Message, bool) {
	i := slices.IndexFunc(s.results, func(m llm.Message) bool { return m.ToolCallID == c.ID })
	if i < 0 {
		return llm.Message{}, false
	}
	return s.results[i], true
}

// stepEntries leaves out the replies without calls. They are answers, which the store has.
func stepEntries(steps []step, sender string) (entries []entry) {
	for _, s := range steps {
		e := entry{Key: "s" + s.id, At: s.at.UnixMilli(), Sender: sender, markdown: reply.Visible(s.reply.Text())}
		for _, c := range s.reply.Calls() {
			shown := call{ID: c.ID, Tool: c.Name, About: clip.Exact(clip.Short(reply.About(c), maxAboutBytes))}
			if result, ended := s.resultOf(c); ended {
				shown.State = stateOf(result)
			}
			e.Calls = append(e.Calls, shown)
		}
		if e.Calls != nil {
			entries = append(entries, e)
		}
	}
	return entries
}

func (s step) whole(c llm.Block) wholeCall {
	result, _ := s.resultOf(c)
	whole := wholeCall{About: clip.Exact(reply.About(c)), Diff: reply.Diff(c), Result: result.Content.Text()}
	if arguments := gjson.ParseBytes(c.Arguments); whole.Diff == nil && len(arguments.Map()) > 1 {
		whole.Arguments = arguments.Get("@pretty").Raw
	}
	return whole
}
