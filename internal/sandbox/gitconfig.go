package sandbox

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"chela/internal/sandbox/repo"
	"chela/internal/sandbox/wire"
)

const gitConfig = wire.Run + "/git/config"

// cleanScript is git's "clean" filter for a hidden file. It gives git the content
// that the index already has, so the notice is never staged or committed.
const cleanScript = `IFS= read -r first 2>/dev/null <"./$1"
if [ "$first" = "$(head -n 1 ` + wire.Run + `/git/notice)" ]; then
	cat >/dev/null
	exec git cat-file blob ":0:$1"
fi
exec cat
`

// refreshFunction defines "refresh", which has git note that a hidden file is as the index has it.
// Git takes a file of another size for changed without asking the filter, and git stash would
// then fail halfway, when it tries to restore the file. Only a modified file needs this: one
// that the owner has marked with "git add -N" would be staged as empty.
const refreshFunction = `refresh() {
	cd "$1" && [ -f "$2" ] && [ ! -L "$2" ] && [[ $(git check-attr filter -- "$2") = *": chela-hidden" ]] &&
		[[ $(git --literal-pathspecs diff-files --name-status -- "$2") = M* ]] &&
		git -c core.fileMode=false update-index -- "$2"
}
`

// refreshScript returns what to run before a sandbox's first command, or nil.
func refreshScript(mounts []Mount) []byte {
	var calls []byte
	for _, m := range mounts {
		for _, name := range m.covered {
			if q, inRepository := questionAbout(m, name); inRepository && m.Git != nil {
				calls = fmt.Appendf(calls, "refresh %s %s\n", wire.Quote(q.repository), wire.Quote(q.name))
			}
		}
	}
	if calls == nil {
		return nil
	}
	return append([]byte(refreshFunction), calls...)
}

// gitFiles returns git's settings, by their paths inside. They name the author, and make git leave
// hidden entries alone: it does not add one that is untracked, nor change one that is tracked.
func (s Spec) gitFiles() map[string]string {
	files := make(map[string]string)
	var settings strings.Builder
	if s.Author.Name != "" {
		fmt.Fprintf(&settings, "[user]\nname = %s\n", repo.Quote(s.Author.Name))
	}
	if s.Author.Email != "" {
		fmt.Fprintf(&settings, "[user]\nemail = %s\n", repo.Quote(s.Author.Email))
	}
	for i, m := range s.Mounts {
		if m.Git != nil { // a new branch that tracks another would be written to the read-only configuration
			settings.WriteString("[branch]\nautoSetupMerge = false\n")
		}
		isGitFolder := slices.ContainsFunc(s.Mounts, func(other Mount) bool { return other.GitFolder == m.Target })
		if !m.Search || isGitFolder || len(m.hidden()) == 0 {
			continue
		}
		var ignored, attributes strings.Builder
		for _, name := range m.hidden() {
			pattern := "/" + strings.TrimPrefix(name, repositoryOf(m.Source, name)+"/")
			fmt.Fprintln(&ignored, ignorePattern(pattern))
			fmt.Fprintln(&attributes, repo.Quote(ignorePattern(pattern)), "filter=chela-hidden")
		}
		base := path.Join(path.Dir(gitConfig), fmt.Sprint(i))
		files[base+".ignore"], files[base+".attributes"] = ignored.String(), attributes.String()
		files[base] = fmt.Sprintf("[core]\nexcludesFile = %s.ignore\nattributesFile = %[1]s.attributes\n", base)
		for _, dir := range slices.Compact([]string{m.Target, cmp.Or(m.GitFolder, m.Target)}) {
			for _, pattern := range []string{ignorePattern(dir), ignorePattern(dir) + "/"} {
				fmt.Fprintf(&settings, "[includeIf %s]\npath = %s\n", repo.Quote("gitdir:"+pattern), base)
			}
		}
	}
	if settings.Len() == 0 {
		return nil
	}
	dir := path.Dir(gitConfig)
	files[dir+"/clean"], files[dir+"/notice"] = cleanScript, wire.HiddenNotice
	files[gitConfig] = "[include]\npath = /etc/gitconfig\n" + settings.String() +
		"[filter \"chela-hidden\"]\nclean = bash " + dir + "/clean %f\nsmudge = cat\nrequired = true\n"
	return files
}

// ignorePattern returns the pattern that matches just this path.
func ignorePattern(name string) string {
	return strings.NewReplacer(
		`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?",
	).Replace(name)
}
