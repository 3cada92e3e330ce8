// Package group makes, changes and removes groups: their chats, who is heard
// in them, and what their sandboxes may reach.
package group

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/base/clip"
	"chela/internal/sandbox"
	"chela/internal/state/chats"
	"chela/internal/state/home"
	"chela/internal/state/netpolicy"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// NoTrigger is the trigger that makes every message wake the assistant.
const NoTrigger = "none"

// A Change creates a group if need be, and changes the parts that it names.
type Change struct {
	Group   string          `json:"folder"`
	Chat    chats.Address   `json:"chat,omitempty"`    // to attach; Trigger and Senders then concern only it
	Trigger *string         `json:"trigger,omitempty"` // empty: the default
	Senders *[]chats.Person `json:"senders,omitempty"` // empty: everyone
	Mounts  *[]store.Mount  `json:"mounts,omitempty"`  // all of them
	Allow   []string        `json:"allow,omitempty"`   // more network entries
}

// Apply makes the change, and returns the group.
func (c Change) Apply(tx *store.Tx) store.Group {
	tx.Fail(c.check())
	g := c.group(tx)
	if c.Mounts != nil {
		g.Mounts = *c.Mounts
	}
	for _, entry := range c.Allow {
		if !slices.Contains(g.Allow, entry) {
			g.Allow = append(g.Allow, entry)
		}
	}
	tx.SaveGroup(g)
	for _, chat := range c.chats(tx, g.Name) {
		if chat.Group != g.Name {
			chat = Detach(tx, chat)
			chat.Group = g.Name
			chat.AttachedAt = time.Now()
		}
		if c.Trigger != nil {
			chat.Trigger = strings.TrimSpace(*c.Trigger)
			chat.NoTrigger = chat.Trigger == NoTrigger
			if chat.NoTrigger {
				chat.Trigger = ""
			}
		}
		if c.Senders != nil {
			chat.Senders = *c.Senders
		}
		tx.SaveChat(chat)
	}
	return g
}

// Detach takes a chat from its group, and returns it without that group's rules.
// Someone whose private chat leaves main is no longer an owner.
func Detach(tx *store.Tx, chat store.Chat) store.Chat {
	if chat.Group == home.Main {
		tx.SetOwner(chats.Person(chat.Address), false) // where the address shows the person, it is their id
	}
	chat = store.Chat{Address: chat.Address, Name: chat.Name, Private: chat.Private, IgnoredAt: chat.IgnoredAt}
	tx.SaveChat(chat)
	return chat
}

func (c Change) check() error {
	if err := home.CheckGroupName(c.Group); err != nil {
		return err
	}
	for _, entry := range c.Allow {
		if err := netpolicy.CheckEntry(entry); err != nil {
			return err
		}
	}
	if c.Trigger != nil && (len(*c.Trigger) > 100 || strings.Contains(*c.Trigger, "\n")) {
		return errors.New("a trigger is one short word or phrase")
	}
	if c.Senders == nil {
		return nil
	}
	for _, p := range *c.Senders {
		if err := CheckPerson(p); err != nil {
			return err
		}
	}
	return nil
}

// CheckPerson reports whether p has the form of a person's id.
func CheckPerson(p chats.Person) error {
	name, id, _ := strings.Cut(string(p), ":")
	if name == "" || id == "" || strings.ContainsAny(string(p), " \n`") || name != strings.ToLower(name) {
		return fmt.Errorf("%q is not a person's id, such as telegram:42; "+
			"names do not count, and chela why shows the ids", p)
	}
	return nil
}

// group returns the group as it is, in the letter case that it was made with.
func (c Change) group(tx *store.Tx) store.Group {
	g, _ := tx.Group(c.Group)
	g.Name = cmp.Or(g.Name, c.Group)
	return g
}

// chats returns the chats that the change concerns.
func (c Change) chats(tx *store.Tx, group string) []store.Chat {
	if c.Chat != "" {
		return []store.Chat{tx.Chat(c.Chat)}
	}
	chats := tx.Chats(group)
	if len(chats) == 0 && (c.Trigger != nil || c.Senders != nil) {
		tx.Fail(fmt.Errorf("%s has no chat for a trigger or senders to apply to; name one", group))
	}
	return chats
}

// Widening lists, for an owner to read, the rights that the change would add.
func (c Change) Widening(tx *store.Tx, l phrase.Language) []string {
	tx.Fail(c.check())
	g := c.group(tx)
	var adds []string
	for _, chat := range c.chats(tx, g.Name) {
		name := fmt.Sprintf("%s (%s)", clip.Code(chat.Name, 60), clip.Code(string(chat.Address), 200))
		if chat.Group != g.Name {
			adds = append(adds, l.Say("group.attach", name, cmp.Or(chat.Group, l.Say("group.none"))))
		}
		if c.Trigger != nil && strings.TrimSpace(*c.Trigger) == NoTrigger && !chat.NoTrigger {
			adds = append(adds, l.Say("group.no_trigger", name))
		}
		if c.Senders != nil && len(chat.Senders) > 0 && (len(*c.Senders) == 0 || !subset(*c.Senders, chat.Senders)) {
			adds = append(adds, l.Say("group.hear", describeSenders(*c.Senders, l), name))
		}
	}
	if c.Mounts != nil {
		for _, m := range *c.Mounts {
			if !hasMount(g, m) {
				adds = append(adds, describeMount(m, l))
			}
		}
	}
	for _, entry := range c.Allow {
		if !slices.Contains(g.Allow, entry) {
			adds = append(adds, l.Say("group.connect", clip.Code(clip.Exact(entry), 300)))
		}
	}
	return adds
}

func describeMount(m store.Mount, l phrase.Language) string {
	path := clip.Code(clip.Exact(m.Path), 4096)
	if m.Writable {
		return l.Say("group.mount_writable", path)
	}
	return l.Say("group.mount", path)
}

// hasMount reports whether a group already has all that m would give it.
func hasMount(g store.Group, m store.Mount) bool {
	return slices.ContainsFunc(g.Mounts, m.IsWithin)
}

func subset(some, all []chats.Person) bool {
	return !slices.ContainsFunc(some, func(p chats.Person) bool { return !slices.Contains(all, p) })
}

func describeSenders(senders []chats.Person, l phrase.Language) string {
	if len(senders) == 0 {
		return l.Say("group.everyone")
	}
	return clip.Code(strings.Trim(fmt.Sprint(senders), "[]"), 4096)
}

// WithMount returns mounts with a folder that the rules allow added to them.
func WithMount(rules sandbox.Rules, mounts []store.Mount, path string, writable bool) ([]store.Mount, error) {
	vetted, err := rules.Folder(path)
	if err != nil {
		return nil, err
	}
	mounts = slices.Clone(mounts)
	if i := slices.IndexFunc(mounts, func(m store.Mount) bool { return m.Path == vetted.Source }); i >= 0 {
		mounts[i].Writable = writable
		return mounts, nil
	}
	base := strings.Map(func(r rune) rune {
		if strings.ContainsRune(":,\"\\", r) || r < ' ' {
			return '_'
		}
		return r
	}, filepath.Base(vetted.Source))
	name := base
	for n := 2; name == "home" || slices.ContainsFunc(mounts, func(m store.Mount) bool { return m.Name == name }); n++ {
		name = fmt.Sprint(base, "-", n)
	}
	return append(mounts, store.Mount{Name: name, Path: vetted.Source, Writable: writable}), nil
}

// SuggestName returns a free group name for a chat.
func SuggestName(tx *store.Tx, chat store.Chat) string {
	isSeparator := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	words := strings.FieldsFunc(strings.ToLower(chat.Name), isSeparator)
	base := cmp.Or(clip.Head(strings.Join(words, "-"), 40), chat.Address.Channel())
	name := base
	for n := 2; ; n++ {
		if _, taken := tx.Group(name); !taken && home.CheckGroupName(name) == nil {
			return name
		}
		name = fmt.Sprint(base, "-", n)
	}
}

// AttachOwner makes a person an owner, and joins their chat to main.
func AttachOwner(tx *store.Tx, person chats.Person, chat chats.Address) {
	tx.SetOwner(person, true)
	Change{Group: home.Main, Chat: chat}.Apply(tx)
}
