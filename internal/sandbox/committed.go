package sandbox

import (
	"context"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"chela/internal/sandbox/wire"
)

// A question asks what a repository holds for one file. Its paths are a sandbox's.
type question struct {
	repository string
	name       string // relative to repository
}

// committedScript defines "ask", which prints one line: the digests of a file's content in
// the index and in HEAD, as far as git can produce them. It adds those of a few templates
// beside the file, because a project is often set up with "cp .env.example .env".
const committedScript = `set -o pipefail
shopt -s dotglob nullglob
export GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL=
digest() {
	sum=$("$@" | sha256sum) && printf '%s ' "${sum%% *}"
}
ask() {
	for revision in :0 HEAD; do
		digest git -c safe.directory='*' -c core.fsmonitor=false -C "$1" cat-file blob "$revision:$2"
	done
	file=$1/$2
	templates=("${file%/*}"/*.{example,sample,template,dist})
	for template in "${templates[@]:0:8}"; do
		[ -f "$template" ] && digest head -c 1048576 "$template"
	done
	echo
} 2>/dev/null
`

// maxAnswer is more than the length of one line that "ask" prints.
const maxAnswer = 1 << 10

const gitTimeout = 20 * time.Second

// askGit returns, for each question, the digests of the contents that git holds.
//
// The model may have written the repository's settings, index and objects. So
// git runs in a sandbox of its own, without a network, in which the mounts are
// read-only and every secret is hidden. It is told nothing about the secrets'
// content, and the digests are computed from the bytes that it puts out.
// Any command could have read what it can produce there.
func (b *backends) askGit(ctx context.Context, mounts []Mount, questions []question) ([][]digest, error) {
	script := []byte(committedScript)
	for _, q := range questions {
		script = fmt.Appendf(script, "ask %s %s\n", wire.Quote(q.repository), wire.Quote(q.name))
	}
	// /home/agent is not among the mounts, so the PATH holds only the system's programs.
	spec := Spec{Mounts: slices.Clone(mounts)}
	for i := range spec.Mounts {
		spec.Mounts[i].Writable = false
	}
	p, err := spec.plan(b.options)
	if err != nil {
		return nil, err
	}
	in, err := b.start(ctx, p)
	if err != nil {
		return nil, err
	}
	defer in.stop()
	defer in.session.Close()

	lines := len(questions)
	request := wire.Request{Op: wire.OpRun, Timeout: gitTimeout, MaxBytes: maxAnswer * lines, MaxLines: lines}
	reply, output, err := in.call(ctx, request, script)
	if err != nil {
		return nil, err
	}
	return parseAnswers(string(output), len(questions), reply.Exit.Cut), nil
}

// parseAnswers gives no digest for a question that git did not get to in time.
func parseAnswers(output string, questions int, cut bool) [][]digest {
	answers := make([][]digest, questions)
	for i, line := range strings.Split(output, "\n") {
		if cut || i == questions {
			break
		}
		for field := range strings.FieldsSeq(line) {
			if sum, err := hex.DecodeString(field); err == nil && len(sum) == len(digest{}) {
				answers[i] = append(answers[i], digest(sum))
			}
		}
	}
	return answers
}

// questionAbout returns false for a file that is in no repository.
func questionAbout(m Mount, name string) (question, bool) {
	repository := repositoryOf(m.Source, name)
	q := question{repository: path.Join(m.Target, repository), name: strings.TrimPrefix(name, repository+"/")}
	return q, repository != ""
}
