package resource

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/renameio/v2"

	"chela/internal/sandbox"
)

// sourcesDir is where a sandbox sees the folders that skills were found in.
const sourcesDir = "/opt/chela-skills"

// A shelf is the folder that a sandbox sees as [SkillsDir]. It holds a link for
// each skill, so that a new one in a known folder needs no new sandbox.
type shelf struct {
	dir string

	mu     sync.Mutex
	mounts []sandbox.Mount // nil until it is filled
}

// Mounts returns what makes the installed skills readable in a sandbox.
func (s *Set) Mounts() ([]sandbox.Mount, error) {
	s.shelf.mu.Lock()
	defer s.shelf.mu.Unlock()
	if _, err := os.Stat(s.shelf.dir); s.shelf.mounts == nil || err != nil {
		if err := s.shelf.fill(s.Skills, s.programs); err != nil {
			return nil, fmt.Errorf("cannot provide the skills: %w", err)
		}
	}
	return s.shelf.mounts, nil
}

func (s *shelf) fill(skills []Skill, programs map[string]string) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	mounts := []sandbox.Mount{{Source: s.dir, Target: SkillsDir}}
	entries, err := os.ReadDir(s.dir)
	err = errors.Join(err, mirror(filepath.Join(s.dir, programsFolder), programs))
	kept := map[string]bool{}
	for _, k := range skills {
		place := filepath.Join(s.dir, k.Name)
		switch {
		case k.Source == Own:
			continue
		case k.bundle != nil:
			err = errors.Join(err, mirror(place, k.bundle.Files()))
		default:
			digest := sha256.Sum256([]byte(k.root.Source))
			k.root.Target = fmt.Sprintf("%s/%x", sourcesDir, digest[:6])
			k.root.Search = true // every group sees it, guests too
			if !slices.ContainsFunc(mounts, func(m sandbox.Mount) bool { return m.Target == k.root.Target }) {
				mounts = append(mounts, k.root)
			}
			err = errors.Join(err, link(path.Join(k.root.Target, path.Dir(k.file)), place))
		}
		kept[k.Name] = true
	}
	for _, entry := range entries {
		if name := entry.Name(); !kept[name] && name[0] != '.' { // another process's temporary files start with a dot
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, name)))
		}
	}
	if err == nil {
		s.mounts = mounts
	}
	return err
}

func link(target, place string) error {
	old, err := os.Readlink(place)
	if old == target {
		return nil
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) { // a bundle had the name
		if err := os.RemoveAll(place); err != nil {
			return err
		}
	}
	return renameio.Symlink(target, place)
}

// mirror makes a folder hold these files and no others. It writes only those
// that differ, as they do after an upgrade.
func mirror(place string, files map[string]string) error {
	if _, err := os.Readlink(place); err == nil { // a folder had the name
		if err := os.Remove(place); err != nil {
			return err
		}
	}
	for name, text := range files {
		file := filepath.Join(place, name)
		if old, _ := os.ReadFile(file); string(old) == text {
			continue
		}
		if err := replaceFile(file, text); err != nil {
			return err
		}
	}
	return fs.WalkDir(os.DirFS(place), ".", func(name string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if _, wanted := files[name]; err != nil || wanted || entry.IsDir() || entry.Name()[0] == '.' {
			return err
		}
		return os.RemoveAll(filepath.Join(place, name))
	})
}

// replaceFile does not wait for the disk, which is slow for many files on a small
// board. [mirror] repairs a file that a crash has cut short.
func replaceFile(file, text string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	temporary := filepath.Join(filepath.Dir(file), "."+rand.Text())
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, []byte(text), 0o700); err != nil {
		return err
	}
	return os.Rename(temporary, file)
}
