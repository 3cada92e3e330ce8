package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"chela/internal/state/models"
	"chela/internal/state/phrase"
)

// check returns the first fault in the settings, and the key that has it.
func (c *Config) check() (key string, err error) {
	for _, d := range definitions() {
		if d.check == nil {
			continue
		}
		field, err := c.lookup(d.key)
		if err != nil {
			return d.key, err
		}
		if err := d.check(field.Interface()); err != nil {
			return d.key, err
		}
	}
	if web := c.Tools.Web; web.Search == "searxng" && web.SearXNGURL == "" {
		return "tools.web", errors.New("search is searxng, so set searxng_url first")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Providers)) {
		if err := c.Providers[name].Validate(name); err != nil {
			return "providers." + name, err
		}
	}
	return "", nil
}

// checkWith makes a definition's check of one that takes the field's own type.
func checkWith[T any](check func(T) error) func(any) error {
	return func(value any) error { return check(value.(T)) }
}

// checkEach is [checkWith] for each item of a list.
func checkEach(check func(string) error) func(any) error {
	return checkWith(func(items []string) error {
		for _, item := range items {
			if err := check(item); err != nil {
				return err
			}
		}
		return nil
	})
}

// CheckEngine reports whether name is an engine.
func CheckEngine(name string) error { return oneOf(name, Builtin, ClaudeCode) }

// CheckLevel reports whether level is a thinking level, or empty.
func CheckLevel(level models.Level) error {
	if level == "" {
		return nil
	}
	return oneOf(level, models.Levels()...)
}

// CheckPattern reports whether text is a command pattern that can match.
func CheckPattern(text string) error {
	if strings.Contains(text, "\b") {
		return errors.New(`in JSON \b is a backspace; write \\b for the edge of a word`)
	}
	_, err := CompilePattern(text)
	return err
}

// CompilePattern compiles one of the owner's command patterns, which ignore letter case.
func CompilePattern(text string) (*regexp.Regexp, error) {
	re, err := regexp.Compile("(?i)" + text)
	if err != nil {
		cause := strings.Replace(err.Error(), "`(?i)", "`", 1)
		return nil, fmt.Errorf("invalid pattern `%s` (%s): write it in RE2 syntax or remove it", text, cause)
	}
	return re, nil
}

func checkName(name string) error {
	return require(name != "" && !strings.ContainsFunc(name, unicode.IsControl), "must be a name on one line")
}

func checkPositive(n int) error { return require(n > 0, "must be at least 1") }

func checkBudget(dollars float64) error { return require(dollars >= 0, "cannot be negative") }

func checkKeepMessages(n int) error { return require(n >= 20, "must be at least 20") }

func checkTimeout(seconds int) error {
	return require(seconds >= 0 && seconds <= 86400, "must be from 0 to 86400")
}

func checkBackend(name string) error {
	return oneOf(name, "auto", "native", "podman", "docker", "apple")
}

func checkLanguage(language phrase.Language) error {
	return require(slices.Contains(phrase.Languages(), language), fmt.Sprint("must be one of ", phrase.Languages()))
}

func checkSearch(name string) error {
	if name == "" {
		return nil
	}
	return oneOf(name, "auto", "searxng", "brave", "tavily", "provider", "duckduckgo")
}

func checkFullPath(path string) error {
	return require(filepath.IsAbs(path) || strings.HasPrefix(path, "~/"), "each path must start with / or ~/")
}

func checkServiceURL(address string) error {
	if address == "" {
		return nil
	}
	_, err := models.ParseBaseURL(address)
	return require(err == nil, "must be an http or https address without a query, such as http://127.0.0.1:8888")
}

func checkListen(address string) error {
	if address == "" {
		return nil
	}
	_, port, _ := net.SplitHostPort(address) // a bad address has no port
	number, err := strconv.ParseUint(port, 10, 16)
	return require(err == nil && number > 0, "must be of the form HOST:PORT, such as 127.0.0.1:8787")
}

func checkModel(ref string) error {
	provider, id, _ := strings.Cut(ref, "/")
	if ref != "" && (provider == "" || id == "") {
		return fmt.Errorf("%q is not of the form PROVIDER/ID, such as anthropic/claude-sonnet-5-6", ref)
	}
	return nil
}

func oneOf[T ~string](value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	var names []string
	for _, name := range allowed {
		names = append(names, string(name))
	}
	last := len(names) - 1
	return fmt.Errorf("%q is not known; use %s or %s", value, strings.Join(names[:last], ", "), names[last])
}

func require(ok bool, problem string) error {
	if ok {
		return nil
	}
	return errors.New(problem)
}
