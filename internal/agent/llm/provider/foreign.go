package provider

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"chela/internal/state/models"
)

// KnownAs returns the built-in provider that another program means by a name.
// The program's own use of a name comes first: PicoClaw's moonshot is moonshot-cn.
func KnownAs(program, name string) (models.Builtin, bool) {
	for _, b := range models.Builtins() {
		if slices.Contains(b.KnownAs[program], name) {
			return b, true
		}
	}
	return models.FindBuiltin(name)
}

// ServedAt reports whether an address is that of the provider's own server.
func ServedAt(b models.Builtin, address string) bool {
	u, err := models.ParseBaseURL(address)
	own, ownErr := models.ParseBaseURL(b.BaseURL)
	if err != nil || ownErr != nil || hostOf(u) != hostOf(own) {
		return false
	}
	vendor, found := vendorAt(u)
	return !found || vendor.Name == b.Name
}

func hostOf(u *url.URL) string { return strings.Replace(u.Host, "localhost:", "127.0.0.1:", 1) }

// A Verdict is what can be said of a model without asking its server.
type Verdict struct {
	ID       string // as its provider spells it
	HasKey   bool
	Nearby   bool
	Unlisted bool // the catalogue has its provider's models, and this is not among them
}

// Check fails if a model certainly cannot be called, as when its provider lacks
// a key or has retired it. It does not ask the server.
func (r *Registry) Check(name, id string) (Verdict, error) {
	s, err := r.server(name)
	if err != nil {
		return Verdict{}, err
	}
	if strings.TrimSpace(id) == "" {
		return Verdict{}, fmt.Errorf("no model of %s is named", name)
	}
	verdict := Verdict{ID: id, HasKey: s.hasKey(), Nearby: s.nearby}
	// At Azure the id is a name that the owner gave.
	if !s.vendor || s.builtin.Name == azureName {
		return verdict, nil
	}
	if known, listed := findModel(s.builtin, id); listed {
		verdict.ID = known.ID
		return verdict, nil
	}
	for _, start := range s.builtin.Retired {
		if strings.HasPrefix(plainID(id), plainID(start)) {
			return Verdict{}, fmt.Errorf("%s has retired %s; choose another with /model or `chela setup --model %[1]s`",
				name, id)
		}
	}
	verdict.Unlisted = s.builtin.Models != nil || s.builtin.ModelsOf != ""
	return verdict, nil
}
