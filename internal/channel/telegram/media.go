package telegram

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"chela/internal/channel"
)

// media is what a message may carry besides words.
type media struct {
	Photo     []file    `json:"photo"` // one picture in several sizes
	Voice     *file     `json:"voice"`
	Video     *file     `json:"video"`
	VideoNote *file     `json:"video_note"`
	Animation *file     `json:"animation"`
	Story     *struct{} `json:"story"`
	PaidMedia *struct{} `json:"paid_media"`
	Audio     *file     `json:"audio"`
	Document  *file     `json:"document"`
	Sticker   *symbol   `json:"sticker"`
	Dice      *symbol   `json:"dice"`
	Venue     *titled   `json:"venue"`
	Game      *titled   `json:"game"`
	Checklist *titled   `json:"checklist"`
	Location  *struct {
		Latitude  float64 `json:"latitude"`
		Longitude float64 `json:"longitude"`
	} `json:"location"`
	Contact *struct {
		user
		Phone string `json:"phone_number"`
	} `json:"contact"`
	Poll *struct {
		Question string `json:"question"`
	} `json:"poll"`
}

type file struct {
	ID    string `json:"file_id"`
	Name  string `json:"file_name"`
	Type  string `json:"mime_type"`
	Size  int64  `json:"file_size"`
	Width int    `json:"width"`
}

// attachments returns the one file that can be fetched, if there is one.
func (m media) attachments() []channel.Attachment {
	var f file
	var unnamed string
	switch video := cmp.Or(m.Video, m.VideoNote, m.Animation); {
	case len(m.Photo) > 0:
		f, unnamed = slices.MaxFunc(m.Photo, func(a, b file) int { return cmp.Compare(a.Width, b.Width) }), "photo.jpg"
	case m.Voice != nil:
		f, unnamed = *m.Voice, "voice"+audioExtension(m.Voice.Type)
	case m.Audio != nil:
		f, unnamed = *m.Audio, "audio"+audioExtension(m.Audio.Type)
	case video != nil:
		f, unnamed = *video, "video.mp4"
	case m.Document != nil:
		f, unnamed = *m.Document, "file"
	default:
		return nil
	}
	return []channel.Attachment{{Name: cmp.Or(f.Name, unnamed), Size: f.Size, Voice: m.Voice != nil, Ref: f.ID}}
}

// audioExtension tells apart the three formats that Telegram plays.
func audioExtension(mediaType string) string {
	switch mediaType {
	case "audio/mpeg":
		return ".mp3"
	case "audio/mp4", "audio/x-m4a":
		return ".m4a"
	}
	return ".ogg"
}

type symbol struct {
	Emoji string `json:"emoji"`
}

type titled struct {
	Title string `json:"title"`
}

// describe returns a few words in brackets, or "" if there is nothing.
func (m media) describe() string {
	switch {
	case len(m.Photo) > 0:
		return bracket("photo")
	case m.Voice != nil:
		return bracket("voice note")
	case m.Video != nil, m.VideoNote != nil, m.Animation != nil: // an animation is also a document
		return bracket("video")
	case m.Story != nil:
		return bracket("story")
	case m.PaidMedia != nil:
		return bracket("paid media")
	case m.Audio != nil:
		return bracket("audio", m.Audio.Name)
	case m.Document != nil:
		return bracket("file", m.Document.Name)
	case m.Sticker != nil:
		return bracket("sticker", m.Sticker.Emoji)
	case m.Dice != nil:
		return bracket("dice", m.Dice.Emoji)
	case m.Game != nil:
		return bracket("game", m.Game.Title)
	case m.Checklist != nil:
		return bracket("checklist", m.Checklist.Title)
	case m.Location != nil:
		place := cmp.Or(m.Venue, &titled{}).Title
		return bracket("location", fmt.Sprintf("%.5f, %.5f", m.Location.Latitude, m.Location.Longitude), place)
	case m.Contact != nil:
		return bracket("contact", m.Contact.name(), m.Contact.Phone)
	case m.Poll != nil:
		return bracket("poll", m.Poll.Question)
	}
	return ""
}

func bracket(kind string, details ...string) string {
	if detail := strings.TrimSpace(strings.Join(details, " ")); detail != "" {
		return "[" + kind + ": " + detail + "]"
	}
	return "[" + kind + "]"
}
