package config

import (
	"errors"
	"strings"

	"github.com/tailscale/hujson"
)

// ParseSyntax reads a settings file that may hold keys, so its error quotes no
// text from the file.
func ParseSyntax(path string, data []byte) (hujson.Value, error) {
	root, err := parseFile(path, data)
	if err == nil {
		return root, nil
	}
	if place, _, quotes := strings.Cut(err.Error(), "invalid literal"); quotes {
		err = errors.New(place + "this is not a JSON value; put text in double quotes, and double any backslash")
	}
	return root, err
}
