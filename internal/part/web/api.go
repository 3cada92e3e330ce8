package web

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"chela/internal/assistant/command"
	"chela/internal/base/textfile"
	"chela/internal/state/store"
)

const maxKeyBytes = 200

// api serves programs: the HTTP API and webhooks.
type api struct {
	board *board
	gate  *gate
	store *store.Store
}

// An answer is what became of a message that a program posted.
type answer struct {
	ID     string     `json:"id"`
	Status store.Fate `json:"status"`
	Detail string     `json:"detail,omitempty"`
	Text   string     `json:"text"`
	Files  []file     `json:"files,omitempty"`
}

// thread keeps each token's conversation apart from the page's and from the others'.
func (c Credential) thread() string {
	if c.Kind == Token {
		return c.ID
	}
	return ""
}

// source returns the key under which a credential's message is stored.
func (c Credential) source(id string) string { return Name + ":" + c.ID + " " + id }

// A postFunc stores a message under the key source, as part of tx.
type postFunc func(tx *store.Tx, source string)

// storeOnce calls post unless the request repeats an earlier one, and returns the message's id.
func storeOnce(db *store.Store, r *http.Request, c Credential, post postFunc) (string, error) {
	id := cmp.Or(r.Header.Get("Idempotency-Key"), rand.Text())
	if len(id) > maxKeyBytes {
		return "", badRequest(fmt.Errorf("the Idempotency-Key is longer than %d bytes", maxKeyBytes))
	}
	return id, db.Write(func(tx *store.Tx) {
		if _, known := tx.MessageFrom(c.source(id)); !known {
			post(tx, c.source(id))
		}
	})
}

// decodeBody obeys the charset that a request declares, or else a byte order mark.
func decodeBody(r *http.Request, body []byte) ([]byte, error) {
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // a bad type declares nothing
	text, err := textfile.DecodeAs(parameters["charset"], body)
	if err != nil {
		return nil, fmt.Errorf("the body %w", err)
	}
	return text, nil
}

func (a *api) serveHook(w http.ResponseWriter, r *http.Request, c Credential) error {
	payload, err := readBody(w, r)
	if err != nil {
		return err
	}
	text, err := decodeBody(r, payload)
	if err != nil {
		return badRequest(err)
	}
	id, err := storeOnce(a.store, r, c, func(tx *store.Tx, source string) {
		a.board.postHook(tx, c.Group, source, string(text))
	})
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusAccepted, map[string]string{"id": id})
}

func (a *api) serveAsk(w http.ResponseWriter, r *http.Request, c Credential) error {
	var in struct {
		Text string `json:"text"`
	}
	if err := readJSON(w, r, &in); err != nil {
		return err
	}
	if err := checkQuestion(in.Text); err != nil {
		return badRequest(err)
	}
	id, err := storeOnce(a.store, r, c, func(tx *store.Tx, source string) {
		a.board.post(tx, c.Group, c.thread(), source, store.Message{SenderName: "API", Text: in.Text})
	})
	if err != nil {
		return err
	}
	r.SetPathValue("id", id)
	return a.serveAnswer(w, r, c)
}

// checkQuestion refuses a text whose answer the API could not return.
func checkQuestion(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New(`there is no message; send {"text": "..."}`)
	}
	// What follows /new would become a second message, which has no id to ask for.
	if c, _, ok := command.Parse(text); ok && c.Name == command.New && command.After(text) != "" {
		return errors.New("send /new alone, and the message in the next request")
	}
	return nil
}

// serveAnswer waits for a message's answer, and streams it if asked to.
func (a *api) serveAnswer(w http.ResponseWriter, r *http.Request, c Credential) error {
	m, result, err := a.findAnswer(c, r.PathValue("id"))
	if err != nil {
		return err
	}
	var events *stream
	if strings.Contains(r.Header.Get("Accept"), "text/event-stream") {
		events = newStream(w)
		events.send("accepted", map[string]string{"id": result.ID})
	}
	var sent string
	err = a.gate.watch(r, Token, events, func(stored bool) (done bool, err error) {
		if stored {
			m, result, err = a.findAnswer(c, result.ID)
		}
		run := a.board.watchers.activity(m.Lane)
		if events != nil && m.State == store.Pending && run.Through >= m.ID {
			sendDraft(events, sent, run.Draft)
			sent = run.Draft
		}
		return m.State == store.Done, err
	})
	switch {
	case events == nil && err != nil:
		return err
	case events == nil:
		return writeJSON(w, http.StatusOK, result)
	case err != nil:
		events.send("error", map[string]string{"error": err.Error()})
	default:
		events.send("answer", result)
	}
	return nil
}

func sendDraft(events *stream, sent, draft string) {
	more, grew := strings.CutPrefix(draft, sent)
	if !grew {
		events.send("reset", struct{}{})
	}
	if more != "" {
		events.send("delta", map[string]string{"text": more})
	}
}

func (a *api) findAnswer(c Credential, id string) (m store.Message, result answer, err error) {
	err = a.store.Read(func(tx *store.Tx) {
		var known bool
		m, known = tx.MessageFrom(c.source(id))
		if !known {
			tx.Fail(errNoSuchItem)
		}
		result = answer{ID: id, Status: m.Fate, Detail: m.Detail}
		if m.Reply == "" {
			return
		}
		lane, _ := tx.Lane(m.Lane)
		for _, part := range tx.SaidAbout(lane, m.Reply) {
			result.Text = strings.TrimSpace(result.Text + "\n\n" + part.Chunk.Markup)
			result.Files = append(result.Files, filesOf("/api", lane, part)...)
		}
	})
	return m, result, err
}
