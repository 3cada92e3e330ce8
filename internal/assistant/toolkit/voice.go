package toolkit

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"chela/internal/state/chats"
)

// maxSpoken is the most characters that OpenAI's audio/speech takes.
const maxSpoken = 4096

// A speaker reads a text aloud.
type speaker func(ctx context.Context, text string) (audio []byte, err error)

// speakerFor returns a speaker at a group's expense, or nil if no speech model is set.
func (k *Toolkit) speakerFor(group string) speaker {
	if k.Config.Current().Assistant.SpeechModel == "" {
		return nil
	}
	return func(ctx context.Context, text string) ([]byte, error) { return k.Models.Speak(ctx, group, text) }
}

// voiceNote returns a text as a recording for the caller's own chat. One for another
// chat could not be approved, since an approval is for exact content and no two recordings are alike.
func (s sender) voiceNote(ctx context.Context, to chats.Address, text string) (chats.File, error) {
	switch {
	case s.speak == nil:
		return chats.File{}, errors.New("no speech model is set (assistant.speech_model)")
	case to != "" && to != s.caller.Chat:
		return chats.File{}, errors.New("a voice note can go only to this chat")
	case text == "" || utf8.RuneCountInString(text) > maxSpoken:
		return chats.File{}, fmt.Errorf("a voice note needs a text of at most %d characters", maxSpoken)
	}
	audio, err := s.speak(ctx, text)
	if err != nil {
		return chats.File{}, err
	}
	note := chats.NewFile("voice.ogg", audio)
	if !note.IsVoice() {
		return chats.File{}, errors.New("the answer of assistant.speech_model is not Opus in Ogg")
	}
	return *note, nil
}
