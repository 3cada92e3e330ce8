package wire

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"chela/internal/agent/llm"
)

const maxSpeech = 20 << 20

// A Speaker is an [llm.Client] that reads the message of a request aloud. Its reply
// is empty, and it keeps the recording. As a client it is retried and metered like any other.
type Speaker struct {
	Endpoint
	Voice string
	Audio []byte // after a success; Opus in Ogg, unless the server ignored that wish
}

// Stream implements [llm.Client] with OpenAI's audio/speech.
func (s *Speaker) Stream(ctx context.Context, req llm.Request, _ func(llm.Delta)) (llm.Message, error) {
	audio, err := s.speak(ctx, req.Messages[0].Content.Text())
	if err != nil {
		return llm.Message{}, s.explainAudio(ctx, err, "assistant.speech_model and assistant.voice")
	}
	s.Audio = audio
	return llm.Message{Role: llm.Assistant}, nil
}

func (s *Speaker) speak(ctx context.Context, text string) ([]byte, error) {
	body, err := json.Marshal(map[string]string{
		"model": s.Model.ID, "input": text, "voice": s.Voice, "response_format": "opus",
	})
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	SetBearer(header, s.Key)
	resp, err := s.send(ctx, http.MethodPost, s.BaseURL+"/audio/speech", header, body)
	if err != nil {
		return nil, err
	}
	defer resp.Close()
	audio, err := io.ReadAll(io.LimitReader(resp, maxSpeech))
	if len(audio) == maxSpeech {
		return nil, errTooLarge
	}
	return audio, err
}
