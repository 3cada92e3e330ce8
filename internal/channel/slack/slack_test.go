package slack

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"chela/internal/channel"
	"chela/internal/channel/rest"
	fake "chela/internal/fake/slack"
	"chela/internal/state/chats"
)

// send returns the newest message that people see once out is sent.
func (w *world) send(out channel.Outgoing) fake.Sent {
	w.Helper()
	if _, err := w.Send(w.Context(), out); err != nil {
		w.Fatal(err)
	}
	sent := w.server.Sent()
	return sent[len(sent)-1]
}

func TestRender(t *testing.T) {
	const markdown = "a_b **[c](https://example.com)** `d`\n> _e_\n```\n*f*\n```\n~~g~~"
	want := strings.NewReplacer("\n", "", "\t", "").Replace(`[{"type":"rich_text","elements":[
		{"type":"rich_text_section","elements":[
			{"type":"text","text":"a_b "},
			{"type":"text","text":"c (","style":{"bold":true}},
			{"type":"link","text":"https://example.com","url":"https://example.com","style":{"bold":true}},
			{"type":"text","text":")","style":{"bold":true}},
			{"type":"text","text":" "},
			{"type":"text","text":"d","style":{"code":true}},
			{"type":"text","text":"\n\n"}]},
		{"type":"rich_text_quote","elements":[{"type":"text","text":"e","style":{"italic":true}}]},
		{"type":"rich_text_section","elements":[{"type":"text","text":"\n"}]},
		{"type":"rich_text_preformatted","elements":[{"type":"text","text":"*f*"}]},
		{"type":"rich_text_section","elements":[
			{"type":"text","text":"\n"},{"type":"text","text":"g","style":{"strike":true}}]}]}]`)
	if got := new(app).Render(markdown); len(got) != 1 || got[0].Markup != want {
		t.Errorf("got %s", got)
	}
}

func TestBareURLsBecomeLinks(t *testing.T) {
	const text = "See https://a.test/_b_?c=d&e. Or (https://a.test/f_(g)), https://a.test/h。Not "
	inWorld(t, func(w *world) {
		sent := w.send(channel.Outgoing{Chat: address(fake.Direct), Chunk: w.Render(text + "`https://code.test`")[0]})
		want := []string{"https://a.test/_b_?c=d&e", "https://a.test/f_(g)", "https://a.test/h"}
		if sent.Text != text+"https://code.test" || !slices.Equal(sent.Links, want) {
			w.Errorf("sent %+v", sent)
		}
	})
}

func TestFallsBackToPlainTextWithoutPreviews(t *testing.T) {
	inWorld(t, func(w *world) {
		out := channel.Outgoing{Chat: address(fake.Direct), Chunk: w.Render("[docs](https://example.com) & <!here>")[0]}
		if sent := w.send(out); sent.Text != "docs (https://example.com) & <!here>" || sent.Previews {
			w.Errorf("sent %+v", sent)
		}
		w.server.Fail(fake.Write, fake.Fault{Error: "invalid_blocks"})
		sent := w.send(out)
		if sent.Text != "docs (https://example.com) & <!here>" || sent.Previews || len(sent.Pings) > 0 {
			w.Errorf("sent %+v", sent)
		}
	})
}

func TestFullChunkFitsAnEdit(t *testing.T) {
	inWorld(t, func(w *world) {
		out := channel.Outgoing{Chat: address(fake.Direct), Chunk: w.Render("so far")[0]}
		out.Replaces, out.Chunk = w.send(out).TS, w.Render(strings.Repeat("語&", 2000))[0]
		if sent := w.send(out); sent.TS != out.Replaces || !strings.HasPrefix(sent.Text, "語&") {
			w.Errorf("the draft %s became %+v", out.Replaces, sent)
		}
	})
}

func TestALinkNeverComesByAnEdit(t *testing.T) {
	inWorld(t, func(w *world) {
		out := channel.Outgoing{Chat: address(fake.Direct), Chunk: w.Render("so far")[0]}
		out.Replaces = w.send(out).TS
		out.Chunk = w.Render("see https://example.com/a.png")[0]
		if id, err := w.Draft(w.Context(), out); err != nil || id != out.Replaces {
			w.Errorf("the draft became %s: %v", id, err)
		}
		w.send(out)
		if sent := w.server.Sent(); len(sent) != 1 || sent[0].Previews || !strings.Contains(sent[0].Text, "a.png") {
			w.Errorf("people see %+v", sent)
		}
	})
}

func TestTypingShowsOnlyInAThread(t *testing.T) {
	inWorld(t, func(w *world) {
		for want, thread := range []string{"", w.server.Post(fake.Incoming{Chat: fake.Direct, Text: "parent"})} {
			err := w.Typing(w.Context(), address(fake.Direct), thread)
			if got := w.server.Calls("assistant.threads.setStatus"); err != nil || got != want {
				w.Errorf("got %v after %d calls", err, got)
			}
		}
	})
}

func TestFilesOutsideTheLimits(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Connect(&w.Inbox)
		m := w.hear(fake.Incoming{
			Chat: fake.Direct, Files: []fake.File{{Name: "big.bin", Data: make([]byte, channel.MaxAttachment+1)}},
		})
		_, tooLarge := w.Fetch(w.Context(), m.Files[0].Ref)
		_, empty := w.Send(w.Context(), channel.Outgoing{Chat: m.Chat, File: chats.NewFile("empty.txt", nil)})
		if !w.ClassOf(tooLarge, "25 MiB").Permanent || !w.ClassOf(empty, "no empty file").Permanent {
			w.Error("they may be tried again")
		}
	})
}

func TestBothTokensAreChecked(t *testing.T) {
	for secret, prefix := range map[string]string{name: "xoxb-", appSecret: "xapp-"} {
		inWorld(t, func(w *world) {
			w.Options.Secrets[secret] = "xoxp-a-persons-token"
			_, err := Kind().New(w.Options)
			w.ClassOf(err, prefix)

			w.Options.Secrets[secret] = prefix + "revoked"
			w.restart()
			_, err = w.Verify(w.Context())
			w.ClassOf(err, "refused a token")
			w.Connect(&w.Inbox)
			if class := w.Failure("refused a token"); !class.Permanent || w.Inbox.TimesHeard() > 0 {
				w.Errorf("got %+v", class)
			}
		})
	}
}

func TestAdvise(t *testing.T) {
	inWorld(t, func(w *world) {
		for id, absent := range map[string]bool{
			fake.Direct: false, fake.General: false, fake.Random: true, "C0UNKNOWN1": true,
		} {
			got, err := w.Advise(w.Context(), address(id))
			if err != nil || strings.Contains(got, "/invite @"+fake.Username) != absent {
				w.Errorf("got %q, %v for %s", got, err, id)
			}
		}
	})
}

func TestParseRefusesAllButAChatsID(t *testing.T) {
	for _, chat := range []chats.Address{
		"C123", "discord:C123", "slack:C", "slack:c123", "slack:#general", "slack:U123", "slack:C1,C2",
	} {
		if _, err := Kind().Parse(chat); err == nil {
			t.Errorf("took %q", chat)
		}
	}
}

// A recorder is a network on which every request is noted, and none is sent.
type recorder struct{ requests int }

func (r *recorder) RoundTrip(*http.Request) (*http.Response, error) {
	r.requests++
	return nil, errors.New("not sent")
}

func TestOnlySlackIsShownTheToken(t *testing.T) {
	for address, want := range map[string]int{
		"https://files.slack.com/a": 2, "https://files.slack-gov.com/a": 2, "http://api.test/a": 2,
		"http://files.slack.com/a": 0, "https://notslack.com/a": 0, "https://slack.com.a.test/a": 0,
		"http://api.test:81/a": 0, "http://api.te/a": 0, "https://slack.com@a.test/": 0, "": 0,
	} {
		var network recorder
		api := rest.Client{URL: "http://api.test/api", HTTP: &http.Client{Transport: &network}}
		a := &app{api: newClient(api, fake.BotToken, fake.AppToken)}
		uploadErr := a.transfer(t.Context(), address, chats.NewFile("a.txt", []byte("a")))
		downloadErr := a.api.web.GetFileContext(t.Context(), address, io.Discard)
		if network.requests != want {
			t.Errorf("%q got %d requests: %v, %v", address, network.requests, uploadErr, downloadErr)
		}
	}
}

// A shrunkFile has lost its end since its size was taken.
type shrunkFile struct{ *strings.Reader }

func (f shrunkFile) Size() int64 { return f.Reader.Size() + 1 }

func TestAFileThatEndsEarlyIsNotShared(t *testing.T) {
	inWorld(t, func(w *world) {
		file := &chats.File{Name: "a.txt", Content: shrunkFile{strings.NewReader("a")}}
		_, err := w.Send(w.Context(), channel.Outgoing{Chat: address(fake.Direct), File: file})
		w.ClassOf(err, "could not be read")
		if sent := w.server.Sent(); len(sent) > 0 {
			w.Errorf("shared %+v", sent)
		}
	})
}

func TestTheSignInPageIsNotAFile(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Connect(&w.Inbox)
		m := w.hear(fake.Incoming{
			Chat: fake.Direct, Files: []fake.File{{Name: "a.txt", Data: []byte("a"), Locked: true}},
		})
		_, err := w.Fetch(w.Context(), m.Files[0].Ref)
		w.ClassOf(err, "sign-in page")
	})
}

func FuzzSlackTakesWhatIsRendered(f *testing.F) {
	f.Add("**a** [b](https://example.com) <!here> https://a.test/(c)\n> d\n```\ne\n```\n", uint8(200))
	f.Fuzz(func(t *testing.T, markdown string, repeats uint8) {
		inWorld(t, func(w *world) {
			chunks := w.Render(strings.Repeat(markdown, 1+int(repeats)))
			for _, chunk := range chunks {
				if sent := w.send(channel.Outgoing{Chat: address(fake.Direct), Chunk: chunk}); sent.Pings != nil {
					w.Fatalf("%q pings %q", sent.Text, sent.Pings)
				}
			}
			if n := w.server.Calls(fake.Write); n != len(chunks) {
				w.Errorf("%d of %d chunks fell back on plain text", n-len(chunks), len(chunks))
			}
		})
	})
}

func FuzzWhatWasTypedIsHeard(f *testing.F) {
	f.Add("<@U1> &lt; a&b <https://a.test|c>")
	f.Fuzz(func(t *testing.T, typed string) {
		got, err := new(listener).text(t.Context(), &message{}, fake.Escape(typed))
		if err != nil || got != strings.TrimSpace(typed) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
