package resource

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/sandbox"
	"chela/internal/state/home"
)

// Where a sandbox finds skills.
const (
	SkillsDir    = "/workspace/skills"
	OwnSkillsDir = "/workspace/group/skills"
)

const skillFile = "SKILL.md"

// A Skill is a folder of instructions, which the model reads when it needs them.
type Skill struct {
	Origin
	Description string `json:"description"`
	Location    string `json:"location"`         // of its SKILL.md, in a sandbox
	Hidden      bool   `json:"hidden,omitempty"` // from the model, until someone asks for it

	root   sandbox.Mount // the folder that it was found in
	bundle *Bundle       // in place of root
	file   string        // within either
}

// Text returns the skill's SKILL.md as it is now.
func (k Skill) Text() (string, error) {
	if k.bundle != nil {
		return k.bundle.Files()[k.file], nil
	}
	return readText(home.Hostile(k.root.Source), k.file)
}

// header returns at least the front matter.
func (k Skill) header() (string, error) {
	if k.bundle != nil {
		return k.bundle.Header, nil
	}
	return k.Text()
}

// NeedsCommands reports whether the skill is known to be of no use to a model that may not run commands.
func (k Skill) NeedsCommands() bool { return k.bundle != nil && len(k.bundle.Programs) > 0 }

// Skill finds a skill by its name.
func (s *Set) Skill(name string) (Skill, error) {
	skill, ok := find(s.Skills, name)
	if !ok {
		return skill, fmt.Errorf("there is no skill %q; chela skill list shows them", clip.Short(name, maxName))
	}
	return skill, nil
}

// read fills in a skill that has its folder's name so far, and returns what
// had to be corrected.
func (k *Skill) read() (warning string, err error) {
	text, err := k.header()
	if err != nil {
		return "", err
	}
	d := parseDocument(text)
	given := cmp.Or(d.field("name"), k.Name)
	k.Name = cleanName(given)
	k.Description = d.field("description")
	k.Hidden = strings.EqualFold(d.field("disable-model-invocation"), "true")
	k.Location = cmp.Or(k.Location, path.Join(SkillsDir, k.Name, path.Base(k.file)))
	switch {
	case k.Description == "":
		return "", errors.New("it has no description; " +
			"start it with the three lines ---, description: WHEN TO USE IT, ---")
	case k.Name == "":
		return "", errors.New("its name has no letter or digit")
	case len(k.Description) > maxDescription:
		k.Description = clip.Short(k.Description, maxDescription)
		return fmt.Sprintf("its description is cut at %d bytes", maxDescription), nil
	case k.Name != given:
		return "it is called " + k.Name + ", since a name is lower-case letters, digits and hyphens", nil
	}
	return "", nil
}

func (s *Set) addSkill(k Skill) {
	warning, err := k.read()
	if err == nil {
		s.dropBuiltIn(k.Name)
	}
	if s.admit(Skills, k.Origin, err) {
		s.Skills = append(s.Skills, k)
		if warning != "" {
			s.report("warning", Skills, k.Origin, warning)
		}
	}
}

// dropBuiltIn frees a name that a built-in skill has.
func (s *Set) dropBuiltIn(name string) {
	if s.names[claim{Skills, name}].Source != BuiltIn {
		return
	}
	delete(s.names, claim{Skills, name})
	// Another set may share the list.
	s.Skills = slices.DeleteFunc(slices.Clone(s.Skills), func(k Skill) bool { return k.Name == name })
}

func isSkillFile(name string) bool { return strings.EqualFold(path.Base(name), skillFile) }

// maxDepth is how many folders down a SKILL.md is looked for.
const maxDepth = 3

// skillFiles lists the skills in the folder of dir whose path is under, and the
// folders in which another could appear. A skill holds no other.
func skillFiles(dir home.Hostile, under string) (skills []home.File, folders []string, complete bool) {
	found := map[string]bool{}
	inSkill := func(folder string) bool {
		for !found[folder] && folder != "." {
			folder = path.Dir(folder)
		}
		return found[folder]
	}
	skills, complete = dir.Files(func(name string) bool {
		rest, ok := strings.CutPrefix(name, under)
		entry, isFolder := strings.CutSuffix(name, "/")
		switch {
		case !ok || inSkill(path.Dir(entry)):
			return false
		case isFolder:
			folders = append(folders, entry)
			return strings.Count(rest, "/") <= maxDepth && path.Base(entry) != "node_modules"
		}
		found[path.Dir(entry)] = isSkillFile(entry)
		return isSkillFile(entry)
	})
	slices.SortFunc(skills, func(a, b home.File) int { return strings.Compare(a.Name, b.Name) })
	return skills, slices.DeleteFunc(folders, inSkill), complete
}
