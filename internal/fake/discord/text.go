package discord

import (
	"regexp"
	"strings"
	"sync"
)

var ping = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`@everyone|@here|<@[!&]?\d+>`) })

// rule matches the pieces of Discord's Markdown. Each has one group, which is
// what it shows, except for a masked link, which has a second for its target.
var rule = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		`\\([^0-9A-Za-z\s])`,
		"```(?:[\\w+#.-]*\n)?((?s).+?)\n?```",
		"`` ?((?s).+?) ?``",
		"`([^`]+)`",
		`<(https?://[^\s>]+)>`,
		`(https?://[^\s<]+)`,
		`\[([^\[\]\n]+)\]\(<([^\s>]+)>\)`,
		`(\*{1,3}|~~|__|\|\|)`,
		`(?m)^(> )`,
	}, "|"))
})

// The groups of rule that are not shown.
const (
	targetGroup = 8
	markGroup   = 9
)

// A display is what people see of some Markdown. It is rough: a mark of style is
// dropped whether or not it is closed.
type display struct {
	source, text string
	links        []string
}

func show(markdown string) *display {
	d := &display{source: markdown}
	var text strings.Builder
	pos := 0
	for _, match := range rule().FindAllStringSubmatchIndex(markdown, -1) {
		text.WriteString(markdown[pos:match[0]])
		pos = match[1]
		for group := 1; group < markGroup; group++ {
			if start, end := match[2*group], match[2*group+1]; start >= 0 && group == targetGroup {
				d.links = append(d.links, markdown[start:end])
			} else if start >= 0 {
				text.WriteString(markdown[start:end])
			}
		}
	}
	d.text = text.String() + markdown[pos:]
	return d
}
