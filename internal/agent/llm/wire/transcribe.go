package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"strings"

	"chela/internal/agent/llm"
)

// A Transcriber is an [llm.Client] whose reply, to any request, is the
// words spoken in one recording. As a client it is retried and metered like any other.
type Transcriber struct {
	Endpoint
	Name  string // its extension tells the server the format
	Audio []byte
}

// Stream implements [llm.Client] with OpenAI's audio/transcriptions.
func (t Transcriber) Stream(ctx context.Context, _ llm.Request, _ func(llm.Delta)) (llm.Message, error) {
	text, err := t.transcribe(ctx)
	if err != nil {
		return llm.Message{}, t.explainAudio(ctx, err, "assistant.transcription_model")
	}
	return llm.Message{Role: llm.Assistant, Content: llm.Text(strings.TrimSpace(text))}, nil
}

func (t Transcriber) transcribe(ctx context.Context) (string, error) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", t.Name)
	if err != nil {
		return "", err
	}
	_, err = file.Write(t.Audio)
	if err := errors.Join(err, form.WriteField("model", t.Model.ID), form.Close()); err != nil {
		return "", err
	}
	header := http.Header{"Content-Type": {form.FormDataContentType()}}
	SetBearer(header, t.Key)
	resp, err := t.send(ctx, http.MethodPost, t.BaseURL+"/audio/transcriptions", header, body.Bytes())
	if err != nil {
		return "", err
	}
	defer resp.Close()
	var answer struct {
		Text  *string `json:"text"`
		Error string  `json:"error"` // whisper.cpp reports a failure with the status 200
	}
	err = json.NewDecoder(io.LimitReader(resp, maxEvent)).Decode(&answer)
	switch {
	case answer.Error != "":
		return "", &Fault{status: http.StatusBadRequest, message: answer.Error}
	case err != nil || answer.Text == nil:
		return "", errNotAnAPI
	}
	return *answer.Text, nil
}
