package discord

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"chela/internal/channel"
	"chela/internal/channel/rest"
	"chela/internal/state/chats"
)

// Discord's numbers for the kinds of interaction, of answer to one, and of a command's option.
const (
	commandInteraction   = 2
	componentInteraction = 3

	messageAnswer  = 4
	deferredUpdate = 6 // the answer that changes nothing for now

	textOption = 3
)

// acknowledgeTimeout is how long Discord waits for an interaction to be acknowledged.
const acknowledgeTimeout = 3 * time.Second

// A slashCommand is an entry of the menu, or an option of one.
type slashCommand struct {
	Type    int            `json:"type,omitempty"`
	Name    string         `json:"name"`
	Help    string         `json:"description"`
	Options []slashCommand `json:"options,omitempty"`
}

// SetMenu implements [channel.MenuKeeper].
func (b *bot) SetMenu(ctx context.Context, menu []channel.MenuItem) error {
	var app application
	if err := b.api.read(ctx, "/applications/@me", &app); err != nil {
		return err
	}
	var commands []slashCommand
	for _, item := range menu {
		entry := slashCommand{Name: item.Name, Help: item.Help}
		if item.Usage != "" {
			entry.Options = []slashCommand{{Type: textOption, Name: "text", Help: item.Usage}}
		}
		commands = append(commands, entry)
	}
	list, _ := json.Marshal(commands) // strings and numbers cannot fail
	return b.api.call(ctx, http.MethodPut, "/applications/"+app.ID.String()+"/commands", rest.JSON(list), nil)
}

// An interaction is a tap on a button, or a command from the menu.
type interaction struct {
	ID      snowflake `json:"id"`
	Type    int       `json:"type"`
	Token   string    `json:"token"`
	Channel snowflake `json:"channel_id"`
	User    user      `json:"user"` // in a direct conversation
	Member  struct {
		User user   `json:"user"`
		Nick string `json:"nick"`
	} `json:"member"` // in a server
	Data struct {
		Button  string `json:"custom_id"`
		Command string `json:"name"`
		Options []struct {
			Value string `json:"value"`
		} `json:"options"`
	} `json:"data"`
}

func (in *interaction) sender() user {
	if in.Member.User.ID != 0 {
		return in.Member.User
	}
	return in.User
}

// An interactionAnswer acknowledges an interaction.
type interactionAnswer struct {
	Type    int   `json:"type"`
	Message *post `json:"data,omitempty"`
}

// takeInteraction stores an interaction, and then acknowledges it.
func (l *listener) takeInteraction(ctx context.Context, event frame) error {
	var in interaction
	if json.Unmarshal(event.Data, &in) != nil {
		return nil //nolint:nilerr // it would be replayed for ever
	}
	switch in.Type {
	case componentInteraction:
		return l.takeTap(ctx, &in)
	case commandInteraction:
		return l.takeCommand(ctx, &in)
	}
	return nil
}

func (l *listener) takeTap(ctx context.Context, in *interaction) error {
	tap := channel.Tap{Sender: chats.Person(address(in.sender().ID)), Data: in.Data.Button}
	if err := l.store(ctx, channel.Batch{Taps: []channel.Tap{tap}}); err != nil {
		return err
	}
	l.acknowledge(ctx, in, interactionAnswer{Type: deferredUpdate})
	return nil
}

// takeCommand stores a command as if it had been typed. Discord wants a message for an
// answer, whoever the sender is. So only the sender sees that one, and it only names the command.
func (l *listener) takeCommand(ctx context.Context, in *interaction) error {
	name := "/" + in.Data.Command
	typed := message{ID: in.ID, Channel: in.Channel, Author: in.sender(), Content: name}
	typed.Member.Nick = in.Member.Nick
	for _, option := range in.Data.Options {
		typed.Content += " " + option.Value
	}
	messages, err := l.convertAll(ctx, []message{typed})
	if err != nil {
		return err
	}
	if err := l.store(ctx, channel.Batch{Messages: messages}); err != nil {
		return err
	}
	l.acknowledge(ctx, in, interactionAnswer{Type: messageAnswer, Message: &post{Content: name, Flags: ephemeral}})
	return nil
}

func (l *listener) acknowledge(ctx context.Context, in *interaction, answer interactionAnswer) {
	ctx, cancel := context.WithTimeout(ctx, acknowledgeTimeout)
	defer cancel()
	path := "/interactions/" + in.ID.String() + "/" + url.PathEscape(in.Token) + "/callback"
	body, _ := json.Marshal(answer) // strings and numbers cannot fail
	if err := l.api.call(ctx, http.MethodPost, path, rest.JSON(body), nil); err != nil {
		l.log.Debug("cannot acknowledge a discord interaction, which counts all the same", "error", err)
	}
}
