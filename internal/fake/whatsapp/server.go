// Package whatsapp stands in for WhatsApp at the boundary of whatsmeow's client.
//
// A [Client] takes the place of a real one that is configured but never connected.
// It obeys that client's settings, writes to its real store what whatsmeow would,
// and returns whatsmeow's errors. Encryption and the wire are left out.
//
// WhatsApp publishes no protocol. So this fake, package wire and the adapter all
// assume that:
//   - the apps drop a message whose id they have seen, take edits for 15 minutes,
//     show 16 KiB of text, and leave marks alone within code;
//   - the server's errors 401, 403 and 404 are final;
//   - a new account on a number has a new LID.
package whatsapp

import (
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"
)

// A User has an account on WhatsApp.
type User struct {
	Phone, LID types.JID
	Name       string
}

// NewUser returns a user whose LID has nothing to do with the phone.
func NewUser(phone, lid, name string) User {
	return User{
		Phone: types.NewJID(phone, types.DefaultUserServer), LID: types.NewJID(lid, types.HiddenUserServer), Name: name,
	}
}

func (u User) is(jid types.JID) bool { return jid.ToNonAD() == u.Phone || jid.ToNonAD() == u.LID }

// A Server is WhatsApp as one account sees it.
type Server struct {
	self  User
	users []User

	mu       sync.Mutex
	closed   bool
	device   uint16 // the linked device's number; 0 if there is none
	devices  uint16 // how many were ever linked
	oldest   uint32 // the oldest revision of WhatsApp Web that may connect
	session  *session
	refusal  any // the event that answers the next login
	groups   map[types.JID]string
	queue    []*stanza
	sent     []*Sent
	seenIDs  map[string]bool
	media    map[string]blob
	fault    Fault
	presence types.Presence
	typing   []types.JID
}

// New returns a server for the account self, on which others have accounts too.
func New(self User, others ...User) *Server {
	return &Server{
		self: self, users: append([]User{self}, others...),
		groups: map[types.JID]string{}, seenIDs: map[string]bool{}, media: map[string]blob{},
	}
}

func (s *Server) user(jid types.JID) (User, bool) {
	i := slices.IndexFunc(s.users, func(u User) bool { return u.is(jid) })
	if i < 0 {
		return User{}, false
	}
	return s.users[i], true
}

// AddGroup puts the account in a group, without telling the device.
func (s *Server) AddGroup(group types.JID, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.groups[group] = name
}

// Incoming is a message for the linked device.
type Incoming struct {
	From      User
	Device    uint16    // 0 is the phone
	Chat      types.JID // empty: the private chat with From
	ByPhone   bool      // addressed by phone, as before there were LIDs
	HideAlias bool      // without the sender's other id
	ID        types.MessageID
	Age       time.Duration
	Message   *waE2E.Message
}

// A stanza stays in the queue until it is acknowledged.
type stanza struct {
	event   any
	offered *session // the last to be handed it
}

// Post queues a message and returns its id.
func (s *Server) Post(in Incoming) types.MessageID {
	info := types.MessageInfo{
		ID: in.ID, PushName: in.From.Name, Timestamp: time.Now().Add(-in.Age).Truncate(time.Second),
	}
	if info.ID == "" {
		info.ID = rand.Text()
	}
	info.Sender = in.From.LID
	info.SenderAlt = in.From.Phone
	if in.ByPhone {
		info.Sender = in.From.Phone
		info.SenderAlt = in.From.LID
	}
	info.Chat = in.Chat
	if in.Chat.IsEmpty() {
		info.Chat = info.Sender
	}
	info.Sender.Device = in.Device
	info.SenderAlt.Device = in.Device
	info.IsFromMe = in.From == s.self
	info.IsGroup = info.Chat.Server == types.GroupServer || info.Chat.Server == types.BroadcastServer
	if in.HideAlias || info.IsFromMe && !info.IsGroup {
		info.SenderAlt = types.EmptyJID
	}
	raw := in.Message
	if info.IsFromMe && !info.IsGroup {
		raw = &waE2E.Message{
			DeviceSentMessage: &waE2E.DeviceSentMessage{DestinationJID: new(info.Chat.String()), Message: raw},
		}
	}
	s.Notify((&events.Message{Info: info, RawMessage: raw}).UnwrapRaw())
	return info.ID
}

// Notify queues any event, behind the messages.
func (s *Server) Notify(event any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, &stanza{event: event})
	s.session.wake()
}

// Unacknowledged returns how much is in the queue.
func (s *Server) Unacknowledged() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.queue)
}

// Require refuses later connections of any older revision of WhatsApp Web.
func (s *Server) Require(revision uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.oldest = revision
}

// Refuse answers the next login with an event in place of success.
func (s *Server) Refuse(event any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusal = event
}

// Drop ends the connection with an event, or with nil silently.
func (s *Server) Drop(event any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop(event)
}

func (s *Server) drop(event any) {
	if s.session != nil {
		s.session.farewell = event
		s.session.wake()
		s.session = nil
	}
}

// Unlink removes the device, as its owner can on the phone.
func (s *Server) Unlink() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.device = 0
	s.queue = nil
	s.drop(&events.LoggedOut{Reason: events.ConnectFailureLoggedOut})
}

// Close makes the server unreachable.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.drop(&events.Disconnected{})
}
