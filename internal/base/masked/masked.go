// Package masked has the text that stands in for a secret in what a model reads.
//
// A model that reads a file or a record and saves it again would put that text
// in place of the real value. So [Check] refuses every call that holds it.
package masked

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// tag is in every marker. No usual encoding of text changes its characters.
const tag = "HIDDEN_BY_CHELA"

// Marker replaces a secret in a text.
const Marker = "[secret " + tag + ": the real value is still there, so never write this back]"

// tags returns the tag and its shorter forms, the longest first. No ordinary text has them.
func tags() []string { return []string{tag, "*HIDDEN~", "*H~*"} }

// Cover overwrites a secret where the length must stay the same: with the
// longest tag that fits, and then asterisks. None fits in under four bytes.
func Cover(secret []byte) {
	for i := range secret {
		secret[i] = '*'
	}
	for _, t := range tags() {
		if len(secret) >= len(t) {
			copy(secret, t)
			return
		}
	}
}

// In reports whether a text holds a marker.
func In(text string) bool {
	return slices.ContainsFunc(tags(), func(t string) bool { return strings.Contains(text, t) })
}

// Check refuses the JSON arguments of a tool call if they hold a marker.
func Check(arguments []byte) error {
	// Each string is decoded, since JSON can spell any letter as an escape.
	for rest := string(arguments); ; {
		start := strings.IndexByte(rest, '"')
		if start < 0 {
			return nil
		}
		text := gjson.Parse(rest[start:])
		for _, t := range tags() {
			if strings.Contains(text.Str, t) {
				return fmt.Errorf("not run: the arguments hold %s, which only stands in for a secret and would "+
					"replace the real value; leave that part out or change only the rest, or ask the owner to do it", t)
			}
		}
		rest = rest[start+len(text.Raw):]
	}
}
