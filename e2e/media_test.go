package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/agent/llm"
	"chela/internal/fake/model"
	"chela/internal/fake/telegram"
	"chela/internal/state/models"
)

func withFile(in telegram.Incoming, file telegram.File) telegram.Incoming {
	in.File = &file
	return in
}

func countImages(r model.Request) (n int) {
	for _, b := range r.Messages[len(r.Messages)-1].Content {
		if b.Type == llm.ImageBlock {
			n++
		}
	}
	return n
}

func TestFilesLandInTheInboxUnderSafeNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.post(withFile(telegram.Incoming{From: guestID}, telegram.File{Name: "stranger.txt", Data: []byte("x")}))
	w.ask(withFile(fromOwner("read this"), telegram.File{Name: `../../$(evil) "name".pdf`, Data: []byte("content")}))
	saved, _ := filepath.Glob(w.home + "/groups/*/inbox/*")
	if len(saved) != 1 || !strings.HasSuffix(saved[0], "-evil___name.pdf") {
		t.Fatalf("saved %q", saved)
	}
	w.want(w.read(strings.TrimPrefix(saved[0], w.dir)), "content")
	w.want(w.lastRequest().LastUserText(), `read this<file path="/workspace/group/inbox/`+filepath.Base(saved[0]))
	if n := w.telegram.Calls("getFile"); n != 1 {
		t.Errorf("%d files were fetched", n)
	}

	asks := len(w.model.Requests())
	huge := fromOwner("")
	huge.Media = map[string]any{
		"document": map[string]any{"file_id": "huge", "file_name": "film.mkv", "file_size": 1 << 30},
	}
	if w.want(w.ask(huge), "film.mkv", "larger than 25 MiB"); len(w.model.Requests()) != asks {
		t.Error("the model was asked about nothing")
	}
}

func TestAnAlbumIsOneTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	for i, caption := range []string{"@Andy which is best?", "", ""} {
		photo := withFile(inFamily(guestID, caption),
			telegram.File{Name: "p.png", Data: pngOf(9000, 10+i), Photo: true})
		photo.Album = "holiday"
		w.post(photo)
	}
	w.next()
	w.settle()
	if requests := w.model.Requests(); len(requests) != 1 || countImages(requests[0]) != 3 {
		t.Errorf("%d requests, the first with %d images", len(requests), countImages(requests[0]))
	}
	w.wantNoRefusals()
}

func TestAModelThatCannotSeeIsToldSo(t *testing.T) {
	t.Parallel()
	for _, declared := range []string{`, "vision": false`, ""} {
		w := newWorldWith(t, model.Options{TextOnly: true})
		w.useModel(models.OpenAICompletions, 32768, declared)
		w.want(w.chela("--file", w.write("p.png", string(pngOf(5, 5))), "-p", "what is this?"), "ok")
		w.want(w.lastRequest().LastUserText(), "cannot see")
	}
}

func TestAnEditCountsUntilTheMessageIsAnswered(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	id := w.post(inFamily(guestID, "Andy, what is 2+2?"))
	w.telegram.Edit(familyChat, id, "@Andy what is 2+3?")
	w.next()
	w.want(w.lastRequest().LastUserText(), `edits-earlier="true">@Andy what is 2+3?`)
	w.settle()
	w.telegram.Edit(familyChat, id, "@Andy what is 2+4?")
	w.settle()
	if n := len(w.model.Requests()); n != 1 {
		t.Errorf("%d runs", n)
	}
}
