//go:build !goolm

package matrix

import (
	"context"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"chela/internal/channel"
)

const canEncrypt = false

// A keyring holds no keys in this build, and refuses whatever needs one.
type keyring struct{}

func openKeyring(context.Context, *mautrix.Client, string) (*keyring, error) { return &keyring{}, nil }

func (*keyring) close() error                                            { return nil }
func (*keyring) absorb(context.Context, *syncAnswer) error               { return nil }
func (*keyring) request(context.Context, id.RoomID, rawEvent) error      { return errNoEncryption }
func (*keyring) crossSign(context.Context, channel.Dialog, string) error { return nil }

func (*keyring) decrypt(context.Context, id.RoomID, rawEvent) (rawEvent, error) {
	return rawEvent{}, errNoEncryption
}

func (*keyring) encrypt(context.Context, *room, any) (*event.EncryptedEventContent, error) {
	return nil, errNoEncryption
}
