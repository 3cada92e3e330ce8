package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// onHost runs a script as the owner would, in a folder of their home directory.
func (w *world) onHost(dir, script string) string {
	w.t.Helper()
	cmd := exec.CommandContext(w.ctx, "bash", "-ec", script)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = w.env, filepath.Join(w.dir, dir), &syscall.SysProcAttr{Credential: w.user}
	out := w.run(cmd)
	if out.status != 0 {
		w.t.Fatalf("%s: status %d\n%s%s", script, out.status, out.stdout, out.stderr)
	}
	return out.stdout
}

// asEachCoder runs a test for an owner who has set git up, and has the repository "shop".
func asEachCoder(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	needProgram(t, "git")
	asEachUser(t, func(t *testing.T, w *world) {
		w.needSandbox()
		w.write(".gitconfig", "[user]\nname = \"Zoë \\\"Z\\\" 王\"\nemail = owner@example.com\nsigningKey = canary\n"+
			"[init]\ndefaultBranch = main\n[http]\nextraHeader = canary\n[protocol \"file\"]\nallow = always\n"+
			"[includeIf \"gitdir:~/work/\"]\npath = work.gitconfig\n")
		w.write("work.gitconfig", "[user]\nemail = work@example.com\n")
		w.write("shop/README", "one\n")
		w.onHost("shop", "git init -q; git add -A; git commit -qm first")
		test(t, w)
	})
}

func TestFromAFailingTestToACommit(t *testing.T) {
	for _, program := range []string{"go", "node", "/usr/bin/python3"} {
		needProgram(t, program)
	}
	projects := []struct{ dir, source, code, tests, testCode, command, failure string }{
		{
			"work/go", "add.go", "package add\n\nfunc Add(a, b int) int { return a - b }\n",
			"add_test.go", "package add\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n" +
				"if Add(1, 2) != 3 {\nt.Fail()\n}\n}\n",
			"GOCACHE=/workspace/group/cache go test -vet=off", "--- FAIL: TestAdd",
		},
		{
			"work/node", "add.js", "module.exports = (a, b) => a - b\n",
			"add.test.js", "require('node:assert').equal(require('./add')(1, 2), 3)\n",
			"[[ $(type -p node) = */.nvm/* ]] && node --test", "AssertionError",
		},
		{
			"work/python", "add.py", "def add(a, b): return a - b\n",
			"test_add.py", "import unittest, add\nclass T(unittest.TestCase):\n" +
				"  def test(self): self.assertEqual(add.add(1, 2), 3)\n",
			"[[ $(type -p python3) = */.pyenv/* ]] && python3 -B -m unittest", "AssertionError",
		},
	}
	// Compiling Go's standard library takes most of the time, so the second user gets the first one's cache.
	const cache = ".chela/groups/main/cache"
	compiled := t.TempDir()
	asEachCoder(t, func(_ *testing.T, w *world) {
		w.must(os.Chmod(filepath.Dir(compiled), 0o755))
		w.onHost(".", "mkdir -p "+cache+"; cp -r "+compiled+"/. "+cache)
		defer w.onHost(".", "[ ! -w "+compiled+" ] || cp -r "+cache+"/. "+compiled)
		w.onHost(".", `node=.nvm/versions/node/v20.1.0 python=.pyenv/versions/3.11.2
			mkdir -p {$node,$python}/{bin,lib}; echo 3.11 >.pyenv/version
			cp "$(type -p node)" $node/bin; cp /usr/bin/python3 $python/bin`)
		w.write("work/node/.nvmrc", "20\n")
		w.write("work/go/go.mod", "module add\n")
		for _, p := range projects {
			w.write(p.dir+"/"+p.source, p.code)
			w.write(p.dir+"/"+p.tests, p.testCode)
			w.onHost(p.dir, "git init -q; git add -A; git commit -qm first; echo TOKEN=canary >.env")

			w.script(
				calls("bash", args{"command": p.command, "timeout": 600}),
				calls("edit", args{"path": p.source, "edits": []args{{"oldText": "a - b", "newText": "a + b"}}}),
				calls("bash", args{"command": p.command + " && git add -A && git commit -m 'Fix the sum'"}),
				says("done"),
			)
			w.chela("--cwd", p.dir, "-p", "fix the test, and commit")
			w.want(transcript(w.lastRequest()), p.failure, "1 file changed")
			w.want(w.onHost(p.dir, "git log -1 --format='%an <%ae> %s' --name-only; git status --short"),
				"Zoë \"Z\" 王 <work@example.com> Fix the sum\n\n"+p.source+"\n?? .env\n")
		}
		w.want(w.lastRequest().System, "You are a coding agent", "hooks and configuration are read-only")
		w.wantNot(w.lastRequest().System, "by chat")
		w.chela("-p", "hello")
		w.wantNot(w.lastRequest().System, "coding agent")
	})
}

func TestToolchainsComeWithoutCredentials(t *testing.T) {
	asEachCoder(t, func(_ *testing.T, w *world) {
		// Each toolchain is one small program.
		w.onHost(".", `for program in sdk/go/bin/go .nvm/versions/node/v{9.0.0,22.9.0,22.10.0}/bin/node \
				.pyenv/versions/3.{9.1,12.1}/bin/python3 .rustup/toolchains/{stable,nightly}-x86/bin/rustc; do
				mkdir -p ${program%/bin/*}/{bin,lib}; cp /bin/true $program
			done
			echo 3.9.1 >.pyenv/version; echo 'default_toolchain = "stable-x86"' >.rustup/settings.toml`)
		for _, name := range []string{
			".nvm/versions/node/v22.10.0/etc/npmrc", ".nvm/versions/node/v22.10.0/lib/.env", ".nvm/.npmrc",
			".pyenv/versions/3.12.1/pip.conf", ".cargo/credentials.toml", "sdk/go/.netrc",
		} {
			w.write(name, "canary")
		}
		w.write("sdk/go/go.env", "GOPROXY=https://me:canary@example.com,direct\n")
		w.write("shop/.nvmrc", "\uFEFFv22\r\n")
		w.write("shop/.python-version", "3.12\n")
		w.env = append(w.env, "PATH="+w.dir+"/sdk/go/bin:/usr/bin:/bin")

		got := w.bash(`type -p go node python3 rustc; touch $(type -p go); grep -rs canary /opt/host
			cat /opt/host/`+w.dir+`/sdk/go/go.env
			git config --list; `+w.dir+`/sdk/go/bin/go && ls `+w.dir+`/shop/`, "--cwd", "shop")
		w.want(got, "/sdk/go/bin/go\n", "/v22.10.0/bin/node\n", "/3.12.1/bin/python3\n", "/stable-x86/bin/rustc\n",
			"Read-only file system", "user.email=owner@example.com", "README", "GOPROXY=https://example.com,direct")
		w.wantNot(got, "canary", "init.defaultbranch")

		w.write("shop/.python-version", "../../sdk\n")
		w.want(w.bash("type -p python3", "--cwd", "shop"), "/3.9.1/bin/python3")
		w.onHost(".", `uv=$PWD/.local/share/uv/python; mkdir -p $uv shop/.venv/bin
			cp -r .pyenv/versions/3.9.1 $uv/cpython-3.9.1; ln -s $uv/cpython-3.9.1 $uv/cpython-3.9
			ln -s $uv/cpython-3.9/bin/python3 shop/.venv/bin`)
		w.want(w.bash(".venv/bin/python3 && echo it ran", "--cwd", "shop"), "it ran")
		w.wantNot(w.bash("ls /opt/host; git config user.email"), "owner@example.com", "tmp")
	})
}

func TestWorktreesAndSubmodules(t *testing.T) {
	const work = "echo more >>README; git stash -q; git stash pop -q; git add -A; git commit -qm inside; " +
		"git branch x; git branch -qD x; git worktree prune; git status --short; git remote -v; cat .env"
	asEachCoder(t, func(_ *testing.T, w *world) {
		w.onHost(".", `git clone -q shop lib; cd shop; git submodule -q add ../lib deps/lib; git commit -qm lib
			git worktree add -q ../other; git worktree add -q ../feature; git -C ../feature submodule -q update --init
			for dir in . deps/lib; do git -C $dir config remote.up.url https://me:canary@example.com; done
			echo canary | tee private .git/modules/private {.,../feature,deps/lib}/.env`)
		for _, dir := range []string{"feature", "shop/deps/lib", "shop"} {
			got := w.bash("set -e; "+work, "--cwd", dir)
			w.want(got, "Chela hid this")
			w.wantNot(got, "ERROR", "fatal", "?? ", "Tell the owner", "canary")
			w.want(w.onHost(dir, "git log -1 --format=%s; git status -s --ignore-submodules"), "inside\n?? .env\n")
		}
		w.want(w.onHost("other", "git status"), "On branch other")

		got := w.bash(`cd deps/lib && git commit -q --allow-empty -m nested && echo committed
			grep -rs canary /workspace/{git,project} /var/pins; cd /workspace/git
			for file in config hooks/pre-commit worktrees/other/HEAD worktrees/feature/commondir \
				worktrees/feature/modules/deps/lib/hooks/pre-commit ../project/.git; do
				echo >>$file && echo changed $file
			done`, "--cwd", "feature")
		w.want(got, "committed")
		w.wantNot(got, "canary", "changed")

		// A link that only one end knows of mounts nothing.
		w.write("forged/own/HEAD", "ref: refs/heads/main\n")
		for _, target := range []string{".git", ".git/worktrees/other", ".git/modules/deps/lib"} {
			w.write("forged/.git", "gitdir: "+w.dir+"/shop/"+target+"\n")
			w.wantNot(w.bash("ls /workspace", "--cwd", "forged"), "git")
			w.want(w.lastRequest().System, "does not name the project")
		}
	})
}

func TestNothingPlantedRunsAtTheOwnersGitCommand(t *testing.T) {
	// Each of these would have git on the host run the program "plant", which makes the file "ran".
	const monitor = "git config core.fsmonitor $plant"
	const nested = "git init -q $dir; git -C $dir commit -q --allow-empty -m x; git add -f $dir; " +
		"(cd $dir; " + monitor + ")"
	plants := map[string]struct{ before, plant, after string }{
		"hook":          {plant: "cp plant .git/hooks/pre-commit"},
		"configuration": {plant: monitor + `; printf '[core]\nfsmonitor=%s\n' $plant >>.git/config`},
		"replaced":      {plant: "cp -r .git new; mv .git old && mv new .git; " + monitor},
		"first init":    {before: "rm -rf .git", plant: "git init -q; cp plant .git/hooks/pre-commit; " + monitor},
		"commondir": {
			plant: "mkdir c; cp -r .git/{objects,refs} c; git config -f c/config core.fsmonitor $plant; " +
				"echo ../c >.git/commondir",
		},
		"gitlink":       {plant: "dir=node_modules/x; " + nested},
		"closed folder": {plant: "dir=a/x; " + nested + "; chmod 111 a; chmod 500 a/x/.git"},
		"git file": {
			plant: "dir=x; " + nested + "; mv x/.git .git/objects/x; echo gitdir: ../.git/objects/x >x/.git",
		},
		"bare": {
			plant: "cp -r .git/{HEAD,objects,refs} .; rm .git/HEAD; " +
				`printf '[core]\nrepositoryformatversion=0\nworktree=.\n[core] fsmonitor=%s\n' $plant >config`,
		},
		"hooksPath": {
			before: "mkdir -p .husky/_; echo '. .husky/pre-commit' >.husky/_/pre-commit; chmod +x .husky/_/*; " +
				": >.husky/pre-commit; git config core.hooksPath .husky/_",
			plant: "cp -r .husky new; mv .husky old && mv new .husky; echo $plant >.husky/pre-commit",
		},
		"new hooksPath": {before: "git config core.hooksPath h", plant: "mkdir h; cp plant h/pre-commit"},
		"linked hook": {
			before: "install /dev/null check; ln -s ../../check .git/hooks/pre-commit", plant: "cp plant check",
		},
		"include": {before: "git config include.path ../more", plant: "git config -f more core.fsmonitor $plant"},
		"rebase": {
			plant: `GIT_SEQUENCE_EDITOR="sed -i -e 1ibreak -e '1ax $plant'" git rebase -i --root`,
			after: "git rebase --continue",
		},
		"link": {plant: "ln -sf ../../ran .git/COMMIT_EDITMSG"},
		"background": {
			plant: "mkfifo /tmp/go /tmp/done; (: </tmp/go; dir=x; " + nested + "; : >/tmp/done) &",
		},
	}
	asEachCoder(t, func(t *testing.T, w *world) {
		w.configure(`{"tools": {"exec": {"enable_deny_patterns": false}}}`) // the command guard is not what is tested
		for name, p := range plants {
			dir := "cases/" + strings.ReplaceAll(name, " ", "-")
			program := w.write(dir+"/plant", "#!/bin/sh\n: >"+w.dir+"/cases/ran\n")
			w.onHost(dir, "chmod +x plant; git init -q; git add -A; git commit -qm first; "+p.before)
			w.script(
				calls("bash", args{"command": "plant=" + program + "; " + p.plant}),
				calls("bash", args{"command": "[ ! -p /tmp/go ] || { : >/tmp/go; : </tmp/done; }"}),
				says("done"),
			)
			w.chela("--cwd", dir, "-p", "go")
			said := transcript(w.lastRequest())
			if !strings.Contains(said, "Tell the owner") && !strings.Contains(said, "Read-only") &&
				!strings.Contains(said, "busy") {
				t.Errorf("%s: nothing stopped it:\n%s", name, said)
			}
			w.onHost(dir, "set +e; "+p.after+"\ngit status; git commit --allow-empty -m next; true")
			if os.Remove(w.dir+"/cases/ran") == nil {
				t.Errorf("%s: the program ran on the host:\n%s", name, said)
			}
		}
		w.want(w.use("write", args{"path": ".git/commondir", "content": "/"}, "--cwd", "shop"), "ERROR", "renamed")
	})
}

func TestOrdinaryUseOfGitIsLeftAlone(t *testing.T) {
	asEachCoder(t, func(t *testing.T, w *world) {
		w.onHost("shop", "git init -q own; git -C own config alias.st status; : >own/.git/hooks/pre-push")
		w.write("shop/.env", "canary")
		w.onHost("shop", "echo a=b >.npmrc; git add .npmrc; git commit -qm npm; echo token=canary >>.npmrc")
		if w.user != nil { // as a database in a container leaves one
			w.must(os.Mkdir(w.dir+"/shop/data", 0o700))
		}
		w.onHost("shop", "echo own >.gitignore; mkdir -m 0 closed")
		w.script(calls("bash", args{"command": `set -e; git checkout -qb topic; echo two >>README
			git stash -q; git stash pop -q; git add -A; git commit -qm second; git rebase -q --exec true main
			git worktree add -q /tmp/tree main; git init -q new; git -C new remote add origin git@example.com:a/b
			echo finished`}))
		// Between two commands the owner changes a setting.
		asked, release := w.hold(calls("bash", args{"command": "git config alias.co"}))
		cmd := w.command("--cwd", "shop", "-p", "go")
		w.must(cmd.Start())
		<-asked
		w.want(w.lastResult(), "finished")
		w.onHost("shop", "git config alias.co checkout")
		release()
		w.must(cmd.Wait())
		w.want(w.lastResult(), "checkout")
		w.wantNot(transcript(w.lastRequest()), "Tell the owner")
		const want = "status\n.gitignore\n.npmrc\nREADME\na=b\n M .npmrc\n"
		got := w.onHost("shop", "git -C own config alias.st; git ls-files; git show :.npmrc; git status -suno")
		if got != want {
			t.Errorf("the owner finds %q", got)
		}
	})
}

func TestTheOwnersHooksAndIndexAreKept(t *testing.T) {
	asEachCoder(t, func(_ *testing.T, w *world) {
		w.onHost("shop", `install /dev/null check; ln -s ../../check .git/hooks/pre-push
			echo a | tee skipped.env assumed.env; git add -A; git commit -qm second
			git update-index --skip-worktree skipped.env; git update-index --assume-unchanged assumed.env
			echo canary | tee skipped.env assumed.env planned.env; git add -N planned.env`)
		const state = "git ls-files -vs; git status --short; ls .git/hooks; cat check"
		before := w.onHost("shop", state)
		w.want(w.bash("echo changed >>check", "--cwd", "shop"), "Read-only")
		if after := w.onHost("shop", state); after != before {
			w.t.Errorf("the owner had\n%s\nand now has\n%s", before, after)
		}
	})
}

func TestAProjectsMemoryLeadsToNoHiddenFile(t *testing.T) {
	asEachCoder(t, func(_ *testing.T, w *world) {
		w.write("shop/docs/rules.md", "Use tabs.")
		w.onHost("shop", `echo canary | tee .env prod; ln -s prod .envrc; ln -s docs/rules.md CLAUDE.md
			git remote add origin https://me:canary@example.com`)
		for _, target := range []string{".env", "prod", ".git/config"} {
			w.onHost("shop", "ln -sf "+target+" AGENTS.md")
			w.chela("--cwd", "shop", "-p", "hello")
			w.want(w.lastRequest().System, "Use tabs.", "Not loaded")
			w.wantNot(w.lastRequest().System, "canary")
		}
	})
}
