package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// variables are those that a program keeps in its own files. An import never reads the shell's.
type variables map[string]string

// parseEnv reads a .env file.
func parseEnv(text []byte) variables {
	all := variables{}
	for line := range strings.Lines(string(text)) {
		name, value, found := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if !found {
			continue
		}
		value = strings.TrimSpace(value)
		if strings.IndexAny(value, `"'`) == 0 {
			value, _, _ = strings.Cut(value[1:], value[:1])
		} else {
			value, _, _ = strings.Cut(value, " #")
		}
		all[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return all
}

// readEnv reads the source's .env file.
func (d sourceDir) readEnv() (variables, error) {
	text, err := readOwn(d.resolve(".env"))
	return parseEnv(text), err
}

// first returns the first value that one of the names has.
func (v variables) first(names ...string) string {
	for _, name := range names {
		if v[name] != "" {
			return v[name]
		}
	}
	return ""
}

// expand fills in each ${NAME}, ${env:NAME} and ${NAME:-fallback}. Its error quotes no value.
func (v variables) expand(text string) (filled string, err error) {
	filled = regexp.MustCompile(`\$\{[^}]*\}`).ReplaceAllStringFunc(text, func(reference string) string {
		name, fallback, hasFallback := strings.Cut(reference[2:len(reference)-1], ":-")
		name = strings.TrimPrefix(name, "env:")
		if v[name] == "" && !hasFallback {
			err = fmt.Errorf("its files do not give ${%.60s}", name)
		}
		return cmp.Or(v[name], fallback)
	})
	if err != nil {
		return "", err
	}
	return filled, nil
}
