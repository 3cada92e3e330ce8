package configure

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/runner/clients"
	"chela/internal/runner/policy"
	"chela/internal/state"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

const maxValueBytes = 200

// A setting is a key of config.json that the model may ask to change.
type setting struct {
	state      *state.State
	key, usage string
	inForce    func(*config.Config) string                   // what an empty value means; may be nil
	check      func(ctx context.Context, value string) error // beyond what config checks; may be nil
	// warning returns what the question says of follow. It may be nil.
	warning func(phrase.Language) string
	// follow changes what the database holds in the setting's place. It may be nil.
	follow func(tx *store.Tx, before *config.Config)
}

// Settings returns the options that are keys of config.json.
func Settings(s *state.State, models *clients.Models) Options {
	canOpen := func(ctx context.Context, model string) error {
		_, _, err := models.Open(ctx, model)
		return err
	}
	option := func(name string, t setting) Option {
		t.state = s
		return Option{Name: name, Usage: t.describe, Propose: t.propose}
	}
	return Options{
		option("name", setting{
			key: "assistant.name", usage: "yours; @NAME wakes you in groups", follow: followName,
		}),
		option("language", setting{key: "assistant.language", usage: "en or zh, for what Chela itself says"}),
		option("timezone", setting{
			key: "assistant.timezone", usage: "such as Europe/Paris; tasks that exist keep theirs",
			inForce: func(c *config.Config) string { return c.Zone.String() },
		}),
		option("model", setting{
			key: "agents.defaults.model", usage: "PROVIDER/ID, for main and each group without its own",
			check: canOpen, follow: followModel,
			warning: func(l phrase.Language) string { return l.Say("configure.model_too") },
			inForce: func(*config.Config) string { return models.Name("") },
		}),
		option("budget", setting{key: "agents.defaults.daily_budget_usd", usage: "dollars a day"}),
		option("transcription_model", setting{
			key: "assistant.transcription_model", usage: "PROVIDER/ID that reads voice notes",
		}),
		option("speech_model", setting{key: "assistant.speech_model", usage: "PROVIDER/ID that speaks voice notes"}),
		option("voice", setting{key: "assistant.voice", usage: "one of the speech model's voices"}),
	}
}

func (s setting) describe() string {
	return fmt.Sprintf("%s. Now: %s", s.usage, s.shown(s.state.Config.Current()))
}

func (s setting) shown(c *config.Config) string {
	value, _ := c.Get(s.key) // the key is one of the table's
	if value == "" && s.inForce != nil {
		value = s.inForce(c)
	}
	if value == "" {
		return c.Assistant.Language.Say("configure.default")
	}
	return clip.Code(clip.Exact(fmt.Sprint(value)), 8*maxValueBytes)
}

func (s setting) propose(ctx context.Context, _ policy.Caller, value string) (Change, error) {
	before := s.state.Config.Current()
	if before.IsFromEnvironment(s.key) {
		origins := before.Origins(s.key)
		return Change{}, fmt.Errorf("the variable %s sets it, so the owner must change that on Chela's machine",
			origins[len(origins)-1].Place)
	}
	if len(value) > maxValueBytes {
		return Change{}, errors.New("the value is too long")
	}
	after, err := config.Try(s.state.Home, s.key, value)
	if err != nil {
		return Change{}, err
	}
	if s.check != nil {
		if err := s.check(ctx, value); err != nil {
			return Change{}, err
		}
	}
	save := func(context.Context) (string, error) {
		if err := s.save(before, value); err != nil {
			return "", err
		}
		return after.Assistant.Language.Say("configure.saved", s.key, s.shown(after)), nil
	}
	question := before.Assistant.Language.Say("configure.question", s.key, s.shown(before), s.shown(after))
	if s.warning != nil {
		question += "\n\n" + s.warning(before.Assistant.Language)
	}
	return Change{Question: question, Make: save}, nil
}

func (s setting) save(before *config.Config, value string) error {
	if err := config.Set(s.state.Home, s.key, value); err != nil {
		return err
	}
	defer s.state.Home.Wake()
	if s.follow == nil {
		return nil
	}
	return s.state.Store.Write(func(tx *store.Tx) { s.follow(tx, before) })
}

// followName gives the default trigger back to the chats whose own trigger is the old name.
func followName(tx *store.Tx, before *config.Config) {
	for _, group := range tx.Groups() {
		for _, chat := range tx.Chats(group.Name) {
			if strings.EqualFold(chat.Trigger, "@"+before.Assistant.Name) {
				chat.Trigger = ""
				tx.SaveChat(chat)
			}
		}
	}
}

// followModel drops the model that /model gave main, which would hide the new one.
func followModel(tx *store.Tx, _ *config.Config) {
	group := tx.MustGroup(home.Main)
	group.Model = ""
	tx.SaveGroup(group)
}
