package group

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/assistant/hub"
	"chela/internal/runner/approval"
	"chela/internal/runner/policy"
	"chela/internal/sandbox"
	"chela/internal/state/chats"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

// A Registrar changes groups at the request of main's model.
type Registrar struct {
	Home   home.Home
	Config config.Source
	Store  *store.Store
	Mounts sandbox.Rules
	Rights func(policy.Caller, store.Group) policy.Rights
	Hub    *hub.Hub
}

type registerArgs struct {
	Group   string          `json:"folder"`
	Chat    string          `json:"chat"`
	Trigger *string         `json:"trigger"`
	Senders *[]chats.Person `json:"senders"`
	Mounts  *[]store.Mount  `json:"mounts"`
	Allow   []string        `json:"allow"`
}

// Tool returns register_group, for a run of main's.
func (r Registrar) Tool(c policy.Caller, asker approval.Asker) agent.Tool {
	const description = "Create or change a group. An owner is asked if that widens rights. " +
		"inspect lists the chats."
	const schema = `{"type": "object", "required": ["folder"], "properties": {
		"folder": {"type": "string"},
		"chat": {"type": "string", "description": "Address to attach"},
		"trigger": {"type": "string", "description": "Wake word, or none"},
		"senders": {"type": "array", "items": {"type": "string"}, "description": "Ids of the only people heard"},
		"mounts": {"type": "array", "description": "All its host folders", "items": {"type": "object", "properties": {
			"path": {"type": "string"}, "writable": {"type": "boolean"}}}},
		"allow": {"type": "array", "items": {"type": "string"}, "description": "More hosts that it may reach"}}}`
	run := func(_ context.Context, _ agent.Call, a registerArgs) (llm.Content, error) {
		change, err := r.change(a)
		if err != nil {
			return nil, err
		}
		return llm.Text("The group " + change.Group + " is saved."), r.register(c, asker, change)
	}
	return agent.Define("register_group", description, schema, run).InOrder()
}

// register makes a change at once if it adds no right, and otherwise asks an owner.
func (r Registrar) register(c policy.Caller, asker approval.Asker, change Change) error {
	creation, err := r.describeCreation(c, change.Group)
	if err != nil {
		return err
	}
	var widening []string
	var request string
	err = r.Store.Write(func(tx *store.Tx) {
		r.vet(tx, change)
		widening = change.Widening(tx, asker.Language)
		if _, exists := tx.Group(change.Group); !exists {
			widening = slices.Concat(creation, widening)
		}
		if widening != nil {
			request = change.Propose(tx)
			return
		}
		change.Apply(tx)
		tx.After(r.Home.Wake)
	})
	if err != nil || widening == nil {
		return err
	}
	question := asker.Language.Say("group.question", change.Group, strings.Join(widening, "\n- "))
	return asker.Require(store.ForGroup, request, question)
}

// describeCreation lists the rights that a new group of that name would have and its maker lacks.
func (r Registrar) describeCreation(maker policy.Caller, name string) ([]string, error) {
	own, err := r.Store.Group(maker.Group)
	if err != nil {
		return nil, err
	}
	fresh := r.Rights(policy.Caller{Group: name, Origin: store.Remote}, store.Group{Name: name})
	l := r.Config.Language()
	extra := fresh.Beyond(r.Rights(maker, own), l)
	if extra == nil {
		return nil, nil
	}
	return []string{l.Say("group.create", maker.Group, strings.Join(extra, ", "))}, nil
}

func (r Registrar) change(a registerArgs) (c Change, err error) {
	c = Change{Group: a.Group, Trigger: a.Trigger, Senders: a.Senders, Allow: a.Allow}
	if a.Chat != "" {
		if c.Chat, _, err = r.Hub.Parse(a.Chat); err != nil {
			return c, err
		}
	}
	if a.Mounts == nil {
		return c, nil
	}
	mounts := []store.Mount{}
	for _, m := range *a.Mounts {
		if !filepath.IsAbs(m.Path) && !strings.HasPrefix(m.Path, "~") {
			return c, fmt.Errorf("the mount %q is not an absolute path on the host", m.Path)
		}
		if mounts, err = WithMount(r.Mounts, mounts, m.Path, m.Writable); err != nil {
			// The reason would tell the model what exists on the host.
			return c, outsideRoots(m.Path)
		}
	}
	c.Mounts = &mounts
	return c, nil
}

// vet fails tx for what not even an approval lets the model do.
func (r Registrar) vet(tx *store.Tx, c Change) {
	g := c.group(tx)
	changesChats := c.Chat != "" || c.Trigger != nil || c.Senders != nil
	if g.Name == home.Main && changesChats || tx.Chat(c.Chat).Group == home.Main {
		tx.Fail(errors.New("main's chats are changed only by pairing or on the command line"))
	}
	if c.Mounts == nil {
		return
	}
	for _, m := range *c.Mounts {
		if !hasMount(g, m) && !r.withinRoots(m.Path) {
			tx.Fail(outsideRoots(m.Path))
		}
	}
}

func (r Registrar) withinRoots(path string) bool {
	return slices.ContainsFunc(r.Config.Current().Sandbox.MountRoots, func(root string) bool {
		vetted, err := r.Mounts.Folder(root)
		return err == nil && strings.HasPrefix(path+"/", vetted.Source+"/")
	})
}

func outsideRoots(path string) error {
	return fmt.Errorf("%s is not a folder within sandbox.mount_roots that may be mounted; "+
		"the owner can try chela group mount", path)
}
