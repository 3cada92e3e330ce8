package resource

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

// Styles are the SGR parameters, such as "1;31", of what the terminal shows.
type Styles struct {
	Aside   string `json:"aside"`
	Tool    string `json:"tool"`
	Error   string `json:"error"`
	Accent  string `json:"accent"`
	Code    string `json:"code"`
	Added   string `json:"added"`
	Removed string `json:"removed"`
}

// A Theme is a named set of styles.
type Theme struct {
	Origin
	Styles
}

func defaultStyles() Styles {
	return Styles{Aside: "2", Tool: "2", Error: "31", Accent: "35", Code: "36", Added: "32", Removed: "31"}
}

// Theme finds a theme by its name. With none, or on error, it returns the
// built-in styles.
func (s *Set) Theme(name string) (Styles, error) {
	if theme, ok := find(s.Themes, name); ok {
		return theme.Styles, nil
	}
	if name == "" || name == "default" {
		return defaultStyles(), nil
	}
	return defaultStyles(), fmt.Errorf("there is no theme %q; add it as themes/NAME.json in Chela's home", name)
}

func (s *Set) addTheme(o Origin, text string) {
	styles, err := parseStyles(text)
	if s.admit(Themes, o, err) {
		s.Themes = append(s.Themes, Theme{o, styles})
	}
}

func parseStyles(text string) (Styles, error) {
	const form = `write it like {"aside": "2", "tool": "36", "error": "1;31"}`
	styles := defaultStyles()
	if strings.Count(text, "{")+strings.Count(text, "[") > 100 { // the parser recurses
		return styles, errors.New("it is not a theme; " + form)
	}
	data, err := hujson.Standardize([]byte(text))
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&styles)
	}
	if err != nil {
		return styles, fmt.Errorf("%w; %s", err, form)
	}
	// Anything else would let a theme send the terminal commands.
	all := styles.Aside + styles.Tool + styles.Error + styles.Accent + styles.Code + styles.Added + styles.Removed
	if strings.Trim(all, "0123456789;:") != "" {
		return styles, errors.New("a style is numbers and semicolons; " + form)
	}
	return styles, nil
}
