// Package auth keeps the owner's secrets in auth.json. An entry there may stand
// for a key in the system keychain, or for a command that prints one.
package auth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gofrs/flock"
	"github.com/tailscale/hujson"

	"chela/internal/state/home"
)

// The types of secrets.
const (
	APIKey   = "api_key"  // the key itself, or ! and a command that prints it
	Keychain = "keychain" // the key is in the system keychain
	OAuth    = "oauth"    // an access token, which its Grant renews
)

// A Secret is one entry of the file.
type Secret struct {
	Type    string   `json:"type"`
	Key     string   `json:"key,omitempty"`
	Binding *Binding `json:"binding,omitempty"`
	OAuth   *Grant   `json:"oauth,omitempty"`
}

// Values returns every part of the secret that must not be shown.
func (s Secret) Values() []string {
	if s.OAuth == nil {
		return []string{s.Key}
	}
	return []string{s.Key, s.OAuth.Refresh, s.OAuth.ClientSecret}
}

// String keeps the key out of anything that is printed by accident.
func (Secret) String() string { return "[secret]" }

// A Binding lets sandboxes use a secret without seeing it.
type Binding struct {
	Variable string   `json:"env"`    // holds the placeholder inside
	Hosts    []string `json:"hosts"`  // get the real value
	Groups   []string `json:"groups"` // may use it
	// Origin is set, as in https://example.com, if the secret is an address there.
	Origin string `json:"origin,omitempty"`
}

// A Grant is what an OAuth login leaves besides its access token.
type Grant struct {
	Audience     string    `json:"audience"` // the address that may be sent the token
	Expiry       time.Time `json:"expiry,omitzero"`
	Refresh      string    `json:"refresh,omitempty"`
	TokenURL     string    `json:"token_url"`
	Resource     string    `json:"resource,omitempty"`
	ClientID     string    `json:"client_id"`
	ClientSecret string    `json:"client_secret,omitempty"`
	AuthStyle    int       `json:"auth_style,omitempty"` // an oauth2.AuthStyle
}

// Secrets is the whole file, by name.
type Secrets map[string]Secret

// A File is a home's auth.json.
type File struct {
	*home.Watched[Secrets]
	// Log, if set before the file is shared, is told of a secret that cannot be fetched.
	Log *slog.Logger

	path    string
	fetched sync.Map // of *fetched, by name and entry
}

// Open returns the secrets of a home. It reads nothing yet.
func Open(h home.Home) *File {
	f := &File{path: h.Path("auth.json")}
	f.Watched = home.Watch(f.path, func(data []byte) (Secrets, error) {
		f.fetched.Clear()
		return f.parse(data)
	})
	return f
}

// Set stores a secret, keeping its binding.
func (f *File) Set(name, key string) error {
	key = strings.TrimSpace(key)
	if err := checkKey(name, key); err != nil {
		return err
	}
	return f.put(name, literal(key))
}

// SetAll stores several secrets in one write, and removes those that are empty.
// An entry that yields its key already stays, so that what the owner keeps in
// the keychain or behind a command does not end up in the file.
func (f *File) SetAll(keys map[string]string) error {
	keys = maps.Clone(keys)
	maps.DeleteFunc(keys, func(name, key string) bool { return key != "" && key == f.Key(name) })
	return f.Change(func(secrets Secrets) error {
		for name, key := range keys {
			if key == "" {
				delete(secrets, name)
			} else {
				secrets.put(name, literal(key))
			}
		}
		return nil
	})
}

// literal returns the entry for a key, which is never taken for a command.
func literal(key string) Secret {
	if needsEscape(key) {
		key = "$" + key
	}
	return Secret{Type: APIKey, Key: key}
}

// SetCommand stores a shell command of the owner's that prints a secret.
func (f *File) SetCommand(name, command string) error {
	if err := checkKey(name, command); err != nil {
		return err
	}
	return f.put(name, Secret{Type: APIKey, Key: "!" + command})
}

func (f *File) put(name string, secret Secret) error {
	return f.Change(func(secrets Secrets) error {
		secrets.put(name, secret)
		return nil
	})
}

func (all Secrets) put(name string, secret Secret) {
	secret.Binding = all[name].Binding
	all[name] = secret
}

func isOneLine(key string) bool {
	return key != "" && utf8.ValidString(key) && !strings.ContainsFunc(key, unicode.IsControl)
}

func checkKey(name, key string) error {
	if !isOneLine(key) {
		return fmt.Errorf("the secret for %s must be one line of text; nothing was saved", name)
	}
	return nil
}

// Change rewrites the file with what change leaves in the map.
func (f *File) Change(change func(Secrets) error) error {
	var before, after Secrets
	err := home.Rewrite(f.path, func(old []byte) (data []byte, err error) {
		if before, err = f.parse(old); err != nil {
			return nil, err
		}
		after = maps.Clone(before)
		if err := change(after); err != nil {
			return nil, err
		}
		data, err = json.MarshalIndent(after, "", "  ")
		return append(data, '\n'), err
	})
	if err != nil {
		return err
	}
	for name, secret := range before {
		if secret.Type == Keychain && after[name].Type != Keychain {
			err = errors.Join(err, f.dropFromKeychain(name))
		}
	}
	return err
}

// Hold waits until no other caller, in any process, holds the file, and returns
// its secrets as they are then. It is for renewing them, which is too slow to
// do within [File.Change].
func (f *File) Hold(ctx context.Context) (secrets Secrets, release func(), err error) {
	lock := flock.New(filepath.Join(filepath.Dir(f.path), ".refresh.lock"))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, nil, err
	}
	data, err := home.ReadText(f.path)
	if err == nil {
		secrets, err = f.parse(data)
	}
	if err != nil {
		lock.Close()
		return nil, nil, err
	}
	return secrets, func() { lock.Close() }, nil
}

func (f *File) parse(data []byte) (Secrets, error) {
	secrets := Secrets{}
	if len(bytes.TrimSpace(data)) == 0 {
		return secrets, nil
	}
	// The parsers' own errors quote the text, which here may be a key.
	var entries Secrets
	data, err := hujson.Standardize(append(data, '\n')) // the newline ends a comment on the last line
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields() // the next change would drop a key that is under a wrong name
	if err != nil || decoder.Decode(&entries) != nil {
		const form = `{"NAME": {"type": "api_key", "key": "…"}}`
		return nil, fmt.Errorf("%s is not of the form %s; fix it, or remove it and run chela auth set", f.path, form)
	}
	for name, secret := range entries {
		name = strings.ToLower(strings.TrimSpace(name))
		if _, repeated := secrets[name]; repeated {
			const problem = "has two secrets whose names differ only in letter case; keep one of them"
			return nil, fmt.Errorf("%s %s", f.path, problem)
		}
		secret.Key = strings.TrimSpace(secret.Key)
		secrets[name] = secret
	}
	return secrets, nil
}

// CheckName reports whether a secret may have this name. It does not repeat a
// bad one, which may be the secret itself.
func CheckName(name string) error {
	if name == "" || len(name) > 32 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-.") != "" {
		return errors.New("a secret's name is up to 32 letters, digits, _, - and ., such as anthropic; " +
			"the secret itself is asked for")
	}
	return nil
}

// CheckVariable reports whether a variable may stand for a secret in a sandbox.
func CheckVariable(name string) error {
	upper := strings.ToUpper(name)
	if name == "" || name[0] <= '9' || strings.Trim(upper, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" {
		return fmt.Errorf("%q cannot be a variable's name; use letters, digits and _, such as GITHUB_TOKEN", name)
	}
	reserved := []string{"PATH", "HOME", "TZ", "LANG", "USER", "SHELL"}
	if slices.Contains(reserved, name) || strings.HasSuffix(upper, "_PROXY") {
		return fmt.Errorf("the sandbox needs %s for itself; choose another variable", name)
	}
	return nil
}
