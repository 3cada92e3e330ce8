package discord

import (
	"cmp"
	"encoding/json"
	"strconv"
	"time"
)

// A snowflake is an id. It starts with the time of its making, so ids sort by age.
type snowflake uint64

const (
	epoch     = 1420070400000 // of a snowflake's time, in Unix milliseconds
	timeShift = 22
)

// firstID returns the lowest id that can be made at t.
func firstID(t time.Time) snowflake { return snowflake(max(t.UnixMilli()-epoch, 0)) << timeShift }

func (id snowflake) time() time.Time { return time.UnixMilli(int64(id>>timeShift) + epoch) }
func (id snowflake) String() string  { return strconv.FormatUint(uint64(id), 10) }

func (id snowflake) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

func (id *snowflake) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 10, 64)
	*id = snowflake(n)
	return err
}

type user struct {
	ID         snowflake `json:"id"`
	Username   string    `json:"username"`
	GlobalName string    `json:"global_name"`
	Bot        bool      `json:"bot"`
	Member     member    `json:"member"` // only of someone who is mentioned
}

// A member is a user in one server. Only events tell of it.
type member struct {
	Nick string `json:"nick"`
}

func (u user) name() string { return cmp.Or(u.Member.Nick, u.GlobalName, u.Username) }

// A place is what Discord calls a channel: a chat or a thread.
type place struct {
	ID          snowflake `json:"id"`
	Type        int       `json:"type"`
	Name        string    `json:"name"`
	Guild       snowflake `json:"guild_id"`
	Parent      snowflake `json:"parent_id"` // of a thread its channel, and of a channel its category
	LastMessage snowflake `json:"last_message_id"`
	Thread      struct {
		ArchivedAt time.Time `json:"archive_timestamp"`
	} `json:"thread_metadata"`
}

const (
	directConversation = 1
	category           = 4
	announcementThread = 10
	publicThread       = 11
	privateThread      = 12
)

func (p place) isThread() bool {
	return p.Type == announcementThread || p.Type == publicThread || p.Type == privateThread
}

type role struct {
	ID   snowflake `json:"id"`
	Name string    `json:"name"`
	Tags struct {
		Bot snowflake `json:"bot_id"` // whom Discord made the role for
	} `json:"tags"`
}

type message struct {
	ID          snowflake    `json:"id"`
	Channel     snowflake    `json:"channel_id"`
	Type        int          `json:"type"`
	Flags       int          `json:"flags"`
	Author      user         `json:"author"`
	Member      member       `json:"member"` // the author
	Webhook     snowflake    `json:"webhook_id"`
	Content     string       `json:"content"`
	EditedAt    time.Time    `json:"edited_timestamp"`
	Mentions    []user       `json:"mentions"`
	Attachments []attachment `json:"attachments"`
	RepliesTo   *message     `json:"referenced_message"`
	Forwards    []struct {
		Message message `json:"message"`
	} `json:"message_snapshots"`
	Stickers []struct {
		Name string `json:"name"`
	} `json:"sticker_items"`
	Poll        *poll       `json:"poll"`
	Embeds      []embed     `json:"embeds"`
	Components  []component `json:"components"`
	Activity    *struct{}   `json:"activity"`
	Application source      `json:"application"`
	Theme       *struct{}   `json:"shared_client_theme"`

	broken bool // a field has an unexpected shape
}

// UnmarshalJSON keeps what it can of a message with an odd field.
func (m *message) UnmarshalJSON(data []byte) error {
	type fields message // without this method
	m.broken = json.Unmarshal(data, (*fields)(m)) != nil
	return nil
}

func (m *message) authorName() string { return cmp.Or(m.Member.Nick, m.Author.name()) }

// The types of message that people write. The rest are notices.
const (
	ordinaryMessage = 0
	replyMessage    = 19
)

func (m *message) isNotice() bool { return m.Type != ordinaryMessage && m.Type != replyMessage }

// A message's flags.
const (
	suppressEmbeds = 1 << 2
	ephemeral      = 1 << 6 // only the person who used a command sees it
	silent         = 1 << 12
	voiceMessage   = 1 << 13
)

// parts returns the message, followed by those that it forwards.
func (m *message) parts() []*message {
	parts := []*message{m}
	for i := range m.Forwards {
		parts = append(parts, &m.Forwards[i].Message)
	}
	return parts
}

type attachment struct {
	ID          snowflake `json:"id"`
	Name        string    `json:"filename"`
	Title       string    `json:"title"`
	Description string    `json:"description"` // for those who cannot see it
	Size        int64     `json:"size"`
	URL         string    `json:"url"` // expires
}
