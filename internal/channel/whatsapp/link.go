package whatsapp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"chela/internal/channel"
)

// How long WhatsApp's QR codes last.
const (
	firstCodeLife = time.Minute
	laterCodeLife = 20 * time.Second
)

var errNotScanned = errors.New("the code was not scanned in time; " + linkStep + " again")

// link makes the store a linked device, unless it still is one.
func (wrap wrapper) link(ctx context.Context, opts channel.Options, dialog channel.Dialog) (channel.Linked, error) {
	lock, err := lockStore(opts.Dir)
	if err != nil {
		return channel.Linked{}, err
	}
	defer lock.Close()
	db, device, err := openStore(ctx, opts)
	if err != nil {
		return channel.Linked{}, err
	}
	defer db.Close()

	known := device.GetJID()
	linked, err := wrap.enrol(ctx, device, opts, dialog)
	if !errors.Is(err, errLoggedOut) || known.IsEmpty() {
		return linked, err
	}
	// whatsmeow deletes an unlinked device too, but may not have got that far.
	if err := db.DeleteDevice(ctx, &store.Device{ID: &known}); err != nil {
		return channel.Linked{}, err
	}
	return wrap.enrol(ctx, db.NewDevice(), opts, dialog)
}

func (wrap wrapper) enrol(ctx context.Context, device *store.Device, opts channel.Options, dialog channel.Dialog) (channel.Linked, error) {
	login := login{dialog: dialog, phone: device.GetJID().ToNonAD()}
	conn, err := wrap.connect(ctx, device, opts)
	if err != nil {
		return channel.Linked{}, err
	}
	if err := login.await(ctx, conn); err != nil {
		conn.close()
		return channel.Linked{}, err
	}
	// The phone finishes linking over this connection while the person answers.
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		conn.drain()
	}()
	defer func() {
		conn.close()
		<-drained
	}()
	return askWhose(dialog, login.phone, opts.Name)
}

// A login is the way from connecting to being logged in, by QR code if need be.
type login struct {
	dialog  channel.Dialog
	phone   types.JID // empty until scanned
	codes   []string  // those not yet shown
	scanned bool
	timeout <-chan time.Time
}

func (l *login) await(ctx context.Context, conn *connection) error {
	l.timeout = time.After(loginTimeout)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-l.timeout:
			if len(l.codes) == 0 {
				return l.explain(errNoLogin)
			}
			l.showCode(laterCodeLife)
		case e := <-conn.events:
			e.leaveUnread()
			if _, done := e.value.(*events.Connected); done {
				return nil
			}
			if err := l.handle(e.value); err != nil {
				return err
			}
		}
	}
}

func (l *login) handle(value any) error {
	switch e := value.(type) {
	case *events.QR:
		if l.codes = e.Codes; len(l.codes) > 0 {
			l.showCode(firstCodeLife)
		}
	case *events.PairSuccess:
		l.phone, l.scanned, l.codes, l.timeout = e.ID.ToNonAD(), true, nil, time.After(loginTimeout)
	case *events.PairError:
		return fmt.Errorf("whatsapp could not link the device (%w); %s again", e.Error, linkStep)
	case *events.PairPasskeyRequest:
		return errors.New("whatsapp asks for a passkey to link this number, which chela cannot give; link another number")
	case *events.Disconnected:
		if l.scanned {
			return nil // the server hangs up after a scan, and whatsmeow connects again
		}
		return l.explain(errDropped)
	}
	return ending(value)
}

func (l *login) showCode(life time.Duration) {
	l.dialog.ShowQR(l.codes[0])
	l.codes, l.timeout = l.codes[1:], time.After(life)
}

// explain knows that the server hangs up when the last code has run out.
func (l *login) explain(err error) error {
	if l.codes != nil && len(l.codes) == 0 {
		return errNotScanned
	}
	return err
}

// leaveUnread settles an event so that what people wrote stays queued for Receive.
func (e event) leaveUnread() {
	m, isMessage := e.value.(*events.Message)
	e.settle(!isMessage || m.Message.GetProtocolMessage() != nil && !m.IsEdit)
}

func (c *connection) drain() {
	for {
		select {
		case e := <-c.events:
			e.leaveUnread()
		case <-c.ended:
			return
		}
	}
}

// askWhose has no default, since a wrong guess has the assistant speak as the owner.
func askWhose(dialog channel.Dialog, phone types.JID, assistant string) (channel.Linked, error) {
	linked := channel.Linked{Account: "+" + phone.User}
	dialog.Say(fmt.Sprintf("Linked to %s. Wait until the phone lists the new device, then say whose number it is.\n"+
		"1. Your own: you talk to %s in the chat with yourself.\n"+
		"2. %[2]s's: you write to it from another number.", linked.Account, assistant))
	for {
		answer, err := dialog.Ask("1 or 2", false)
		if err != nil {
			return channel.Linked{}, err
		}
		switch strings.TrimSpace(answer) {
		case "1":
			linked.Secrets = map[string]string{name: ownersNumber + ":" + phone.User}
			linked.Owner, linked.Chat = person(phone), address(phone)
			return linked, nil
		case "2":
			linked.Secrets = map[string]string{name: assistantsNumber + ":" + phone.User}
			return linked, nil
		}
	}
}
