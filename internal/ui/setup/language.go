package setup

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"chela/internal/state/config"
	"chela/internal/state/phrase"
)

func (s *setup) languageStep(context.Context) error {
	const key = "assistant.language"
	if s.language != "" || !s.state.Config.Current().IsSet(key) {
		question := "The language of Chela's own messages in chats, en or zh (中文)"
		err := s.settle(s.language, question, string(localLanguage(s.call.Getenv)), func(code string) error {
			return config.Set(s.state.Home, key, strings.ToLower(code))
		})
		if err != nil {
			return err
		}
	}
	return s.console.Say("The language is %s. The model answers in whichever you write.",
		s.state.Config.Language())
}

// localLanguage returns the language of a locale such as zh_CN.UTF-8, or English if Chela lacks that.
func localLanguage(getenv func(string) string) phrase.Language {
	locale := cmp.Or(getenv("LC_ALL"), getenv("LC_MESSAGES"), getenv("LANG"))
	code, _, _ := strings.Cut(locale, "_")
	if language := phrase.Language(code); slices.Contains(phrase.Languages(), language) {
		return language
	}
	return phrase.English
}
