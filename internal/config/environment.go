package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// applyEnvironment overrides the settings that have a variable set.
func applyEnvironment(c *Config, getenv func(string) string, from origins) error {
	return environment{c, getenv, from}.apply(reflect.ValueOf(c).Elem(), "")
}

type environment struct {
	config *Config
	getenv func(string) string
	from   origins
}

func (e environment) apply(v reflect.Value, key string) error {
	switch v.Kind() {
	case reflect.Struct:
		for name, field := range fields(v) {
			if err := e.apply(field, join(key, name)); err != nil {
				return err
			}
		}
	case reflect.Map:
		for _, name := range v.MapKeys() {
			entry, _ := child(v, key, name.String()) // a map has every child
			if err := e.apply(entry, join(key, name.String())); err != nil {
				return err
			}
			v.SetMapIndex(name, entry)
		}
	default:
		for _, variable := range variables(key) {
			if text := e.getenv(variable); text != "" {
				e.from[key] = variable
				e.config.record(Origin{key, environmentLayer, variable})
				return override(v, key, variable, text)
			}
		}
	}
	return nil
}

func override(v reflect.Value, key, variable, text string) error {
	value, err := fromText(v.Type(), text)
	if err != nil {
		return fmt.Errorf("%s: %s %w", variable, key, err)
	}
	if isDenyList(key) {
		value = reflect.AppendSlice(v, value) // what the file forbids stays forbidden
	}
	v.Set(value)
	return nil
}

// variables returns the names under which the environment can give a setting,
// the strongest first.
func variables(key string) []string {
	name := strings.ToUpper(strings.ReplaceAll(strings.ReplaceAll(key, ".", "_"), "-", "_"))
	switch {
	case strings.HasPrefix(key, "tools.exec."), key == "agents.defaults.restrict_to_workspace":
		return []string{"CHELA_" + name, "PICOCLAW_" + name}
	case key == "assistant.name":
		return []string{"CHELA_" + name, name}
	}
	return []string{"CHELA_" + name}
}

// fromText reads a value as a person types it in a shell: text needs no
// quotes, and a list of texts is JSON or separated by commas.
func fromText(t reflect.Type, text string) (reflect.Value, error) {
	value := reflect.New(t).Elem()
	switch {
	case t.Kind() == reflect.String:
		value.SetString(text)
	case t.Kind() == reflect.Bool:
		on, err := strconv.ParseBool(strings.TrimSpace(text))
		if err != nil {
			return value, fmt.Errorf("must be %s", describe(t))
		}
		value.SetBool(on)
	case json.Unmarshal([]byte(text), value.Addr().Interface()) == nil:
	case t == reflect.TypeFor[[]string]():
		var items []string
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
		value.Set(reflect.ValueOf(items))
	default:
		return value, fmt.Errorf("must be %s", describe(t))
	}
	return value, nil
}
