package telegram

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"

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
		return channel.Describe("photo")
	case m.Voice != nil:
		return channel.Describe("voice note")
	case m.Video != nil, m.VideoNote != nil, m.Animation != nil: // an animation is also a document
		return channel.Describe("video")
	case m.Story != nil:
		return channel.Describe("story")
	case m.PaidMedia != nil:
		return channel.Describe("paid media")
	case m.Audio != nil:
		return channel.Describe("audio", m.Audio.Name)
	case m.Document != nil:
		return channel.Describe("file", m.Document.Name)
	case m.Sticker != nil:
		return channel.Describe("sticker", m.Sticker.Emoji)
	case m.Dice != nil:
		return channel.Describe("dice", m.Dice.Emoji)
	case m.Game != nil:
		return channel.Describe("game", m.Game.Title)
	case m.Checklist != nil:
		return channel.Describe("checklist", m.Checklist.Title)
	case m.Location != nil:
		place := cmp.Or(m.Venue, &titled{}).Title
		return channel.Describe("location", fmt.Sprintf("%.5f, %.5f", m.Location.Latitude, m.Location.Longitude), place)
	case m.Contact != nil:
		return channel.Describe("contact", m.Contact.name(), m.Contact.Phone)
	case m.Poll != nil:
		return channel.Describe("poll", m.Poll.Question)
	}
	return ""
}

// Fetch implements [channel.Fetcher]. A ref is a file's id, which lasts; the
// path to download it from is good for only an hour.
func (b *bot) Fetch(ctx context.Context, ref string) (io.ReadCloser, error) {
	var file struct {
		Path string `json:"file_path"`
	}
	err := b.api.call(ctx, "getFile", url.Values{"file_id": {ref}}, &file)
	if says(err, "file is too big") {
		return nil, channel.Permanent("telegram gives a bot no file over 20 MB; compress it or send it in parts")
	} else if err != nil {
		return nil, err
	}
	return b.api.download(ctx, file.Path)
}
