package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"chela/internal/state/home"
)

// Set changes one setting in a home's file, keeping the comments. It saves
// nothing unless the result is valid. The text null brings the default back.
func Set(h home.Home, key, text string) error { return SetAll(h, map[string]string{key: text}) }

// SetAll is [Set] for several keys, in one write.
func SetAll(h home.Home, texts map[string]string) error {
	return rewrite(h, func([]byte) (map[string]string, error) { return texts, nil })
}

// Update lets change work on the settings that the file has now, and saves the
// keys that it changes. Nobody else writes the file meanwhile.
func Update(h home.Home, change func(*Config) error) error {
	return rewrite(h, func(data []byte) (map[string]string, error) {
		old, err := Parse(Path(h), data, NoEnvironment)
		if err != nil {
			return nil, err
		}
		next, _ := Parse(Path(h), data, NoEnvironment) // a copy that shares no list with old
		if err := change(next); err != nil {
			return nil, err
		}
		return Differences(old, next), nil
	})
}

func rewrite(h home.Home, changes func(old []byte) (map[string]string, error)) error {
	path := Path(h)
	return home.Rewrite(path, func(old []byte) ([]byte, error) {
		texts, err := changes(old)
		if err != nil {
			return nil, err
		}
		data, _, err := edit(path, old, texts)
		if err == nil {
			os.Remove(lastGoodPath(h)) // it may allow more than these do, and serve makes another
		}
		return data, err
	})
}

// Try returns what the home's file would say after [Set], and saves nothing.
func Try(h home.Home, key, text string) (*Config, error) {
	old, err := home.ReadText(Path(h))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	_, next, err := edit(Path(h), old, map[string]string{key: text})
	return next, err
}

// edit returns a file with some keys changed, and its settings, if they are valid.
func edit(path string, old []byte, texts map[string]string) ([]byte, *Config, error) {
	root, err := ParseSyntax(path, old)
	if err != nil {
		return nil, nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		current, err := defaults().lookup(key)
		if err != nil {
			return nil, nil, err
		}
		value, err := syntaxOf(current.Type(), texts[key])
		if err != nil {
			return nil, nil, fmt.Errorf("%s %w", key, err)
		}
		put(&root, strings.Split(strings.ToLower(key), "."), value, "\n")
	}
	data := bytes.TrimLeft(root.Pack(), "\n")
	next, err := Parse(path, data, NoEnvironment)
	if err != nil {
		if _, oldErr := Parse(path, old, NoEnvironment); oldErr == nil {
			err = cmp.Or(errors.Unwrap(err), err) // without its line, which is in no file
		}
		return nil, nil, fmt.Errorf("%w; nothing was saved", err)
	}
	return data, next, nil
}

// syntaxOf returns the JSON for what a person typed. An object is taken as
// written, so that a misspelt key in it is found and not dropped.
func syntaxOf(t reflect.Type, text string) (hujson.ValueTrimmed, error) {
	if text == "null" {
		return hujson.Literal(text), nil
	}
	value, err := fromText(t, text)
	if err != nil {
		return nil, err
	}
	data := []byte(text)
	if t.Kind() == reflect.String || t.Kind() == reflect.Bool || t == reflect.TypeFor[[]string]() {
		if data, err = json.Marshal(value.Interface()); err != nil {
			return nil, err
		}
	}
	parsed, err := hujson.Parse(data)
	return parsed.Value, err
}

// put sets the member at path, making the objects on the way. A line at this
// depth starts with margin.
func put(v *hujson.Value, path []string, value hujson.ValueTrimmed, margin string) {
	if len(path) == 0 {
		v.Value = value
		return
	}
	object, ok := v.Value.(*hujson.Object)
	if !ok {
		object = &hujson.Object{}
		v.Value = object
	}
	i := slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool { return memberName(m) == path[0] })
	if i < 0 {
		// A comment before the closing brace stays with the member it follows.
		before := append(bytes.TrimRight(object.AfterExtra, " \t\r\n"), margin+"  "...)
		object.AfterExtra = hujson.Extra(margin)
		i = len(object.Members)
		object.Members = append(object.Members, hujson.ObjectMember{
			Name:  hujson.Value{BeforeExtra: before, Value: hujson.String(path[0])},
			Value: hujson.Value{BeforeExtra: hujson.Extra(" ")},
		})
	}
	put(&object.Members[i].Value, path[1:], value, margin+"  ")
}
