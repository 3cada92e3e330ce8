package web

import (
	"maps"
	"net/http"

	"chela/internal/state/store"
)

// An action is a request of the sections other than the chat. Its result is sent as JSON.
// Only an owner can ask, so an error is shown as it is.
type action func(*http.Request) (any, error)

// maxActionBody has room for the largest memory file, escaped as JSON.
const maxActionBody = 4 << 20

func (act action) serve(w http.ResponseWriter, r *http.Request, _ Credential) error {
	r.Body = http.MaxBytesReader(w, r.Body, maxActionBody)
	result, err := act(r)
	if err != nil {
		return badRequest(err)
	}
	return writeJSON(w, http.StatusOK, result)
}

// withInput makes an action of a function that takes the request's JSON body.
func withInput[Input any](act func(*http.Request, Input) (any, error)) action {
	return func(r *http.Request) (any, error) {
		var in Input
		if err := decodeJSON(r.Body, &in); err != nil {
			return nil, err
		}
		return act(r, in)
	}
}

// reading makes an action of a function that only reads the store.
func reading(db *store.Store, gather func(*store.Tx, *http.Request) any) action {
	return func(r *http.Request) (any, error) {
		return store.Get(db, func(tx *store.Tx) any { return gather(tx, r) })
	}
}

// A notice is the result of a change. It has a text if the owner has more to do.
type notice struct {
	Text string `json:"notice,omitempty"`
}

// controlActions returns the actions by their patterns.
func controlActions(b *board) map[string]action {
	a := b.assistant
	all := groupControl{assistant: a, state: b.state}.actions()
	maps.Copy(all, memoryControl{state: b.state}.actions())
	maps.Copy(all, taskControl{tasks: a.Tasks, state: b.state}.actions())
	maps.Copy(all, costReport{reporter: a.Reporter, store: b.state.Store}.actions())
	maps.Copy(all, healthReport{assistant: a, state: b.state, checks: b.checks}.actions())
	maps.Copy(all, policyControl{state: b.state}.actions())
	return all
}
