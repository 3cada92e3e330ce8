// Package phrase holds what Chela itself says in a chat, in each language.
//
// A language is one file here, which maps keys to formats for package fmt. A
// format can take its values in another order, as in %[2]s. The tests check that
// every file has every key that the code uses, with the same values.
package phrase

import (
	"embed"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"
)

// A Language is a value of assistant.language. The zero value is English.
type Language string

// The languages.
const (
	English Language = "en"
	Chinese Language = "zh"
)

// Languages returns those that have a catalogue.
func Languages() []Language { return []Language{English, Chinese} }

//go:embed *.json
var files embed.FS

var (
	english = sync.OnceValue(func() map[string]string { return read(English) })
	chinese = sync.OnceValue(func() map[string]string { return read(Chinese) })
)

func read(l Language) (formats map[string]string) {
	data, _ := files.ReadFile(string(l) + ".json") // the tests read each file too
	_ = json.Unmarshal(data, &formats)
	return formats
}

func (l Language) formats() map[string]string {
	if l == Chinese {
		return chinese()
	}
	return english()
}

// Say returns the phrase that has a key, with the values filled in. Write the key as a literal, for the tests to find.
func (l Language) Say(key string, values ...any) string {
	return fmt.Sprintf(l.formats()[key], values...)
}

// Time returns a weekday, date and time, as in Mon 2027-03-01 17:00.
func (l Language) Time(t time.Time) string {
	weekdays := strings.Fields(l.Say("time.weekdays"))
	return l.Say("time.full", weekdays[t.Weekday()], t.Format("2006-01-02 15:04"))
}
