package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"
)

// running is a shell function that tells whether a process has this command line.
const running = `running() { local p; for p in /proc/[0-9]*/cmdline; do ` +
	`[ "$(tr '\0' ' ' <$p)" = "$1 " ] && return; done 2>/dev/null; return 1; }; `

// contract runs tests one after another in one sandbox of each backend.
func contract(t *testing.T, tests map[string]func(*testing.T, *fixture), changes ...func(*fixture)) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, options Options) {
		f := newFixture(t, options, changes...)
		for name, test := range tests {
			t.Run(name, func(t *testing.T) { test(t, f) })
		}
	})
}

func TestCommands(t *testing.T) {
	contract(t, map[string]func(*testing.T, *fixture){
		"report how they ended":           testExit,
		"behave as under bash -c":         testLikeBash,
		"may be long":                     testLongScript,
		"get their own environment":       testCommandEnv,
		"have their output capped":        testOutputCap,
		"show their output as it comes":   testLiveOutput,
		"spill a bounded amount":          testSpillBounds,
		"time out with their descendants": testTimeout,
		"can be cancelled":                testCancel,
		"leave background processes":      testBackground,
		"run in parallel":                 testParallel,
		"cannot stop the server":          testSignals,
	}, func(f *fixture) { f.spec.Env = []string{"FROM_SPEC=1", "TERM=xterm"} })
}

func testLiveOutput(t *testing.T, f *fixture) {
	// The command goes on only once its first piece has arrived. That piece ends within a character.
	var pieces []string
	result := run(t, f.Sandbox, Command{
		Script: `printf 'a\xe4\xbd'; until [ -e seen ]; do sleep 0.01; done; printf '\xa0b'`,
		OnOutput: func(piece string) {
			pieces = append(pieces, piece)
			write(t, f.group, "seen", "")
		},
	})
	if got := strings.Join(pieces, "|"); got != "a|你b" || result.Output != "a你b" {
		t.Errorf("got the pieces %q and the output %q", got, result.Output)
	}

	var last string
	run(t, f.Sandbox, Command{Script: "seq 500000", MaxBytes: 100, OnOutput: func(piece string) {
		last = piece
		if len(piece) > 100 {
			t.Errorf("a piece has %d bytes", len(piece))
		}
	}})
	if !strings.HasSuffix(last, "500000\n") {
		t.Errorf("the last piece is %q", last)
	}
}

func testExit(t *testing.T, f *fixture) {
	for script, want := range map[string]Result{
		"":                           {},
		"cat":                        {},
		"pwd":                        {Output: "/workspace/group\n", TotalBytes: 17, TotalLines: 1},
		"echo a; echo b >&2; exit 3": {Output: "a\nb\n", TotalBytes: 4, TotalLines: 2, ExitCode: 3},
		"printf a >/dev/stderr":      {Output: "a", TotalBytes: 1, TotalLines: 1},
		`printf 'a\xffb'`:            {Output: "a\uFFFDb", NotUTF8: true, TotalBytes: 3, TotalLines: 1},
		"kill -TERM $$":              {ExitCode: 143, Signal: "SIGTERM"},
		"exec >&- 2>&-; exit 4":      {ExitCode: 4},
	} {
		want.Timeout = 5 * time.Minute
		if got := run(t, f.Sandbox, Command{Script: script, Timeout: want.Timeout}); got != want {
			t.Errorf("%q: got %+v, want %+v", script, got, want)
		}
	}
}

func testLikeBash(t *testing.T, f *fixture) {
	for _, script := range []string{
		`echo "$0 $# $? $- $SECONDS $LINENO ${_##*/}"`,
		"trap 'echo failed' ERR; false",
		"true\nno-such-program\necho $LINENO",
		"set -e; false; echo unreachable",
		"false && true",
		"trap 'echo bye' EXIT; echo hello; exit 7",
		"cat <<'END'\n$x \\ ' \" é 小 \x01\x7f\nEND",
		"printf %s '\xff\xfe' | od -An -tx1",
		"echo ${missing:?}\necho unreachable",
		"echo $((1/0))\necho next",
		"shopt -s expand_aliases\nalias greet='echo hi'\ngreet",
		"return",
		"echo a\\",
		"yes | head -1; echo ${PIPESTATUS[0]}",
		`echo "$BASH_EXECUTION_STRING"`,
		"ls /proc/self/fd",
		"grep -E 'Sig(Blk|Ign)' /proc/self/status",
	} {
		got := run(t, f.Sandbox, Command{Script: script})
		write(t, f.group, "script", script)
		if want := run(t, f.Sandbox, Command{Script: `exec bash -c "$(<script)"`}); got != want {
			t.Errorf("%q: got %+v, bash -c gives %+v", script, got, want)
		}
	}
	got := run(t, f.Sandbox, Command{Script: "echo before\nif then"})
	if got.ExitCode != 2 || !strings.HasPrefix(got.Output, "before\n") ||
		!strings.Contains(got.Output, "line 2: syntax error") {
		t.Errorf("a syntax error gave %+v", got)
	}
}

func testLongScript(t *testing.T, f *fixture) {
	prints(t, f.Sandbox, "wc -c <<END\n"+strings.Repeat("é小 text\n", 30_000)+"END", "330000")
	succeeds(t, f.Sandbox, "#"+strings.Repeat("'", MaxScriptSize-1))
	_, err := f.Run(t.Context(), Command{Script: strings.Repeat("#", MaxScriptSize+1)})
	wantError(t, err, "over 4 MiB")
	_, err = f.Run(t.Context(), Command{Script: "echo a\x00; echo b"})
	wantError(t, err, "NUL")
}

func testCommandEnv(t *testing.T, f *fixture) {
	const value = "it's $(touch injected) `x`\n\\ é"
	got := run(t, f.Sandbox, Command{Script: "printenv A FROM_SPEC TERM", Env: []string{"A=" + value}})
	if want := value + "\n1\nxterm\n"; got.Output != want {
		t.Errorf("got %q, want %q", got.Output, want)
	}
	prints(t, f.Sandbox, `echo "${A-unset}"; test ! -e injected`, "unset")
	for _, variable := range []string{"A", "=1", "1A=1", "A[$(id)]=1", "A=\x00"} {
		_, err := f.Run(t.Context(), Command{Script: "true", Env: []string{variable}})
		wantError(t, err, "NAME=value")
	}
}

func testOutputCap(t *testing.T, f *fixture) {
	got := run(t, f.Sandbox, Command{Script: "seq 100000; exit 5", MaxLines: 2})
	if got.Output != "99999\n100000\n" || !got.Cut || got.SpillCut ||
		got.TotalLines != 100000 || got.TotalBytes != 588895 || got.ExitCode != 5 {
		t.Errorf("got %+v", got)
	}
	succeeds(t, f.Sandbox, "seq 100000 | cmp - "+got.Spill)

	got = run(t, f.Sandbox, Command{Script: "printf '小%.0s' {1..100}", MaxBytes: 10})
	if got.Output != "小小小" || !got.Cut || got.NotUTF8 {
		t.Errorf("got %+v", got)
	}
	got = run(t, f.Sandbox, Command{Script: "head -c 100000 /dev/urandom", MaxBytes: 999})
	if !utf8.ValidString(got.Output) || len(got.Output) > 999 || len(got.Output) < 990 {
		t.Errorf("random bytes gave %d bytes, valid: %v", len(got.Output), utf8.ValidString(got.Output))
	}
	got = run(t, f.Sandbox, Command{Script: "echo a; echo b", MaxBytes: 4, MaxLines: 2})
	if got.Cut || got.Spill != "" {
		t.Errorf("output that just fits gave %+v", got)
	}
}

func testSpillBounds(t *testing.T, f *fixture) {
	got := run(t, f.Sandbox, Command{Script: "head -c 40M /dev/zero; echo end", MaxBytes: 4})
	if got.Output != "end\n" || !got.SpillCut || got.TotalBytes != 40<<20+4 {
		t.Errorf("got %+v", got)
	}
	succeeds(t, f.Sandbox, fmt.Sprintf("test $(stat -c %%s %s) -le %d", got.Spill, 32<<20))
	for range 10 {
		run(t, f.Sandbox, Command{Script: "echo 12345", MaxBytes: 2})
	}
	prints(t, f.Sandbox, "ls /tmp/output-* | wc -l", "8")
}

func testTimeout(t *testing.T, f *fixture) {
	succeeds(t, f.Sandbox, "sleep 500 &")
	got := run(t, f.Sandbox, Command{
		Script:  `trap '' TERM; (sleep 601 &); setsid sleep 602 & set -m; sleep 603 & wait`,
		Timeout: 200 * time.Millisecond,
	})
	if !got.TimedOut || got.Signal != "SIGKILL" {
		t.Errorf("got %+v", got)
	}
	prints(t, f.Sandbox, running+`for n in 500 601 602 603; do running "sleep $n" && echo $n; done; true`, "500")
}

func testCancel(t *testing.T, f *fixture) {
	succeeds(t, f.Sandbox, "mkfifo /tmp/begun")
	ctx, cancel := context.WithCancel(t.Context())
	var canceller sync.WaitGroup
	defer canceller.Wait()
	canceller.Go(func() {
		defer cancel()
		_, _ = f.Run(t.Context(), Command{Script: "cat /tmp/begun"})
	})
	got, err := f.Run(ctx, Command{Script: "echo so far; sleep 604 & : >/tmp/begun; wait"})
	if !errors.Is(err, context.Canceled) || got.Output != "so far\n" || got.TimedOut {
		t.Errorf("got %+v, %v", got, err)
	}
	fails(t, f.Sandbox, running+"running 'sleep 604'")
}

func testBackground(t *testing.T, f *fixture) {
	prints(t, f.Sandbox, `mkfifo /tmp/go /tmp/done; `+
		`(cat /tmp/go; seq 100000 && echo alive >/tmp/done) & echo left`, "left")
	prints(t, f.Sandbox, ": >/tmp/go; cat /tmp/done", "alive")
	// Orphans are reaped, so this one's entry goes.
	succeeds(t, f.Sandbox, `pid=$(true & echo $!); while [ -e /proc/$pid ]; do sleep 0.01; done`)
}

func testParallel(t *testing.T, f *fixture) {
	succeeds(t, f.Sandbox, "mkdir /tmp/arrived")
	var commands sync.WaitGroup
	for i := range 8 {
		commands.Go(func() {
			script := fmt.Sprintf(`cd /tmp/arrived; : >%d; `+
				`until set -- *; [ $# = 8 ]; do sleep 0.01; done; echo %[1]d`, i)
			if got, err := f.Run(t.Context(), Command{Script: script}); err != nil || got.Output != fmt.Sprintln(i) {
				t.Errorf("command %d: got %+v, %v", i, got, err)
			}
		})
	}
	commands.Wait()
}

func testSignals(t *testing.T, f *fixture) {
	succeeds(t, f.Sandbox, `: >/tmp/same; for signal in {1..64}; do kill -$signal 1; done; kill -KILL -1; true`)
	succeeds(t, f.Sandbox, "test -e /tmp/same")
}
