package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/state"
	"chela/internal/state/config"
	"chela/internal/state/home"
)

var errOwn = errors.New("you have your own, which is kept")

// settings carries settings and secrets.
type settings struct {
	state  *state.State
	ledger *ledger
	report *Report
}

// set carries a setting, unless the owner has chosen a value for it.
func (s *settings) set(key string, value any) {
	if value != "" {
		s.ledger.once(settingName(key), func() error { return s.write(key, value) })
	}
}

func settingName(key string) string { return "the setting " + key }

func (s *settings) write(key string, value any) error {
	current, err := s.state.Config.Current().Get(key)
	if err != nil {
		return err
	}
	have, _ := json.Marshal(current) // settings are plain values
	want, _ := json.Marshal(value)
	text, isText := value.(string)
	switch {
	case bytes.Equal(have, want), s.fileHas(key, value): // Get hides passwords, and the file does not
		return errAlready
	case s.hasSetting(key):
		return errOwn
	case !isText:
		text = string(want)
	}
	return config.Set(s.state.Home, key, text)
}

// hasSetting reports whether the owner's file has a key, or cannot be read.
func (s *settings) hasSetting(key string) bool {
	var file json.RawMessage
	_, err := readJSON(config.Path(s.state.Home), &file)
	return err != nil || gjson.GetBytes(bytes.ToLower(file), key).Exists()
}

// inFile returns what the owner's file has under a key, spelt as Chela writes it.
func (s *settings) inFile(key string) gjson.Result {
	var file json.RawMessage
	if _, err := readJSON(config.Path(s.state.Home), &file); err != nil {
		return gjson.Result{}
	}
	return gjson.GetBytes(file, key)
}

// fileHas reports whether the owner's file gives a key this very value.
func (s *settings) fileHas(key string, value any) bool {
	want, _ := json.Marshal(value) // settings are plain values
	have := s.inFile(key)
	return have.Exists() && reflect.DeepEqual(have.Value(), gjson.ParseBytes(want).Value())
}

// setSecret carries a key or token.
func (s *settings) setSecret(name, key string) {
	if strings.TrimSpace(key) != "" {
		s.ledger.once("the secret "+name, func() error { return s.writeSecret(name, key) })
	}
}

func (s *settings) writeSecret(name, key string) error {
	switch {
	case !s.state.Auth.Has(name):
		return s.state.Auth.Set(name, key)
	case s.state.Auth.Key(name) == strings.TrimSpace(key):
		return errAlready
	}
	return errOwn
}

// askAgain lists a secret that cannot be read out of the source.
func (s *settings) askAgain(name, why string) {
	s.report.leave("the secret "+name, "%s; run chela auth set %s", why, strings.ToLower(name))
}

// leaveOthers lists those of a source's settings that the import has not read.
func (s *settings) leaveOthers(all, read []string) {
	others := slices.DeleteFunc(all, func(name string) bool { return slices.Contains(read, name) })
	if len(others) > 0 {
		s.report.leave("the settings "+strings.Join(others, ", "), "Chela has its own, or none that mean the same")
	}
}

func mainDir() string { return groupDir(home.Main) }
