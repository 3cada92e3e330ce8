package runner

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/agent/session"
	"chela/internal/state/phrase"
)

// A refusalSearch finds a request that a provider takes, after it has refused
// one for its content. Every request repeats the history, so without this one
// refused page or photo would fail all the later messages of its chat.
//
// Providers do not say which part they refused. The search guesses, tries each
// guess on a copy of the session, and keeps only the guess that works.
type refusalSearch struct {
	session  *session.Session
	epoch    func(withMemory bool) session.Epoch // a new one, for the run's model and tools
	ask      func(*session.Session) (llm.Message, error)
	notify   func(text string)
	language phrase.Language
}

// A guess is what to leave out of a request.
type guess struct {
	what     string // for the chat
	withheld session.Withheld
	memory   bool // the memory files too
}

// asRefusal returns err if the content of the request may be its cause, or nil.
func asRefusal(err error) *llm.Error {
	failure, ok := errors.AsType[*llm.Error](err)
	if ok && (failure.Kind == llm.Filtered || failure.Unexplained) {
		return failure
	}
	return nil
}

// run returns the reply to the first guess that works, or else the refusal.
func (s refusalSearch) run(refusal *llm.Error) (llm.Message, error) {
	suspects := findSuspects(s.session.Parts(), refusal)
	// An unexplained refusal may have any cause. Only the second in a row looks like a jam.
	if refusal.Unexplained && !suspects.repeated {
		return llm.Message{}, refusal
	}
	for _, g := range suspects.guesses(s.language) {
		epoch := s.epoch(!g.memory)
		epoch.Withheld = g.withheld
		trial, err := s.session.Trial(epoch)
		if err != nil {
			return llm.Message{}, err
		}
		reply, err := s.ask(trial)
		if asRefusal(err) != nil {
			continue
		}
		if err != nil {
			return llm.Message{}, err
		}
		s.notify(s.language.Say("refusal.went_on", g.what))
		return reply, s.session.StartEpoch(epoch)
	}
	if refusal.Unexplained {
		return llm.Message{}, refusal
	}
	// What is left is what the person has just said. It must not fail their next message.
	epoch := s.epoch(true)
	epoch.Withheld.Entries = slices.Concat(suspects.newWords, suspects.newResults)
	if err := s.session.StartEpoch(epoch); err != nil {
		return llm.Message{}, err
	}
	return llm.Message{}, refusal
}

// suspects are the entries of a context, sorted for guessing. The new ones came
// after the last reply, so the provider has never accepted them.
type suspects struct {
	newImages  []string
	newResults []string
	newWords   []string // of the request in hand
	lastReply  []string
	unanswered []string // the messages of runs that failed since the last reply
	images     []string
	results    []string
	earlier    []string // everything but the request in hand

	repeated bool // a run since the last reply has failed in the same way
}

func findSuspects(parts []session.Part, refusal *llm.Error) suspects {
	var s suspects
	problem, _, _ := strings.Cut(refusal.Message, " (") // the server's own words differ each time
	for _, p := range parts {
		m := p.Message
		if m.StopReason == llm.StopError || m.StopReason == llm.StopAborted { // such a message is never sent
			s.repeated = s.repeated || strings.HasPrefix(m.ErrorMessage, problem)
			continue
		}
		if m.Content.HasImage() {
			s.images = append(s.images, p.Entry)
			s.newImages = append(s.newImages, p.Entry)
		}
		if !p.Live {
			s.earlier = append(s.earlier, p.Entry)
		}
		switch {
		case m.Role == llm.Assistant:
			s = suspects{images: s.images, results: s.results, earlier: s.earlier, lastReply: []string{p.Entry}}
		case m.Role == llm.ToolResult:
			s.results = append(s.results, p.Entry)
			s.newResults = append(s.newResults, p.Entry)
		case p.Live:
			s.newWords = append(s.newWords, p.Entry)
		case !p.Summary:
			s.unanswered = append(s.unanswered, p.Entry)
		}
	}
	return s
}

// guesses returns what to try, the smallest loss first. None leaves out the words of the request in hand.
func (s suspects) guesses(l phrase.Language) []guess {
	entries := func(lists ...[]string) session.Withheld { return session.Withheld{Entries: slices.Concat(lists...)} }
	all := []guess{
		{what: l.Say("refusal.image"), withheld: session.Withheld{Images: s.newImages}},
		{what: l.Say("refusal.output"), withheld: entries(s.newResults)},
	}
	if s.newResults != nil {
		all = append(all, guess{what: l.Say("refusal.step"), withheld: entries(s.newResults, s.lastReply)})
	}
	// Older content was accepted before, so it is suspected only when a second message fails.
	if s.repeated {
		all = append(all,
			guess{what: l.Say("refusal.unanswered"), withheld: entries(s.unanswered)},
			guess{what: l.Say("refusal.exchange"), withheld: entries(s.unanswered, s.newResults, s.lastReply)},
			guess{
				what:     l.Say("refusal.images_and_output"),
				withheld: session.Withheld{Entries: s.results, Images: s.images},
			},
			guess{what: l.Say("refusal.memory"), memory: true},
			guess{what: l.Say("refusal.earlier"), withheld: session.Withheld{Entries: s.earlier, Images: s.images}},
			guess{
				what:     l.Say("refusal.earlier_and_memory"),
				withheld: session.Withheld{Entries: s.earlier, Images: s.images}, memory: true,
			},
		)
	}
	tried := []guess{{}} // the request that was refused left nothing out
	for _, g := range all {
		same := func(t guess) bool { return t.memory == g.memory && reflect.DeepEqual(t.withheld, g.withheld) }
		if !slices.ContainsFunc(tried, same) {
			tried = append(tried, g)
		}
	}
	return tried[1:]
}
