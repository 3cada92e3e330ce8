package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/fake/telegram"
)

// audioServer has OpenAI's audio API, with the models "ears" and "mouth" and the voice
// "nova". It returns its address, and the recording that it speaks.
func (w *world) audioServer() (url string, speech []byte) {
	speech, err := os.ReadFile("../internal/ui/setup/silence.ogg")
	w.must(err)
	refuse := func(rw http.ResponseWriter, why string) {
		http.Error(rw, fmt.Sprintf(`{"error": {"message": %q}}`, why), http.StatusBadRequest)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/audio/transcriptions", func(rw http.ResponseWriter, r *http.Request) {
		file, header, err := r.FormFile("file")
		if err != nil || r.FormValue("model") != "ears" || filepath.Ext(header.Filename) != ".ogg" {
			refuse(rw, "unknown model")
			return
		}
		data, _ := io.ReadAll(file)
		fmt.Fprintf(rw, `{"text": "buy <milk>, %t"}`, bytes.Equal(data, speech))
	})
	mux.HandleFunc("POST /v1/audio/speech", func(rw http.ResponseWriter, r *http.Request) {
		var asked map[string]string
		_ = json.NewDecoder(r.Body).Decode(&asked)
		switch {
		case asked["voice"] != "nova":
			refuse(rw, "no such voice")
		case asked["model"] == "mouth" && asked["response_format"] == "opus" && asked["input"] == "早上好":
			_, _ = rw.Write(speech)
		default:
			_, _ = io.WriteString(rw, "ID3, an MP3")
		}
	})
	server := httptest.NewServer(mux)
	w.t.Cleanup(server.Close)
	return server.URL, speech
}

func TestVoiceNotes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	url, audio := w.audioServer()
	note := withFile(fromOwner(""), telegram.File{Name: "voice.oga", Data: audio, Voice: true})
	if w.want(w.ask(note), "please type", "chela setup"); len(w.model.Requests()) != 0 {
		t.Error("the model was asked about nothing")
	}

	w.configure(`{"assistant": {"transcription_model": "lab/ears"}, ` +
		`"providers": {"lab": {"base_url": "` + url + `/v1"}}}`)
	w.want(w.ask(note), "ok")
	w.want(w.lastRequest().LastUserText(), "<transcript>buy &lt;milk>, true</transcript>")
	w.wantNot(string(w.lastRequest().Body), "OggS", "as_voice_note")
}

func TestAnsweringByVoiceNote(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	url, audio := w.audioServer()
	w.configure(`{"assistant": {"speech_model": "lab/mouth"}, "providers": {"lab": {"base_url": "` + url + `/v1"}}}`)
	w.household()
	say := func(a args) (string, []telegram.Sent) {
		a["as_voice_note"] = true
		return w.useFrom(fromOwner("say it aloud"), "send_message", a)
	}
	wantRefusal := func(a args, why string) {
		t.Helper()
		result, sent := say(a)
		if w.want(result, "ERROR", "answer in text", why); len(sent) != 0 {
			t.Fatalf("sent %+v", sent)
		}
	}
	wantRefusal(args{"text": "早上好"}, "(no such voice); check assistant.speech_model and assistant.voice")
	w.want(string(w.lastRequest().Body), `"as_voice_note":{"type":"boolean"}`)

	w.chela("config", "set", "assistant.voice", "nova")
	_, sent := say(args{"text": "早上好"})
	if len(sent) != 1 || sent[0].File == nil || !sent[0].File.Voice || !bytes.Equal(sent[0].File.Data, audio) {
		t.Fatalf("sent %+v", sent)
	}
	wantRefusal(args{"text": "answered in another format"}, "not Opus")
	wantRefusal(args{"text": strings.Repeat("a", 4097)}, "at most 4096")
	wantRefusal(args{"text": "早上好", "chat": fmt.Sprint("telegram:", familyChat)}, "only to this chat")
	w.want(w.try("doctor").stdout, "lab/mouth speaks, in the voice nova")
}

func TestSetupOffersTheLocalesLanguageAndTranscription(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withStandInBrowser()
	url, _ := w.audioServer()
	w.env = append(w.env, "LANG=zh_CN.UTF-8")
	term := w.terminal("setup", "--timezone", "Asia/Shanghai", "--channel", "none")
	term.enter("[zh]: ", "fr\r")
	term.enter("[zh]: ", "\r")
	term.enter("Transcription [none]: ", "anthropic\r")
	term.expect("has no known transcription model")
	answer := func(model string) {
		term.enter("Transcription [none]: ", "whisper\r")
		term.enter("[127.0.0.1:8080]: ", strings.TrimPrefix(url, "http://")+"\r")
		term.enter("(not shown): ", "\r")
		term.enter("Model [whisper-1]: ", model+"\r")
	}
	answer("")
	term.expect("unknown model")
	w.wantNot(w.read(".chela/config.json"), "whisper")
	answer("ears")
	term.expect("Voice notes go to whisper/ears", "as a service?")
	w.want(w.read(".chela/config.json"), `"language": "zh"`, `"whisper/ears"`, url+"/v1")
}

func TestAKeyForTranscriptionDoesNotChangeTheModel(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withStandInBrowser()
	url, _ := w.audioServer()
	w.env = append(w.env, "ANTHROPIC_API_KEY=")
	w.configure(fmt.Sprintf(`{"providers": {"openrouter": {"base_url": "%s/v1"},
		"lab": {"base_url": %q, "models": [{"id": "m", "context_window": 32768}]}}}`, url, w.model.URL+"/v1"))
	w.pipe(apiKey+"\n", "auth", "set", "lab")
	term := w.terminal("setup", "--timezone", "UTC", "--language", "en", "--transcription", "openrouter/ears")
	term.enter("API key (not shown): ", "sk-for-voice\r")
	term.expect("Voice notes go to openrouter/ears")
	w.want(w.read(".chela/auth.json"), "sk-for-voice")
	w.want(w.chela("config", "get", "agents.defaults.model"), "lab/m")
}
