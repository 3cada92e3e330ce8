// Package hub holds the channels that are compiled in. It makes each from its
// secrets, keeps it connected, and knows whether it is healthy.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"chela/internal/channel"
	"chela/internal/state"
	"chela/internal/state/chats"
	"chela/internal/state/store"
)

// ErrNotSetUp means that a channel has none of its secrets.
var ErrNotSetUp = errors.New("not set up")

// A Hub is the channels of one home.
type Hub struct {
	// Menu returns the commands for the channels that have a menu. It is set before [Hub.Listen].
	Menu func() []channel.MenuItem

	state   *state.State
	network Network
	kinds   []channel.Kind
	boards  map[string]channel.Board // by name

	mu      sync.Mutex
	current map[string]made
	closers []io.Closer // also of channels that new secrets have replaced
}

// A made channel is kept for as long as what it was made from stays the same.
type made struct {
	channel channel.Channel
	from    string
}

// A Network is the channels' two ways out. Both go by the owner's proxy.
type Network struct {
	HTTP *http.Client
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// New returns a hub of the given kinds. It makes no channel yet.
func New(s *state.State, kinds []channel.Kind, network Network) *Hub {
	return &Hub{
		state: s, network: network, kinds: kinds,
		boards: map[string]channel.Board{}, current: map[string]made{},
	}
}

// Close closes every channel that was made.
func (h *Hub) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.closers {
		if err := c.Close(); err != nil {
			h.state.Log.Warn("cannot close a channel", "error", err)
		}
	}
}

// Kind finds a channel that is compiled in.
func (h *Hub) Kind(name string) (channel.Kind, error) {
	var names []string
	for _, kind := range h.kinds {
		if strings.EqualFold(kind.Name, name) {
			return kind, nil
		}
		names = append(names, kind.Name)
	}
	return channel.Kind{}, fmt.Errorf("there is no channel %q in this build; it has %s",
		name, strings.Join(names, ", "))
}

// Parse checks a chat's address as someone typed it. It returns the address,
// and the person in the chat if the address shows it to be private.
func (h *Hub) Parse(typed string) (chats.Address, chats.Person, error) {
	name, id, ok := strings.Cut(strings.TrimSpace(typed), ":")
	if !ok {
		return "", "", fmt.Errorf("%q is not a chat's address, such as telegram:-100123; "+
			"/why or chela why lists the chats that have written", typed)
	}
	kind, err := h.Kind(name)
	if err != nil {
		return "", "", err
	}
	chat := chats.Address(kind.Name + ":" + id)
	person, err := kind.Parse(chat)
	return chat, person, err
}

// Options returns what a channel would be made from now.
func (h *Hub) Options(kind channel.Kind) channel.Options {
	return h.options(kind, h.secrets(kind, h.state.Auth.Key))
}

func (h *Hub) options(kind channel.Kind, secrets map[string]string) channel.Options {
	settings := h.state.Config.Current()
	return channel.Options{
		Secrets: secrets, APIURL: settings.Channel(kind.Name).APIURL, Name: settings.Assistant.Name,
		Dir: h.state.Home.Path("channels", kind.Name), Log: h.state.Log.With("channel", kind.Name),
		Roster: roster{h.state.Store, kind.Name},
		HTTP:   h.network.HTTP, Dial: h.network.Dial,
	}
}

func (h *Hub) secrets(kind channel.Kind, stored func(name string) string) map[string]string {
	secrets := map[string]string{}
	for i, secret := range kind.Secrets {
		value := strings.TrimSpace(h.state.Getenv(secret.Env))
		if value == "" {
			value = stored(secret.Name)
		}
		if value != "" {
			secrets[secret.Name] = value
		} else if len(secrets) == 0 && !slices.ContainsFunc(kind.Secrets[i+1:], isRequired) {
			break // it is not set up; every run asks, so the optional ones are not looked for
		}
	}
	return secrets
}

func isRequired(s channel.Secret) bool { return !s.Optional }

// ErrSecretPending means that a channel's secret is in the keychain or behind a
// command, and has not been fetched.
var ErrSecretPending = errors.New("its secret has yet to be fetched")

// Channel returns the named channel, as its secrets are now. It may wait for the
// keychain or a command, so it must not be called within a transaction.
func (h *Hub) Channel(name string) (channel.Channel, error) {
	return h.channel(name, h.state.Auth.Key)
}

// ChannelNow is [Hub.Channel] without any wait. It may fail with [ErrSecretPending].
func (h *Hub) ChannelNow(name string) (channel.Channel, error) {
	if kind, err := h.Kind(name); err == nil && slices.ContainsFunc(kind.Secrets, h.isPending) {
		return nil, ErrSecretPending
	}
	return h.channel(name, func(name string) string {
		key, _ := h.state.Auth.KeyNow(name)
		return key
	})
}

func (h *Hub) isPending(secret channel.Secret) bool {
	_, known := h.state.Auth.KeyNow(secret.Name)
	return !known && strings.TrimSpace(h.state.Getenv(secret.Env)) == ""
}

// IsSetUp reports, without any wait, whether a channel has what it needs.
func (h *Hub) IsSetUp(name string) bool {
	_, err := h.ChannelNow(name)
	return err == nil || errors.Is(err, ErrSecretPending)
}

func (h *Hub) channel(name string, stored func(name string) string) (channel.Channel, error) {
	if board, ok := h.boards[name]; ok {
		return board, nil
	}
	kind, err := h.Kind(name)
	if err != nil {
		return nil, err
	}
	secrets := h.secrets(kind, stored)
	if len(secrets) == 0 {
		return nil, fmt.Errorf("%s is %w; run chela channel add %[1]s", name, ErrNotSetUp)
	}
	settings := h.state.Config.Current()
	from := []string{settings.Channel(kind.Name).APIURL, settings.Assistant.Name}
	for _, secret := range kind.Secrets {
		if secrets[secret.Name] == "" && !secret.Optional {
			return nil, fmt.Errorf("%s is half set up: it lacks %s; run chela channel add %[1]s",
				name, cmp.Or(secret.Env, secret.Name))
		}
		from = append(from, secrets[secret.Name])
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if old, ok := h.current[name]; ok && old.from == strings.Join(from, "\n") {
		return old.channel, nil
	} else if ok {
		h.state.Home.Wake() // the connection must move to the new one
	}
	c, err := kind.New(h.options(kind, secrets))
	if err != nil {
		return nil, err
	}
	if closer, ok := c.(io.Closer); ok {
		h.closers = append(h.closers, closer)
	}
	h.current[name] = made{c, strings.Join(from, "\n")}
	return c, nil
}

// As returns a chat's channel, if it is set up and is a T.
func As[T any](h *Hub, chat chats.Address) (T, bool) {
	c, _ := h.Channel(chat.Channel()) // one that cannot be made can do nothing
	t, ok := c.(T)
	return t, ok
}

// Mailbox returns the first channel that is set up and is a mail account, or nil.
func (h *Hub) Mailbox() channel.Mailbox {
	for _, kind := range h.kinds {
		if !kind.HasMailbox {
			continue
		}
		if mailbox, ok := As[channel.Mailbox](h, chats.Address(kind.Name+":")); ok {
			return mailbox
		}
	}
	return nil
}

type roster struct {
	store *store.Store
	name  string
}

func (r roster) IsOwner(p chats.Person) (bool, error) {
	return store.Get(r.store, func(tx *store.Tx) bool { return tx.IsOwner(p) })
}

func (r roster) Attached() ([]chats.Address, error) {
	attached, err := store.Get(r.store, (*store.Tx).AttachedChats)
	return slices.DeleteFunc(attached, func(a chats.Address) bool { return a.Channel() != r.name }), err
}
