// Package media takes in the files that people send: it saves each in the
// group's inbox, and makes of it what a model can use.
package media

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"path"
	"strings"
	"unicode"

	"chela/internal/channel"
	"chela/internal/clip"
	"chela/internal/harness"
	"chela/internal/llm"
	"chela/internal/picture"
	"chela/internal/sandbox"
)

// A File is something that a person sent.
type File struct {
	Name  string // as they gave it
	Tag   string // makes the saved name unique, and the same on a second try
	Voice bool
	Open  func(context.Context) (io.ReadCloser, error)
}

// Taken is a file as a model is told of it.
type Taken struct {
	Element string      // for the prompt; escaped
	Image   llm.Content // if it is one
	Err     error       // why it could not be saved, or a voice note not be heard
}

// Take saves a file in a group's inbox.
func Take(ctx context.Context, h *harness.Harness, folder string, f File) Taken {
	name := "inbox/" + f.Tag + "-" + safeName(f.Name)
	data, err := save(ctx, h, folder, name, f)
	if err != nil {
		return Taken{Element: fmt.Sprintf(`<file name="%s" error="%s"/>`, html.EscapeString(clip.Line(f.Name, 100)), html.EscapeString(err.Error())), Err: err}
	}
	var t Taken
	var words string
	var trouble error
	switch {
	case f.Voice:
		words, t.Err = h.Transcribe(ctx, folder, audioName(name, data), data)
		trouble = t.Err
	case picture.Is(data):
		var image llm.Block
		if image, trouble = picture.Fit(data); trouble == nil {
			t.Image = llm.Content{image}
		}
	}
	t.Element = fmt.Sprintf(`<file path="%s/%s" bytes="%d"`, harness.GroupDir, name, len(data))
	switch {
	case trouble != nil:
		t.Element += fmt.Sprintf(` error="%s"/>`, html.EscapeString(trouble.Error()))
	case f.Voice:
		t.Element += "><transcript>" + html.EscapeString(words) + "</transcript></file>"
	default:
		t.Element += "/>"
	}
	return t
}

func save(ctx context.Context, h *harness.Harness, folder, name string, f File) ([]byte, error) {
	if sandbox.DiskLow(string(h.Home)) {
		return nil, errors.New("the disk is nearly full")
	}
	r, err := f.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, channel.MaxAttachment+1))
	if err != nil {
		return nil, err
	}
	if len(data) > channel.MaxAttachment {
		return nil, channel.ErrTooLarge
	}
	return data, h.Home.Group(folder).Write(name, data)
}

// safeName keeps of a name only what means nothing to a shell, a path or a prompt.
func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, name[strings.LastIndexAny(name, `/\`)+1:])
	extension := path.Ext(name)
	return cmp.Or(clip.Head(strings.Trim(strings.TrimSuffix(name, extension), "._"), 100), "file") + strings.TrimSuffix(clip.Head(extension, 12), ".")
}

// audioName names a recording by what it is. Transcription goes by the
// extension, and services call Ogg files .oga, .opus or nothing.
func audioName(name string, data []byte) string {
	extensions := map[string]string{"application/ogg": ".ogg", "audio/mpeg": ".mp3", "audio/wave": ".wav", "video/webm": ".webm", "video/mp4": ".mp4"}
	return "voice" + cmp.Or(extensions[http.DetectContentType(data)], path.Ext(name))
}
