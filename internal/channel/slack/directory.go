package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	web "github.com/slack-go/slack"
)

// A thread is named by its chat and its parent's timestamp.
type thread struct{ chat, parent string }

// A directory holds what has been looked up during one connection, which Slack
// ends every few hours. Events carry only ids.
type directory struct {
	*app
	people  map[string]string
	chats   map[string]string
	parents map[thread]*web.Msg
}

func newDirectory(a *app) *directory {
	return &directory{app: a, people: map[string]string{}, chats: map[string]string{}, parents: map[thread]*web.Msg{}}
}

// lookUp finds a value once. What is hopeless to ask for again is the zero value.
func lookUp[K comparable, V any](cache map[K]V, key K, find func() (V, error)) (V, error) {
	value, ok := cache[key]
	if ok {
		return value, nil
	}
	value, err := find()
	if err != nil && !hopeless(err) {
		return value, err
	}
	cache[key] = value
	return value, nil
}

// hopeless reports whether Slack refuses a request, or gives an answer that the
// library cannot read. Either would happen again, and must not hold up the rest.
func hopeless(err error) bool {
	_, unreadable := errors.AsType[*json.UnmarshalTypeError](err)
	return unreadable || refused(err)
}

func (d *directory) personName(ctx context.Context, id string) (string, error) {
	found, err := lookUp(d.people, id, func() (string, error) {
		user, err := read(ctx, func(ctx context.Context) (*web.User, error) { return d.api.GetUserInfoContext(ctx, id) })
		if err != nil {
			return "", err
		}
		return cmp.Or(user.Profile.DisplayName, user.Profile.RealName, user.Name), nil
	})
	return cmp.Or(found, id), err
}

func (d *directory) chatName(ctx context.Context, id string) (string, error) {
	found, err := lookUp(d.chats, id, func() (string, error) {
		info, err := d.chatInfo(ctx, id)
		if err != nil {
			return "", err
		}
		return info.Name, nil
	})
	return "#" + cmp.Or(found, id), err
}

// parent returns nil if Slack does not show it.
func (d *directory) parent(ctx context.Context, t thread) (*web.Msg, error) {
	return lookUp(d.parents, t, func() (*web.Msg, error) {
		page, _, err := d.threadPage(ctx, web.GetConversationRepliesParameters{ChannelID: t.chat, Timestamp: t.parent, Limit: 1})
		if len(page) == 0 {
			return nil, err
		}
		return &page[0].Msg, nil
	})
}
