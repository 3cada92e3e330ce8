package web

import (
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"

	"chela/internal/assistant/command"
	"chela/internal/base/clip"
	"chela/internal/base/textfile"
	"chela/internal/channel"
	"chela/internal/state"
	"chela/internal/state/store"
)

const maxUploads = 10

// pageChats serves the chats of the page: it takes messages, and streams what the windows show.
type pageChats struct {
	board *board
	gate  *gate
	state *state.State
}

func (p *pageChats) routes() map[string]guarded {
	return map[string]guarded{
		"GET /page/chats":                                        p.serveChats,
		"POST /page/groups/{group}/messages":                     p.servePost,
		"POST /page/groups/{group}/seen":                         p.serveSeen,
		"GET /page/groups/{group}/conversations":                 p.serveConversations,
		"GET /page/groups/{group}/conversations/{id}":            p.serveExcerpt,
		"GET /page/groups/{group}/conversations/{id}/call":       p.serveCall,
		"GET /page/groups/{group}/files/{part}":                  p.serveFile,
		"GET /page/groups/{group}/attachments/{message}/{index}": p.serveAttachment,
	}
}

// servePost takes a form of a text and files.
func (p *pageChats) servePost(w http.ResponseWriter, r *http.Request, c Credential) error {
	r.Body = http.MaxBytesReader(w, r.Body, channel.MaxAttachment+2*maxBody)
	m, err := p.readForm(w, r)
	if err != nil {
		return badRequest(err)
	}
	id, err := storeOnce(p.state.Store, r, c, func(tx *store.Tx, source string) {
		p.board.post(tx, r.PathValue("group"), "", source, m)
		// No other command takes files, so they follow it as a message of their own.
		if cmd, _, ok := command.Parse(m.Text); ok && cmd.Name != command.New && m.Files != nil {
			m.Text = ""
			p.board.post(tx, r.PathValue("group"), "", source+" files", m)
		}
	})
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusAccepted, map[string]string{"id": id})
}

func (p *pageChats) readForm(w http.ResponseWriter, r *http.Request) (store.Message, error) {
	m := store.Message{SenderName: "the owner", FromOwner: true}
	form, err := r.MultipartReader()
	if err != nil {
		return m, err
	}
	for {
		part, err := form.NextPart()
		switch {
		case errors.Is(err, io.EOF) && m.Text == "" && m.Files == nil:
			return m, errors.New("there is nothing to send")
		case errors.Is(err, io.EOF):
			return m, nil
		case err != nil:
			return m, err
		case part.FileName() == "":
			m.Text, err = readText(http.MaxBytesReader(w, part, maxBody))
		default:
			err = p.addFile(&m, part)
		}
		if err != nil {
			return m, err
		}
	}
}

func (p *pageChats) addFile(m *store.Message, part *multipart.Part) error {
	refuse := func(limit string) error {
		text := fmt.Sprintf("%q does not fit; a message can have %s", clip.Line(part.FileName(), 100), limit)
		return refusal{http.StatusRequestEntityTooLarge, text}
	}
	if len(m.Files) == maxUploads {
		return refuse(fmt.Sprint(maxUploads, " files"))
	}
	room := int64(channel.MaxAttachment)
	for _, earlier := range m.Files {
		room -= earlier.Size
	}
	kept, err := p.board.keep(part.FileName(), io.LimitReader(part, room+1))
	if kept.Size > room {
		return refuse(fmt.Sprint(channel.MaxAttachment>>20, " MiB of files"))
	}
	m.Files = append(m.Files, kept)
	return err
}

func readText(field io.Reader) (string, error) {
	data, err := io.ReadAll(field)
	if err != nil {
		return "", err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", fmt.Errorf("the message %w", err)
	}
	return strings.TrimSpace(strings.ReplaceAll(string(text), "\r\n", "\n")), nil
}
