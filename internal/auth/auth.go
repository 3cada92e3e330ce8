// Package auth keeps the owner's secrets in auth.json.
package auth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/gofrs/flock"
	"github.com/tailscale/hujson"

	"chela/internal/home"
)

// The types of secrets.
const (
	APIKey = "api_key" // used as it is
	OAuth  = "oauth"   // an access token, which its Grant renews
)

// A Secret is one entry of the file.
type Secret struct {
	Type    string   `json:"type"`
	Key     string   `json:"key"`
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
	path string
	*home.Watched[Secrets]
}

// Open returns the secrets of a home. It reads nothing yet.
func Open(h home.Home) *File {
	f := &File{path: h.Path("auth.json")}
	f.Watched = home.Watch(f.path, f.parse)
	return f
}

// Key returns the named secret, or "".
func (f *File) Key(name string) string {
	secrets, _ := f.Get() // the last good file serves while the owner mends a bad one
	return secrets[name].Key
}

// Set stores a secret, keeping its binding.
func (f *File) Set(name, key string) error {
	key = strings.TrimSpace(key)
	if key == "" || strings.ContainsFunc(key, unicode.IsControl) {
		return fmt.Errorf("the secret for %s must be one line of text; nothing was saved", name)
	}
	return f.Change(func(secrets Secrets) error {
		secrets[name] = Secret{Type: APIKey, Key: key, Binding: secrets[name].Binding}
		return nil
	})
}

// Change rewrites the file with what change leaves in the map.
func (f *File) Change(change func(Secrets) error) error {
	return home.Rewrite(f.path, func(old []byte) ([]byte, error) {
		secrets, err := f.parse(old)
		if err != nil {
			return nil, err
		}
		if err := change(secrets); err != nil {
			return nil, err
		}
		data, err := json.MarshalIndent(secrets, "", "  ")
		return append(data, '\n'), err
	})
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
	data, err := hujson.Standardize(data)
	if err != nil || json.Unmarshal(data, &entries) != nil {
		return nil, fmt.Errorf(`%s is not of the form {"NAME": {"type": "api_key", "key": "…"}}; mend it, or remove it and run chela auth set`, f.path)
	}
	for name, secret := range entries {
		secret.Key = strings.TrimSpace(secret.Key)
		secrets[strings.ToLower(name)] = secret
	}
	return secrets, nil
}

// CheckName reports whether a secret may have this name. It does not repeat a
// bad one, which may be the secret itself.
func CheckName(name string) error {
	if name == "" || len(name) > 32 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-.") != "" {
		return errors.New("a secret's name is up to 32 letters, digits, _, - and ., such as anthropic; the secret itself is asked for")
	}
	return nil
}

// CheckVariable reports whether a variable may stand for a secret in a sandbox.
func CheckVariable(name string) error {
	if name == "" || name[0] <= '9' || strings.Trim(strings.ToUpper(name), "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" {
		return fmt.Errorf("%q cannot be a variable's name; use letters, digits and _, such as GITHUB_TOKEN", name)
	}
	if slices.Contains([]string{"PATH", "HOME", "TZ", "LANG", "USER", "SHELL"}, name) || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
		return fmt.Errorf("the sandbox needs %s for itself; choose another variable", name)
	}
	return nil
}
