package runner

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"chela/internal/agent/session"
	"chela/internal/base/clip"
	"chela/internal/base/tags"
	"chela/internal/runner/memory"
	"chela/internal/runner/policy"
	"chela/internal/runner/workspace"
	"chela/internal/state/home"
	"chela/internal/state/netpolicy"
	"chela/internal/tool/resource"
)

const (
	cutMemoryNote = "\n[This file is too long, and was cut here. " +
		"Read the rest, then shorten it by moving detail to notes/.]"
	askNote = "web_fetch freely reads exact addresses from people, searches, pages and mail. " +
		"For any other new site, an owner is asked when you try."
	credentialsNote = "In an owner's folder, a credential file that git does not hold (.env, id_rsa) " +
		"shows only a notice, and neither it nor the folders above it can be changed or moved. " +
		"Git leaves it alone. One that a command makes is hidden too, which restarts the sandbox; " +
		"one that you make with the write tool is not."
)

// A fact is a part of the system prompt that may change during an epoch.
type fact struct {
	tag, file string
	text      string
}

func (f fact) key() string { return strings.TrimSpace(f.tag + " " + f.file) }

// render escapes the text because anyone can influence what is in memory.
func (f fact) render(change, text string) string {
	inner := "\n" + tags.EscapeHostTags(strings.TrimSpace(text)) + "\n"
	return tags.Element(f.tag, inner, "file", f.file, "change", change)
}

func identify(text string) session.Fact {
	sum := sha256.Sum256([]byte(text))
	return session.Fact{Size: len(text), Digest: hex.EncodeToString(sum[:8])}
}

func (p *prompt) facts() []fact {
	c := p.scope.caller
	facts := []fact{{tag: "setting", text: p.setting()}}
	if skills := p.skills(); skills != "" {
		facts = append(facts, fact{tag: "skills", text: skills})
	}
	if !p.library.IsOn(c, resource.Context) {
		return facts
	}
	limit := memory.Limit(p.link.model.ContextWindow)
	facts = append(facts, memoryFacts(memory.Read(p.home.Group(home.Global), limit), workspace.GlobalDir)...)
	facts = append(facts, memoryFacts(memory.Read(p.home.Group(c.Group), limit), workspace.GroupDir)...)
	if c.Project != "" {
		hides := func(name string) bool { return p.workspaces.HidesInProject(c, name) }
		files := memory.ReadProject(home.Hostile(c.Project), limit, hides)
		facts = append(facts, memoryFacts(files, workspace.ProjectDir)...)
	}
	return facts
}

// memoryFacts takes the memory files of a folder that the sandbox has at the path inside.
func memoryFacts(files []memory.File, inside string) (facts []fact) {
	for _, f := range files {
		if f.Cut {
			f.Text += cutMemoryNote
		}
		facts = append(facts, fact{tag: "memory", file: inside + "/" + f.Name, text: f.Text})
	}
	return facts
}

// setting tells the model who and where it is.
func (p *prompt) setting() string {
	c := p.scope.caller
	lines := []string{fmt.Sprintf("Your name is %s. This is the group %s, %s. You work in %s.",
		p.scope.settings().Assistant.Name, c.Group, placeOf(c), workspace.Dir(c))}
	if c.IsMain() {
		lines = append(lines, "Only owners speak here, and you administer the other groups. "+
			"Every group's guests can read "+workspace.GlobalDir+"/"+memory.MainFile+
			", which only you can write: keep personal facts out of it.")
	} else {
		lines = append(lines, workspace.GlobalDir+" is shared by all groups, and read-only.")
	}
	mounts, problems := p.workspaces.ExtraMounts(c, p.scope.group)
	for _, m := range mounts {
		if m.Writable {
			lines = append(lines, m.Target+" is a folder of the owner's that you may change.")
		} else {
			lines = append(lines, m.Target+" is a read-only folder of the owner's.")
		}
	}
	if len(mounts) > 0 || c.Project != "" {
		lines = append(lines, credentialsNote)
	}
	if c.Project != "" {
		lines = append(lines, p.gitNote())
	}
	bound := p.scope.policy.Bindings(c.Group)
	for _, name := range slices.Sorted(maps.Keys(bound)) {
		if b := bound[name]; b.Origin != "" {
			lines = append(lines, fmt.Sprintf("$%s works in commands as a secret address at %s.", b.Variable, b.Origin))
			continue
		}
		lines = append(lines, fmt.Sprintf("$%s works as a credential in request headers to %s.",
			bound[name].Variable, strings.Join(bound[name].Hosts, ", ")))
	}
	if p.scope.policy.Network(c, p.scope.group).Mode == netpolicy.Ask {
		lines = append(lines, askNote)
	}
	return strings.Join(append(lines, problems...), "\n")
}

// placeOf says where a caller's answers are read.
func placeOf(c policy.Caller) string {
	if c.Chat == "" {
		return "on Chela's machine"
	}
	return "on the channel " + c.Chat.Channel()
}

// skills tells the model which skills there are, if it has a way to read them.
func (p *prompt) skills() string {
	mayRun := p.scope.mayRunCommands()
	if !mayRun && !p.scope.mayUse("read") {
		return ""
	}
	set := p.library.Loaded(p.scope.caller)
	var list strings.Builder
	for _, skill := range set.Skills {
		if skill.Hidden || skill.NeedsCommands() && !mayRun {
			continue
		}
		// A byte is at most half a token, so the list gets a sixth of the window.
		if list.Len() > p.link.model.ContextWindow/3 {
			list.WriteString("\nMore skills are in those folders.")
			break
		}
		list.WriteString("\n- " + skill.Name)
		if skill.Source == resource.Own {
			list.WriteString(" (" + clip.Line(skill.Location, 200) + ")")
		}
		list.WriteString(": " + skill.Description)
	}
	if list.Len() == 0 && !p.library.IsOn(p.scope.caller, resource.Skills) {
		return ""
	}
	return "Before a task that a skill fits, read " + resource.SkillsDir + "/NAME/SKILL.md. " +
		"To keep a procedure as a skill, write " + resource.OwnSkillsDir + "/NAME/SKILL.md " +
		"with a description in front matter." + list.String() + p.brokenSkill(set)
}

// brokenSkill names the first skill of the model's own that was left out.
func (p *prompt) brokenSkill(set *resource.Set) string {
	groupDir := string(p.home.Group(p.scope.caller.Group))
	asInSandbox := strings.NewReplacer(groupDir, workspace.GroupDir, string(p.home)+"/", "")
	for _, d := range set.Diagnostics {
		if d.Source == resource.Own && d.Type != "warning" {
			return "\nNot loaded: " + clip.Line(asInSandbox.Replace(d.Path+": "+d.Message), 400)
		}
	}
	return ""
}
