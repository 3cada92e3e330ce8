package repo

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A statement is one line of a configuration file, with the lines that continue it.
type statement struct {
	section string // its own, or the one that it is in, such as `remote "origin"`
	key     string // without a subsection and in lower case, such as "remote.url"; "" unless it is plainly one
	value   string
	inert   bool // it is plainly a blank line, a comment or the name of a section
}

// Git accepts more than these plain forms. Whatever else a file has counts as a risk.
var (
	sectionLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\[(\w+(?: "[^"\\\n]*")?)\]$`) })
	settingLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([\w-]+)[ \t]*=[ \t]*(.*)$`) })
	remoteURL   = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^((https?|ssh|git)://|\w+@[\w.-]+:)`)
	})
)

// splitStatements returns the text of each statement.
func splitStatements(text string) []string {
	var parts []string
	var pending strings.Builder
	for line := range strings.Lines(text) {
		pending.WriteString(line)
		if !strings.HasSuffix(strings.TrimRight(line, "\r\n"), `\`) {
			parts = append(parts, pending.String())
			pending.Reset()
		}
	}
	return append(parts, pending.String())
}

// parseStatement reads a statement that comes in the given section.
func parseStatement(text, section string) statement {
	s := statement{section: section}
	line := strings.Trim(text, " \t\r\n")
	name := sectionLine().FindStringSubmatch(line)
	setting := settingLine().FindStringSubmatch(line)
	switch {
	case name != nil:
		s.section = name[1]
		s.inert = true
	case setting != nil:
		kind, _, _ := strings.Cut(section, " ")
		s.key = strings.ToLower(kind + "." + setting[1])
		s.value = setting[2]
	case line == "" || strings.ContainsAny(line[:1], "#;") && !strings.Contains(line, "\n"):
		s.inert = true
	case strings.Contains(line, "["):
		s.section = "?" + line // it may have begun any section
	}
	return s
}

// harmlessKeys are what git init, clone and the like write, and can name no program.
const harmlessKeys = `core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase
	core.precomposeunicode core.symlinks core.autocrlf core.eol core.sparsecheckout core.sparsecheckoutcone
	extensions.objectformat extensions.refstorage extensions.worktreeconfig extensions.relativeworktrees index.sparse
	user.name user.email commit.gpgsign pull.rebase pull.ff push.default init.defaultbranch gc.auto
	remote.fetch remote.tagopt remote.mirror remote.promisor remote.partialclonefilter
	branch.merge branch.rebase branch.vscode-merge-base submodule.active lfs.repositoryformatversion`

// isHarmless reports whether a statement can make git run no program, wherever its file is.
func (s statement) isHarmless() bool {
	switch s.key {
	case "remote.url", "submodule.url": // a repository in a local folder has hooks that a push runs
		return remoteURL().MatchString(s.value)
	case "branch.remote":
		return !strings.ContainsAny(s.value, "/:")
	}
	return s.inert || slices.Contains(strings.Fields(harmlessKeys), s.key)
}
