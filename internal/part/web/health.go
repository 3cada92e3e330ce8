package web

import (
	"net/http"
	"strconv"
	"time"

	"chela/internal/admin/doctor"
	"chela/internal/assistant"
	"chela/internal/state"
	"chela/internal/state/chats"
	"chela/internal/state/store"
)

const (
	activityRows = 20
	// overdueAfter is how long a message or a reply may wait before that is a problem.
	overdueAfter = 5 * time.Minute
)

// recently returns how far back the page reports. The store forgets older deliveries.
func recently() time.Time { return time.Now().AddDate(0, 0, -30) }

// An outcome is how a message or a task's run has ended, for the person who waits for it.
type outcome struct {
	State    string `json:"state"`
	Delivery string `json:"delivery_problem,omitempty"`
}

// outcomeOf does not call something answered or done until its reply has been sent.
func outcomeOf(tx *store.Tx, state, reply string) outcome {
	delivery := tx.Delivery(reply)
	worked := state == string(store.Answered) || state == string(store.RunDone)
	switch run := store.RunState(state); {
	case run == store.RunClaimed || run == store.RunExecuting || run == store.RunPrompted:
		state = "running"
	case worked && delivery.Failed > 0:
		state = "not delivered"
	case worked && delivery.Queued > 0:
		state = "not sent yet"
	}
	return outcome{state, delivery.Problem}
}

// healthReport serves what chela why and chela doctor tell.
type healthReport struct {
	assistant *assistant.Assistant
	state     *state.State
	checks    []doctor.Check
}

func (h healthReport) actions() map[string]action {
	return map[string]action{
		"GET /page/settings": h.settings,
		"GET /page/health":   reading(h.state.Store, h.overview),
		"GET /page/activity": reading(h.state.Store, listActivity),
		"GET /page/doctor":   h.doctor,
	}
}

// settings says what is wrong with config.json, if anything, and which language it asks for.
func (h healthReport) settings(*http.Request) (any, error) {
	settings, broken := h.state.Config.Get()
	result := map[string]any{"language": settings.Assistant.Language}
	if broken != nil {
		result["problem"] = broken.Error()
	}
	return result, nil
}

func (h healthReport) overview(tx *store.Tx, _ *http.Request) any {
	var groups []string
	for _, g := range tx.Groups() {
		groups = append(groups, g.Name)
	}
	return map[string]any{"channels": h.assistant.Reporter.About("", 0).Health(tx).Channels, "groups": groups}
}

// listActivity returns one page of what has happened.
func listActivity(tx *store.Tx, r *http.Request) any {
	type row struct {
		store.Happening
		Chat    string  `json:"chat,omitempty"` // its name
		Outcome outcome `json:"outcome"`
	}
	query := r.URL.Query()
	pageNumber, _ := strconv.Atoi(query.Get("page")) // the first is 0
	found := tx.Activity(store.Selection{
		Kind: query.Get("kind"), Group: query.Get("group"), Since: recently(),
		Problems: query.Has("problems"), Overdue: time.Now().Add(-overdueAfter),
		Offset: pageNumber * activityRows, Limit: activityRows + 1,
	})
	rows := []row{}
	for _, h := range found[:min(len(found), activityRows)] {
		rows = append(rows, row{h, tx.Chat(chats.Address(h.Place)).Name, outcomeOf(tx, h.State, h.Reply)})
	}
	return map[string]any{"rows": rows, "more": len(found) > activityRows}
}

func (h healthReport) doctor(r *http.Request) (any, error) {
	return doctor.Run(r.Context(), h.assistant, h.checks), nil
}
