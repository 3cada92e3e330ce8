package e2e

import (
	"bytes"
	"image"
	"image/png"
	"slices"
	"testing"

	"chela/internal/agent/llm"
	"chela/internal/fake/telegram"
)

func TestOldPhotosMakeRoomForTheNewest(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.household()
	// Stored without compression, twenty-four of these are over the limit of a request.
	var photo bytes.Buffer
	encoder := png.Encoder{CompressionLevel: png.NoCompression}
	w.must(encoder.Encode(&photo, image.NewGray(image.Rect(0, 0, 800, 800))))
	for n := range 24 {
		w.ask(withFile(fromOwner("Look"), telegram.File{Photo: true, Data: photo.Bytes()}))
		if countImages(w.lastRequest()) != 1 {
			t.Fatalf("the model did not get photo %d: %s", n+1, w.lastRequest().LastUserText())
		}
	}
	w.want(transcript(w.lastRequest()), "Old image or PDF left out")
	if slices.ContainsFunc(w.model.Requests(), isSummary) {
		t.Error("a photo waited for a summary")
	}

	for range 8 {
		w.ask(withFile(fromOwner("And this"), telegram.File{Photo: true, Data: photo.Bytes()}))
	}
	w.ask(fromOwner("Thanks"))
	if images, _ := llm.ImageLoad(w.lastRequest().Messages); images != 1 {
		t.Errorf("a text message uploaded %d photos, and not only the latest", images)
	}
	w.useFrom(fromOwner("Show me the first again"), "read", args{"path": firstStub(w.lastRequest())})
	if !w.lastRequest().LastResults()[0].Content.HasImage() {
		t.Errorf("the stub's path gave %q", w.lastResult())
	}
}
