package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"strings"

	"chela/internal/agent/session"
	"chela/internal/assistant"
	"chela/internal/base/clip"
	"chela/internal/runner/policy"
	"chela/internal/runner/workspace"
	"chela/internal/state/home"
	"chela/internal/ui/kit"
)

// A sessionChooser opens the session that the flags ask for.
type sessionChooser struct {
	home   home.Home
	local  *assistant.Local
	flags  chatFlags
	caller policy.Caller
	dir    string // for new sessions
	aside  func(string)
}

// workDir is the folder that a session's header names.
func (s sessionChooser) workDir() string { return cmp.Or(s.caller.Project, workspace.GroupDir) }

// open opens the session to start in.
func (s sessionChooser) open() (*session.Session, error) {
	var path string
	var err error
	switch f := s.flags; {
	case f.session != "":
		path, err = s.named(f.session)
	case f.sessionID != "":
		path, err = s.withID(f.sessionID)
		started, _, _ := strings.Cut(session.NewName(), "_")
		path = cmp.Or(path, filepath.Join(s.dir, started+"_"+f.sessionID+".jsonl"))
	case f.fork != "":
		path, err = s.fork(f.fork)
	case f.resume:
		path, err = s.latest()
	default:
		return s.openUnnamed(false)
	}
	if err != nil {
		return nil, err
	}
	return session.Open(cmp.Or(path, s.newPath()), s.workDir())
}

// openFresh opens the session that /new starts.
func (s sessionChooser) openFresh() (*session.Session, error) { return s.openUnnamed(true) }

func (s sessionChooser) openUnnamed(fresh bool) (*session.Session, error) {
	switch f := s.flags; {
	case f.unstored && f.mode == modeText:
		return session.InMemory(), nil
	case f.unstored: // a protocol reads its events from a log
		return session.Begin("", s.workDir(), "", nil)
	case !f.oneShot && f.mode == modeText && f.sessionDir == "" && s.caller.Project == "":
		return s.openUsual(fresh)
	}
	return session.Open(s.newPath(), s.workDir())
}

// openUsual opens the one that the group's terminal goes on with.
func (s sessionChooser) openUsual(fresh bool) (*session.Session, error) {
	name, err := s.local.TerminalSession(s.caller.Group, fresh)
	if err != nil {
		return nil, err
	}
	opened, err := session.Open(filepath.Join(s.dir, name), s.workDir())
	if errors.Is(err, session.ErrBusy) || errors.Is(err, session.ErrNotSession) {
		s.aside(fmt.Sprintf("This is a separate conversation, because %v.", err))
		return session.Open(s.newPath(), s.workDir())
	}
	return opened, err
}

func (s sessionChooser) newPath() string { return filepath.Join(s.dir, session.NewName()) }

func (s sessionChooser) named(ref string) (string, error) {
	if path, err := s.withID(ref); path != "" || err != nil {
		return path, err
	}
	return kit.FindSession(s.home, s.caller.Group, ref)
}

func (s sessionChooser) fork(ref string) (string, error) {
	path, err := s.named(ref)
	if err != nil {
		return "", err
	}
	return kit.ForkSession(path, "", s.dir)
}

// withID returns the path of a session, or "".
func (s sessionChooser) withID(id string) (string, error) {
	files, err := session.List(s.dir)
	for _, f := range files {
		if f.ID == id {
			return f.Path, nil
		}
	}
	return "", err
}

// past yields the sessions that the terminal had in the same folder, the latest first.
func (s sessionChooser) past() (iter.Seq2[session.File, *session.Session], error) {
	files, err := session.List(s.dir)
	return func(yield func(session.File, *session.Session) bool) {
		for _, f := range files {
			peeked, err := session.Peek(f.Path)
			if err == nil && peeked.Dir() == s.workDir() && peeked.State().Inputs == nil && !yield(f, peeked) {
				return
			}
		}
	}, err
}

// latest returns the path of the first of those, or "".
func (s sessionChooser) latest() (string, error) {
	past, err := s.past()
	for f := range past {
		return f.Path, nil
	}
	return "", err
}

// Sessions implements [kit.Chat].
func (c *conversation) Sessions() (found []kit.PastSession, err error) {
	const most = 50
	past, err := c.sessions.past()
	for f, peeked := range past {
		said := peeked.Transcript()
		if len(said) == 0 || f.ID == c.request.Session.ID() {
			continue
		}
		title := clip.Line(cmp.Or(peeked.State().Name, said[0].Content.Text()), 200)
		found = append(found, kit.PastSession{ID: f.ID, Title: title, Modified: f.Modified})
		if len(found) == most {
			break
		}
	}
	return found, err
}

// resume is the command /resume.
func (c *conversation) resume(ctx context.Context, id string) error {
	switch {
	case c.flags.unstored:
		return errors.New("a stored conversation cannot go on under --no-session")
	case id == "":
		return c.listSessions()
	}
	path, err := c.sessions.named(id)
	if err != nil || path == c.request.Session.Path() {
		return err
	}
	opened, err := session.Open(path, c.sessions.workDir())
	if err != nil {
		return err
	}
	c.switchTo(opened)
	c.request.Model = ""
	c.request.Thinking = ""
	return c.services.Runner.Restore(ctx, &c.request)
}

func (c *conversation) listSessions() error {
	past, err := c.Sessions()
	if err != nil {
		return err
	}
	var lines []string
	for _, s := range past {
		title := clip.Line(s.Title, 60)
		lines = append(lines, fmt.Sprintf("- /resume %s: %s, %s", s.ID, c.call.When(s.Modified), title))
	}
	return c.view.Say(cmp.Or(strings.Join(lines, "\n"), "There is no earlier conversation here."))
}

func (c *conversation) switchTo(next *session.Session) {
	c.switching.Lock()
	defer c.switching.Unlock()
	c.closeSession()
	c.request.Session = next
}

// resumeSession names the session, and restores the model and level of one that
// a flag chose. The terminal's usual session follows its group, as a chat does.
func (c *conversation) resumeSession(ctx context.Context) error {
	f := c.flags
	chosen := f.resume || f.session+f.sessionID+f.fork != ""
	if chosen && f.mode != modeRPC {
		if err := c.services.Runner.Restore(ctx, &c.request); err != nil {
			c.call.Console.Warn(err.Error())
		}
	}
	if name := strings.TrimSpace(f.name); name != "" && name != c.request.Session.State().Name {
		return c.request.Session.SetName(name)
	}
	return nil
}

func (c *conversation) closeSession() {
	if c.request.Session == nil {
		return
	}
	if err := c.request.Session.Close(); err != nil {
		c.call.Console.Warn(err.Error())
	}
}
