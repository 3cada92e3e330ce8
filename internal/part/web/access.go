package web

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/state/home"
)

// A Kind says what a credential opens.
type Kind string

// The kinds of credential.
const (
	Link  Kind = "link"    // becomes a login, once
	Login Kind = "login"   // the page, as an owner
	Token Kind = "token"   // the HTTP API of one group
	Hook  Kind = "webhook" // the webhook of one group
)

// How long credentials work. Tokens and webhooks do until they are revoked.
const (
	LinkLifetime  = 15 * time.Minute
	loginLifetime = 30 * 24 * time.Hour
)

// A Credential is what is kept of a secret.
type Credential struct {
	ID      string    `json:"id"`
	Kind    Kind      `json:"kind"`
	Group   string    `json:"group,omitempty"`
	GroupID int64     `json:"group_id,omitempty"` // a later group of the same name has another
	Hash    string    `json:"hash,omitempty"`
	KeyHash string    `json:"key_hash,omitempty"` // of a login's key
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
}

func (c Credential) expired() bool { return !c.Expires.IsZero() && time.Now().After(c.Expires) }

// Check reports whether a credential of c's kind and group may be granted.
func (c Credential) Check() error {
	if c.Kind == Hook && c.Group == home.Main {
		return errors.New("main cannot have a webhook, since it administers the other groups; " +
			"make a group for it with chela group add")
	}
	return nil
}

// accessFile is the content of web.json.
type accessFile struct {
	URL         string       `json:"url,omitempty"`
	Credentials []Credential `json:"credentials"`
}

// Access keeps the credentials of the web, and its public address.
type Access struct {
	path string
	file *home.Watched[accessFile]
}

// OpenAccess returns a home's access. It reads nothing yet.
func OpenAccess(h home.Home) *Access {
	a := &Access{path: h.Path("web.json")}
	a.file = home.Watch(a.path, a.parse)
	return a
}

func (a *Access) parse(data []byte) (f accessFile, err error) {
	if len(data) > 0 && json.Unmarshal(data, &f) != nil {
		err = fmt.Errorf("%s is damaged; delete it, which revokes every login, token and webhook", a.path)
	}
	return f, err
}

func (a *Access) change(edit func(*accessFile) error) error {
	return home.Rewrite(a.path, func(old []byte) ([]byte, error) {
		f, err := a.parse(old)
		if err != nil {
			return nil, err
		}
		f.Credentials = slices.DeleteFunc(f.Credentials, Credential.expired)
		if err := edit(&f); err != nil {
			return nil, err
		}
		return json.MarshalIndent(f, "", "  ")
	})
}

// URL returns the address under which a proxy offers the listener, if one does.
func (a *Access) URL() string {
	f, _ := a.file.Get() // a damaged file lets nobody in
	return f.URL
}

// SetURL changes what [Access.URL] returns.
func (a *Access) SetURL(url string) error {
	return a.change(func(f *accessFile) error {
		f.URL = url
		return nil
	})
}

// List returns the credentials that have not expired, without their hashes.
func (a *Access) List() (all []Credential, err error) {
	f, err := a.file.Get()
	for _, c := range f.Credentials {
		if !c.expired() {
			c.Hash = ""
			c.KeyHash = ""
			all = append(all, c)
		}
	}
	return all, err
}

// Grant makes a credential of c's kind and group, and returns its secret. A
// group's webhook takes the place of the one before.
func (a *Access) Grant(c Credential) (secret string, err error) {
	if err := c.Check(); err != nil {
		return "", err
	}
	err = a.change(func(f *accessFile) error {
		f.Credentials = slices.DeleteFunc(f.Credentials, func(old Credential) bool {
			return c.Kind == Hook && old.Kind == Hook && old.Group == c.Group
		})
		secret = f.add(c)
		return nil
	})
	return secret, err
}

func (f *accessFile) add(c Credential) (secret string) {
	secret = newSecret()
	c.ID = strings.ToLower(rand.Text()[:8])
	c.Hash = hash(secret)
	c.Created = time.Now()
	switch c.Kind {
	case Link:
		c.Expires = c.Created.Add(LinkLifetime)
	case Login:
		c.Expires = c.Created.Add(loginLifetime)
	}
	f.Credentials = append(f.Credentials, c)
	return secret
}

// Revoke ends a credential.
func (a *Access) Revoke(id string) error {
	return a.change(func(f *accessFile) error {
		if !f.remove(id) {
			return fmt.Errorf("there is no login, token or webhook %q; chela web list shows them", id)
		}
		return nil
	})
}

func (f *accessFile) remove(id string) (found bool) {
	before := len(f.Credentials)
	f.Credentials = slices.DeleteFunc(f.Credentials, func(c Credential) bool { return c.ID == id })
	return len(f.Credentials) < before
}

// A login has two secrets, and needs both. A browser sends a cookie to every
// port of a host, so the cookie alone must open nothing. The key is kept where
// only the page's own port can read it, and is sent in addresses, which a proxy may log.
type login struct{ cookie, key string }

// redeem uses up a link, and returns a new login. It ends the login whose
// cookie the same browser had, since nobody could log out of that one any more.
func (a *Access) redeem(link, earlierCookie string) (login, error) {
	c, ok := a.find(Link, link)
	if !ok {
		return login{}, errBadLink
	}
	earlier, _ := a.find(Login, earlierCookie)
	made := login{key: newSecret()}
	err := a.change(func(f *accessFile) error {
		if !f.remove(c.ID) {
			return errBadLink
		}
		f.remove(earlier.ID)
		made.cookie = f.add(Credential{Kind: Login, KeyHash: hash(made.key)})
		return nil
	})
	return made, err
}

// find compares hashes, so how long it takes says nothing about a secret.
func (a *Access) find(kind Kind, secret string) (Credential, bool) {
	f, err := a.file.Get()
	sum := hash(secret)
	i := slices.IndexFunc(f.Credentials, func(c Credential) bool {
		return c.Kind == kind && c.Hash == sum && !c.expired()
	})
	if err != nil || i < 0 {
		return Credential{}, false
	}
	return f.Credentials[i], true
}

func newSecret() string { return "chela_" + rand.Text() }

func hash(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }
