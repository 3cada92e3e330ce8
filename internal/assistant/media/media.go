// Package media takes in the files that people send: it saves each in the
// group's inbox, and makes of it what a model can use.
package media

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"unicode"

	"golang.org/x/sync/semaphore"

	"chela/internal/agent/llm"
	"chela/internal/agent/picture"
	"chela/internal/base/clip"
	"chela/internal/base/tags"
	"chela/internal/channel"
	"chela/internal/runner/clients"
	"chela/internal/runner/workspace"
	"chela/internal/sandbox"
	"chela/internal/state/home"
)

// A File is something that a person sent.
type File struct {
	Name  string // as they gave it
	Tag   string // makes the saved name unique, and the same on a second try
	Voice bool
	Open  func(context.Context) (io.ReadCloser, error)
}

// Tag returns the tag of the file at an index of the message with a key.
func Tag(key string, index int) string { return fmt.Sprint(key, "-", index+1) }

// Path returns where the file is saved in a group's folder.
func (f File) Path() string { return "inbox/" + f.Tag + "-" + safeName(f.Name) }

// Taken is a file as a model is told of it.
type Taken struct {
	Element string      // for the prompt; escaped
	Image   llm.Content // if it is one
	Err     error       // why it could not be saved, or a voice note not be heard
}

// maxInMemory bounds the bytes of the images and recordings that are being worked on.
const maxInMemory = channel.MaxAttachment

// An Inbox takes in the files of all groups.
type Inbox struct {
	home     home.Home
	models   *clients.Models
	inMemory *semaphore.Weighted
}

// NewInbox returns the inbox of an open home.
func NewInbox(h home.Home, models *clients.Models) *Inbox {
	return &Inbox{home: h, models: models, inMemory: semaphore.NewWeighted(maxInMemory)}
}

// Take saves a file in a group's inbox folder.
func (in *Inbox) Take(ctx context.Context, group string, f File) Taken {
	name := f.Path()
	dir := in.home.Group(group)
	size, err := in.save(ctx, dir, name, f)
	if err != nil {
		element := tags.Empty("file", "name", clip.Line(f.Name, 100), "error", err.Error())
		return Taken{Element: element, Err: err}
	}

	var t Taken
	var words string
	var trouble error
	head, _, _ := dir.Read(name, 512) // what cannot be read is no picture
	switch {
	case f.Voice:
		t.Err = in.use(ctx, dir, name, size, func(data []byte) (err error) {
			words, err = in.models.Transcribe(ctx, group, audioName(name, data), data)
			return err
		})
		trouble = t.Err
	case picture.Is(head):
		trouble = in.use(ctx, dir, name, size, func(data []byte) error {
			image, err := picture.Fit(data)
			if err == nil {
				t.Image = llm.Content{image}
			}
			return err
		})
	}

	attributes := []string{"path", workspace.GroupDir + "/" + name, "bytes", fmt.Sprint(size)}
	switch {
	case trouble != nil:
		t.Element = tags.Empty("file", append(attributes, "error", trouble.Error())...)
	case f.Voice:
		t.Element = tags.Element("file", tags.Text("transcript", words), attributes...)
	default:
		t.Element = tags.Empty("file", attributes...)
	}
	return t
}

// save streams a file to the disk, and leaves nothing there if that fails.
func (in *Inbox) save(ctx context.Context, dir home.Hostile, name string, f File) (size int64, err error) {
	if sandbox.DiskLow(string(in.home)) {
		return 0, errors.New("the disk is nearly full")
	}
	r, err := f.Open(ctx)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	size, err = dir.WriteFrom(name, io.LimitReader(r, channel.MaxAttachment+1))
	if size > channel.MaxAttachment {
		err = channel.ErrTooLarge
	}
	if err != nil {
		_ = dir.Remove(name) // the first error is the one to report
	}
	return size, err
}

// use gives work the whole of a saved file, once there is room for it in memory.
func (in *Inbox) use(ctx context.Context, dir home.Hostile, name string, size int64, work func([]byte) error) error {
	if err := in.inMemory.Acquire(ctx, size); err != nil {
		return err
	}
	defer in.inMemory.Release(size)
	data, _, err := dir.Read(name, int(size))
	if err != nil {
		return err
	}
	return work(data)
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
	stem := strings.Trim(strings.TrimSuffix(name, extension), "._")
	return cmp.Or(clip.Head(stem, 100), "file") + strings.TrimSuffix(clip.Head(extension, 12), ".")
}

// audioName names a recording by what it is. Transcription goes by the
// extension, and services call Ogg files .oga, .opus or nothing.
func audioName(name string, data []byte) string {
	extensions := map[string]string{
		"application/ogg": ".ogg", "audio/mpeg": ".mp3", "audio/wave": ".wav",
		"video/webm": ".webm", "video/mp4": ".mp4",
	}
	return "voice" + cmp.Or(extensions[http.DetectContentType(data)], path.Ext(name))
}
