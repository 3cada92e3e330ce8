package web

import (
	"fmt"
	"net/http"
	"strings"

	"chela/internal/assistant"
	"chela/internal/assistant/group"
	"chela/internal/base/clip"
	"chela/internal/runner/policy"
	"chela/internal/state"
	"chela/internal/state/chats"
	"chela/internal/state/models"
	"chela/internal/state/store"
)

const maxUnattached = 50

// groupControl shows and changes groups, as chela group does.
type groupControl struct {
	assistant *assistant.Assistant
	state     *state.State
}

func (c groupControl) actions() map[string]action {
	return map[string]action{
		"GET /page/groups":                 reading(c.state.Store, c.list),
		"GET /page/models":                 c.models,
		"PUT /page/groups/{group}/model":   withInput(c.setModel),
		"POST /page/groups/{group}/attach": withInput(c.attach),
		"POST /page/groups/{group}/revoke": withInput(c.revoke),
		"POST /page/detach":                withInput(c.detach),
	}
}

type shownGroup struct {
	Name     string       `json:"folder"`
	Model    string       `json:"model"` // the one in force
	OwnModel string       `json:"own_model"`
	Thinking string       `json:"thinking"`
	Network  string       `json:"network"`
	Chats    []store.Chat `json:"chats"`
	Rights   []right      `json:"rights"`
}

// A right is something that an owner has given a group, and can take back.
type right struct {
	Kind   string `json:"kind"`  // site, mount or command
	Value  string `json:"value"` // by which it is revoked
	Shown  string `json:"shown"`
	Access string `json:"access,omitempty"`
}

func rightsOf(g store.Group) []right {
	all := []right{}
	for _, entry := range g.Allow {
		all = append(all, right{"site", entry, entry, "allowed"})
	}
	for _, site := range g.Sites {
		all = append(all, right{"site", site.Host, site.Host, string(site.Access)})
	}
	for _, m := range g.Mounts {
		access := "read-only"
		if m.Writable {
			access = "writable"
		}
		all = append(all, right{"mount", m.Name, clip.Exact(m.Path), access})
	}
	for _, command := range g.Commands {
		all = append(all, right{"command", command, clip.Exact(command), ""})
	}
	return all
}

func (c groupControl) list(tx *store.Tx, _ *http.Request) any {
	type unattached struct {
		store.Chat
		Suggestion string `json:"suggestion"` // for the name of a group of its own
	}
	services := c.assistant.Services
	var groups []shownGroup
	for _, g := range tx.Groups() {
		groups = append(groups, shownGroup{
			Name: g.Name, Model: services.Models.Name(g.Model), OwnModel: g.Model, Thinking: g.Thinking,
			Network: string(services.Policy.Network(policy.Caller{Group: g.Name}, g).Mode),
			Chats:   append([]store.Chat{}, tx.Chats(g.Name)...), Rights: rightsOf(g),
		})
	}
	others := []unattached{}
	for _, chat := range tx.IgnoredChats(maxUnattached) {
		if chat.Address.Channel() != Name {
			others = append(others, unattached{chat, group.SuggestName(tx, chat)})
		}
	}
	return map[string]any{"name": c.state.Config.Current().Assistant.Name, "groups": groups, "unattached": others}
}

func (c groupControl) models(r *http.Request) (any, error) {
	return map[string]any{"models": c.assistant.Services.Models.Choices(r.Context()), "levels": models.Levels()}, nil
}

// A modelChoice is a group's own. What is empty leaves the choice to the settings.
type modelChoice struct{ Model, Thinking string }

func (c groupControl) setModel(r *http.Request, in modelChoice) (any, error) {
	words := strings.Fields("default " + in.Model + " " + in.Thinking)
	_, err := c.assistant.Commands.SetModel(r.Context(), r.PathValue("group"), words)
	return notice{}, err
}

// A chatChange names a chat, and what is to change about it.
type chatChange struct {
	Chat    string
	From    string // the group that the page showed it in, or ""
	Trigger *string
}

// attach joins a chat to a group, which it makes if need be, or changes the chat's trigger.
func (c groupControl) attach(r *http.Request, in chatChange) (any, error) {
	address, person, err := c.assistant.Hub.Parse(in.Chat)
	if err != nil {
		return nil, err
	}
	change := group.Change{Group: r.PathValue("group"), Chat: address, Trigger: in.Trigger}
	err = c.state.Store.Write(func(tx *store.Tx) {
		if tx.Chat(address).Group != in.From {
			tx.Fail(fmt.Errorf("%s was attached or detached meanwhile, so nothing was changed", address))
		}
		change.ApplyWith(tx, person)
		tx.After(c.state.Home.Wake)
	})
	if err != nil || person != "" {
		return notice{}, err
	}
	steps, err := c.assistant.Adviser.Advice(r.Context(), address)
	if err != nil {
		steps = "The chat is attached, but its settings could not be checked: " + err.Error()
	}
	return notice{steps}, nil
}

func (c groupControl) detach(_ *http.Request, in chatChange) (any, error) {
	return notice{}, group.StopHearing(c.state, chats.Address(in.Chat))
}

func (c groupControl) revoke(r *http.Request, in right) (any, error) {
	return notice{}, group.Edit(c.state, r.PathValue("group"), func(g *store.Group) error {
		switch in.Kind {
		case "site":
			return group.Disallow(g, in.Value)
		case "mount":
			return group.Unmount(g, in.Value)
		case "command":
			return group.DisallowCommand(g, in.Value)
		}
		return fmt.Errorf("%q is not a site, a mount or a command", in.Kind)
	})
}
