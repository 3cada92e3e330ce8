package explain

import (
	"cmp"
	"strings"

	"chela/internal/state/phrase"
)

// inWords translates a state, which the database and the JSON reports have in English.
// A detail may follow it after a colon or a semicolon, and stays as it is.
func inWords[State ~string](state State, l phrase.Language) string {
	name, detail := string(state), ""
	if i := strings.IndexAny(name, ":;"); i >= 0 {
		name, detail = name[:i], name[i:]
	}
	words := map[string]string{
		"waiting":                 l.Say("state.waiting"),
		"answered":                l.Say("state.answered"),
		"the model chose silence": l.Say("state.the_model_chose_silence"),
		"no trigger":              l.Say("state.no_trigger"),
		"too old to act on":       l.Say("state.too_old_to_act_on"),
		"chat not attached":       l.Say("state.chat_not_attached"),
		"sender not allowed":      l.Say("state.sender_not_allowed"),
		"stopped":                 l.Say("state.stopped"),
		"budget spent":            l.Say("state.budget_spent"),
		"model error":             l.Say("state.model_error"),
		"failed":                  l.Say("state.failed"),
		"set aside":               l.Say("state.set_aside"),
		"imported":                l.Say("state.imported"),
		"claimed":                 l.Say("state.claimed"),
		"executing":               l.Say("state.executing"),
		"prompted":                l.Say("state.prompted"),
		"waiting for the model":   l.Say("state.waiting_for_the_model"),
		"done":                    l.Say("state.done"),
		"nothing to do":           l.Say("state.nothing_to_do"),
		"missed":                  l.Say("state.missed"),
		"healthy":                 l.Say("state.healthy"),
		"down":                    l.Say("state.down"),
		"broken":                  l.Say("state.broken"),
		"delivered":               l.Say("state.delivered"),
		"waiting to be sent":      l.Say("state.waiting_to_be_sent"),
		"undeliverable":           l.Say("state.undeliverable"),
	}
	return cmp.Or(words[name], name) + detail
}
