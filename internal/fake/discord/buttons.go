package discord

import (
	"net/http"
	"slices"
	"time"
	"unicode/utf8"
)

// tapDeadline is how long a tap can be acknowledged.
const tapDeadline = 3 * time.Second

// A Button is a component of a message.
type Button struct {
	Type     int    `json:"type"`
	Style    int    `json:"style"`
	Label    string `json:"label"`
	ID       string `json:"custom_id"`
	Disabled bool   `json:"disabled"`
}

type row struct {
	Type    int      `json:"type"`
	Buttons []Button `json:"components"`
}

func validRows(rows []row) bool {
	var ids []string
	for _, r := range rows {
		if r.Type != 1 || len(r.Buttons) < 1 || len(r.Buttons) > 5 {
			return false
		}
		for _, b := range r.Buttons {
			validID := b.ID != "" && len(b.ID) <= 100 && !slices.Contains(ids, b.ID)
			validLabel := b.Label != "" && utf8.RuneCountInString(b.Label) <= 80
			if b.Type != 2 || b.Style < 1 || b.Style > 4 || !validID || !validLabel {
				return false
			}
			ids = append(ids, b.ID)
		}
	}
	return len(rows) <= 5
}

// A tap is any interaction.
type tap struct {
	isCommand bool
	token     string
	answered  bool
	at        time.Time
}

// Tap has a person press a button of a message in a channel, as their app last showed it.
func (s *Server) Tap(from ID, on Sent, button Button) {
	s.mu.Change(func() {
		s.interact(from, on.Channel, on.ID, object{"component_type": 2, "custom_id": button.ID})
	})
}

// interact announces a tap on a message, or without one a command.
func (s *Server) interact(from, in, on ID, data object) {
	id := s.newID(0)
	s.taps[id] = &tap{isCommand: on == 0, token: "token-" + id.String(), at: time.Now()}
	for _, session := range s.sessions { // it needs no intent
		event := object{
			"id": id, "application_id": AppID, "type": 2, "token": s.taps[id].token, "version": 1,
			"channel_id": in, "data": data,
		}
		if on != 0 {
			event["type"] = 3
			event["message"] = s.object(s.channels[in].find(on), session.host)
		}
		if in == Direct {
			event["user"] = user(from)
		} else {
			event["guild_id"] = Guild
			event["member"] = object{"user": user(from)}
		}
		session.add("INTERACTION_CREATE", event)
	}
}

// UnansweredTaps returns for how many taps and commands the bot has sent no valid acknowledgement, however late.
func (s *Server) UnansweredTaps() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.taps {
		if !t.answered {
			n++
		}
	}
	return n
}

func (s *Server) answerTap(r *request) any {
	unknown := &refusal{status: http.StatusNotFound, Code: 10062, Message: "Unknown interaction"}
	t := s.taps[parseID(r.PathValue("id"))]
	switch {
	case t == nil || t.token != r.PathValue("token"):
		return unknown
	case t.answered:
		return &refusal{Code: 40060, Message: "Interaction has already been acknowledged."}
	case t.isCommand && (r.body.Type != 4 || r.body.Answer.Content == "" || r.body.Answer.Flags != 1<<6):
		return invalidForm() // of the answers that Discord takes, only one that others cannot see is played here
	case !t.isCommand && r.body.Type != 6: // the only kind of answer that needs no data
		return invalidForm()
	}
	t.answered = true
	if time.Since(t.at) > tapDeadline {
		return unknown
	}
	return nil
}
