package slack

import (
	"cmp"
	"context"
	"net/url"

	"chela/internal/channel"
)

// A thread is named by its chat and its parent's timestamp.
type thread struct{ chat, parent string }

// A directory holds what has been looked up during one connection, which Slack
// ends every few hours. Events carry only ids.
type directory struct {
	*app
	people  map[string]string
	chats   map[string]string
	parents map[thread]*message
}

func newDirectory(a *app) *directory {
	return &directory{app: a, people: map[string]string{}, chats: map[string]string{}, parents: map[thread]*message{}}
}

func (d *directory) personName(ctx context.Context, id string) (string, error) {
	found, err := channel.LookUp(d.people, id, func() (string, error) {
		var info struct {
			User struct {
				Name    string `json:"name"`
				Profile struct {
					DisplayName string `json:"display_name"`
					RealName    string `json:"real_name"`
				} `json:"profile"`
			} `json:"user"`
		}
		err := d.api.read(ctx, "users.info", url.Values{"user": {id}}, &info)
		return cmp.Or(info.User.Profile.DisplayName, info.User.Profile.RealName, info.User.Name), err
	})
	return cmp.Or(found, id), err
}

func (d *directory) chatName(ctx context.Context, id string) (string, error) {
	found, err := channel.LookUp(d.chats, id, func() (string, error) {
		info, err := d.chatInfo(ctx, id)
		return info.Name, err
	})
	return "#" + cmp.Or(found, id), err
}

// parent returns nil if Slack does not show it.
func (d *directory) parent(ctx context.Context, t thread) (*message, error) {
	return channel.LookUp(d.parents, t, func() (*message, error) {
		var p page
		err := d.api.read(ctx, "conversations.replies", url.Values{"channel": {t.chat}, "ts": {t.parent}, "limit": {"1"}}, &p)
		if err != nil || len(p.Messages) == 0 {
			return nil, err
		}
		return &p.Messages[0], nil
	})
}
