package resource

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"chela/internal/sandbox"
	"chela/internal/state/home"
)

const (
	packagesDir = "packages"
	pinFile     = ".chela-pin.json"
)

// A Package is a copy of someone's resources. It never updates itself.
type Package struct {
	Name    string   `json:"name"`
	From    string   `json:"from"`
	Commit  string   `json:"commit,omitempty"`
	Digest  string   `json:"sha256"`            // of its files, when it was added
	Changed bool     `json:"changed,omitempty"` // its files no longer match Digest
	Holds   []string `json:"holds,omitempty"`   // a line for each resource and each problem
}

// Packages are those of a home.
type Packages struct{ Home home.Home }

// An Addition names a package to add.
type Addition struct {
	From string // a folder or a git URL
	Ref  string // the branch, tag or commit; by default the repository's HEAD
	Name string // by default the last part of From

	NoPrograms bool   // refuse a package that has an extension
	Proxy      string // if set, git connects through it and asks for no password
}

// Add copies a package into the home if approve accepts what it holds. Nothing
// in it is run.
func (ps Packages) Add(ctx context.Context, a Addition, approve func(Package) error) error {
	from := withoutPassword(a.From)
	p := Package{Name: cleanName(a.Name), From: from}
	if !isGitURL(a.From) {
		p.From, _ = filepath.Abs(a.From) // if this fails, so does the copy
	}
	p.Name = cmp.Or(p.Name, cleanName(strings.TrimSuffix(path.Base(p.From), ".git")), "package")
	place := ps.Home.Path(packagesDir, p.Name)
	if _, err := os.Lstat(place); err == nil {
		return fmt.Errorf("there is a package %s already; remove it first, or give this one a --name", p.Name)
	}
	if err := os.MkdirAll(filepath.Dir(place), 0o700); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(place), ".adding-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	copied := filepath.Join(scratch, "copy", p.Name)
	if err := ps.fetch(ctx, a, &p, scratch, copied); err != nil {
		return fmt.Errorf("cannot add %s: %w", from, err)
	}
	pin, _ := json.Marshal(Package{From: p.From, Commit: p.Commit, Digest: p.Digest})
	if err := home.Hostile(copied).Write(pinFile, pin); err != nil {
		return err
	}
	if err := approve(p); err != nil {
		return err
	}
	return os.Rename(copied, place)
}

// fetch makes the copy, and fills in the rest of p.
func (ps Packages) fetch(ctx context.Context, a Addition, p *Package, scratch, copied string) (err error) {
	dir := p.From
	if isGitURL(a.From) {
		dir = filepath.Join(scratch, "checkout")
		p.Commit, err = checkOut(ctx, a, dir)
	} else {
		dir, err = ps.checkFolder(dir, a.Ref)
	}
	if err != nil {
		return err
	}
	if err := copyTree(dir, copied); err != nil {
		return err
	}
	for _, e := range ps.scan(copied).set.Extensions {
		if a.NoPrograms {
			return errors.New("it has an extension, which is a program, so only chela package add can add it")
		}
		if err := listNoHosts(e); err != nil {
			return fmt.Errorf("extension %s: %w", e.Name, err)
		}
	}
	p.Holds = ps.contents(copied)
	if len(p.Holds) == 0 {
		return errors.New("it has no SKILL.md, and nothing in skills, prompts, themes or extensions")
	}
	p.Digest, err = digestTree(copied)
	return err
}

// checkFolder returns the real path of a folder that may be added.
func (ps Packages) checkFolder(dir, ref string) (string, error) {
	dir, err := filepath.EvalSymlinks(dir)
	switch {
	case err != nil:
		return "", errors.New("it is neither a folder nor a git URL")
	case ref != "":
		return "", errors.New("--ref is for a git URL, and a folder is copied as it is")
	case strings.HasPrefix(string(ps.Home)+"/", strings.TrimSuffix(dir, "/")+"/"):
		return "", errors.New("it contains Chela's home; name the package's own folder")
	}
	return dir, nil
}

func (ps Packages) scan(dir string) *scan {
	s := newScan(sandbox.Rules{Home: string(ps.Home)}, Options{})
	s.unpack("package", dir)
	return s
}

func (ps Packages) contents(dir string) (lines []string) {
	s := ps.scan(dir)
	for _, c := range s.set.Commands() {
		lines = append(lines, "/"+c.Name+": "+c.Description)
	}
	for _, t := range s.set.Themes {
		lines = append(lines, "theme "+t.Name)
	}
	for _, e := range s.set.Extensions {
		lines = append(lines, "extension "+e.Name+", a program that Chela will run; "+hostsOf(e))
	}
	for _, d := range s.set.Diagnostics {
		lines = append(lines, strings.ReplaceAll(d.String(), dir+"/", ""))
	}
	return lines
}

// List returns the packages, and checks each against its pin.
func (ps Packages) List() (packages []Package, err error) {
	entries, err := os.ReadDir(ps.Home.Path(packagesDir))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		dir := ps.Home.Path(packagesDir, entry.Name())
		var p Package
		pin, _ := home.ReadText(filepath.Join(dir, pinFile)) // without one, the package counts as changed
		pinErr := json.Unmarshal(pin, &p)
		digest, digestErr := digestTree(dir)
		p.Name = entry.Name()
		p.Holds = ps.contents(dir)
		p.Changed = pinErr != nil || digestErr != nil || digest != p.Digest
		packages = append(packages, p)
	}
	return packages, err
}

// Remove deletes a package.
func (ps Packages) Remove(name string) error {
	dir := ps.Home.Path(packagesDir, name)
	if _, err := os.Lstat(dir); err != nil || name != filepath.Base(name) || name[0] == '.' || name == "/" {
		return fmt.Errorf("there is no package %q; chela package list shows them", name)
	}
	return os.RemoveAll(dir)
}
