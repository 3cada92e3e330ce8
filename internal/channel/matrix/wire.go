package matrix

import (
	"encoding/json"
	"time"

	"github.com/tidwall/gjson"
	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"
)

// These types leave raw all that a sender controls. With mautrix's, one
// malformed event would fail the whole sync, again at each attempt.

type syncAnswer struct {
	NextBatch string `json:"next_batch"`
	Rooms     struct {
		Join   map[id.RoomID]roomUpdate      `json:"join"`
		Invite map[id.RoomID]json.RawMessage `json:"invite"`
		Leave  map[id.RoomID]struct{}        `json:"leave"`
	} `json:"rooms"`
	ToDevice    eventList           `json:"to_device"`
	DeviceLists mautrix.DeviceLists `json:"device_lists"`
	KeyCount    mautrix.OTKCount    `json:"device_one_time_keys_count"`
}

type roomUpdate struct {
	State    eventList `json:"state"`
	Timeline struct {
		eventList
		Limited   bool   `json:"limited"`
		PrevBatch string `json:"prev_batch"`
	} `json:"timeline"`
}

type eventList struct {
	Events []rawEvent `json:"events"`
}

type rawEvent struct {
	ID        id.EventID      `json:"event_id"`
	Type      string          `json:"type"`
	Sender    id.UserID       `json:"sender"`
	StateKey  *string         `json:"state_key"`
	Timestamp int64           `json:"origin_server_ts"` // milliseconds
	Content   json.RawMessage `json:"content"`
	Unsigned  json.RawMessage `json:"unsigned"`
}

func (e rawEvent) is(kind event.Type) bool { return e.Type == kind.Type }
func (e rawEvent) isState() bool           { return e.StateKey != nil }
func (e rawEvent) time() time.Time         { return time.UnixMilli(e.Timestamp) }

// field returns the string at a path in the content, or "".
func (e rawEvent) field(path string) string { return gjson.GetBytes(e.Content, path).Str }

// invites reports whether e invites the user to the room.
func (e rawEvent) invites(user id.UserID) bool {
	return e.is(event.StateMember) && e.isState() && *e.StateKey == string(user) &&
		e.field("membership") == string(event.MembershipInvite)
}

// latestEdit returns the edit that the homeserver bundled with e, if any.
func (e rawEvent) latestEdit() (edit rawEvent, ok bool) {
	raw := gjson.GetBytes(e.Unsigned, `m\.relations.m\.replace`).Raw
	err := json.Unmarshal([]byte(raw), &edit)
	return edit, err == nil && edit.Sender == e.Sender
}
