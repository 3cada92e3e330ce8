package web

import (
	"bytes"
	"embed"
	"net/http"
	"path"
	"slices"
)

//go:embed page
var page embed.FS

// openAssets are served without a login. The login page needs them.
var openAssets = []string{
	"/login", "/login.js", "/words/login.js", "/dom.js", "/key.js", "/language.js", "/storage.js",
	"/words/states.js", "/page.css", "/icon.svg",
	"/manifest.json", "/icon-192.png", "/icon-512.png", // a browser asks for these without its cookie
}

// serveAsset serves the page's own files. They hold nothing of the owner's, so a login's cookie is enough.
func (g *gate) serveAsset(w http.ResponseWriter, r *http.Request) error {
	_, hasCookie := g.access.find(Login, g.cookie(r))
	allowed := hasCookie || slices.Contains(openAssets, r.URL.Path)
	switch {
	case !allowed && r.URL.Path == "/":
		http.Redirect(w, r, "/login", http.StatusSeeOther)
	case !allowed:
		return errNoLogin
	case r.URL.Path == "/":
		return g.serveDocument(w, "page/index.html")
	case r.URL.Path == "/login":
		return g.serveDocument(w, "page/login.html")
	default:
		http.ServeFileFS(w, r, page, path.Join("page", r.URL.Path))
	}
	return nil
}

// serveDocument writes the assistant's language into an HTML file, where the scripts read it.
func (g *gate) serveDocument(w http.ResponseWriter, name string) error {
	document, err := page.ReadFile(name)
	if err != nil {
		return err
	}
	language := string(g.state.Config.Current().Assistant.Language) // the settings allow only a few codes
	document = bytes.Replace(document, []byte(`lang="en"`), []byte(`lang="`+language+`"`), 1)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = w.Write(document) // there is nobody left to tell
	return nil
}
