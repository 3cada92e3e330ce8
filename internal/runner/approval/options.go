package approval

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"chela/internal/state/chats"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// An Option is one way to answer a request.
type Option struct {
	Choice  store.Choice
	Label   string // on its button
	Outcome string // shown in the buttons' place afterwards, so at most 75 characters
}

// Options returns how a kind of request can be answered. The first is what "yes" and a plain /approve mean.
func Options(kind store.ApprovalKind, l phrase.Language) []Option {
	once := Option{store.Once, l.Say("approval.approve"), l.Say("approval.approved_once")}
	site := Option{store.Always, l.Say("approval.always"), l.Say("approval.allowed")}
	no := Option{store.No, l.Say("approval.no"), l.Say("approval.refused")}
	switch kind {
	case store.ForCommand:
		once.Label = l.Say("approval.once")
		always := Option{store.Always, l.Say("approval.always_here"), l.Say("approval.allowed_here")}
		return []Option{once, always, no}
	case store.ForRunSite:
		web := Option{store.OpenWeb, l.Say("approval.open_web"), l.Say("approval.web_is_open")}
		return []Option{site, web, no}
	case store.ForSite:
		return []Option{site, no}
	case store.ForGroup:
		once.Outcome = l.Say("approval.approved")
	}
	return []Option{once, no}
}

// Menu returns a kind's options in one line, each with its number.
func Menu(kind store.ApprovalKind, l phrase.Language) string {
	var items []string
	for i, option := range Options(kind, l) {
		items = append(items, fmt.Sprintf("%d (%s)", i+1, option.Label))
	}
	return strings.Join(items, ", ")
}

// Buttons returns a button for each of a request's options. Its data is the command that a person could type.
func Buttons(a store.Approval, l phrase.Language) (buttons []chats.Button) {
	for _, option := range Options(a.Kind, l) {
		data := fmt.Sprintf("/approve %s %s", a.Code, option.Choice)
		buttons = append(buttons, chats.Button{Label: option.Label, Data: data})
	}
	return buttons
}

// Choose returns the option that a word or a number stands for.
func Choose(kind store.ApprovalKind, word string, l phrase.Language) (Option, bool) {
	number, choice := read(word)
	for i, option := range Options(kind, l) {
		if i+1 == number || option.Choice == choice {
			return option, true
		}
	}
	return Option{}, false
}

// IsAnswer reports whether text is only a word or a number that can answer a request.
func IsAnswer(text string) bool {
	number, choice := read(text)
	return number != 0 || choice != ""
}

// read returns the number of an option, or else a choice, in any letter case or width.
func read(word string) (number int, choice store.Choice) {
	word = strings.ToLower(strings.Trim(norm.NFKC.String(word), " \t\r\n.!。"))
	isOneOf := func(words string) bool { return slices.Contains(strings.Fields(words), word) }
	switch {
	case len(word) == 1 && "1" <= word && word <= "9":
		return int(word[0] - '0'), ""
	case isOneOf("y yes ok okay approve allow 是 是的 好 好的 可以 行 同意 允许 允許 批准"):
		return 1, ""
	case isOneOf("once 一次"):
		return 0, store.Once
	case isOneOf("always 总是 總是 始终 始終 永远 永遠"):
		return 0, store.Always
	case isOneOf("web open 开放 開放"):
		return 0, store.OpenWeb
	case isOneOf("n no deny refuse 不 否 不要 不行 不可以 不同意 不允许 不允許 拒绝 拒絕"):
		return 0, store.No
	}
	return 0, ""
}
