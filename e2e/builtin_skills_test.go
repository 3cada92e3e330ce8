package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheManualIsASkill(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.chela("-p", "hello")
	w.want(w.lastRequest().System, "\n- manual: Chela")
	if _, err := os.Stat(filepath.Join(w.home, "cache/skills")); err == nil {
		t.Error("a run that used no tool wrote the skills out")
	}

	w.needSandbox()
	index := w.use("read", args{"path": "/workspace/skills/manual/SKILL.md"})
	w.want(index, "- skills.md: Skills", "- channels/telegram.md: Telegram")
	w.wantNot(index, "architecture.md")
	page, err := os.ReadFile("../docs/skills.md")
	w.must(err)
	w.want(w.bash("cat /workspace/skills/manual/skills.md; echo end"), string(page))

	// This is what an older version leaves behind.
	copies, _ := filepath.Glob(filepath.Join(w.home, "cache/skills/*/manual"))
	w.must(os.WriteFile(filepath.Join(copies[0], "skills.md"), []byte("outdated"), 0o600))
	w.must(os.WriteFile(filepath.Join(copies[0], "removed.md"), []byte("outdated"), 0o600))
	w.want(w.bash("cd /workspace/skills/manual; cat skills.md removed.md"), string(page), "removed.md: No such file")
}

func TestAnotherSkillReplacesABuiltInOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	const show = "cd /workspace/skills/manual; cat SKILL.md; ls"
	w.want(w.bash(show), "commands.md")

	mine := w.write(".chela/skills/manual/SKILL.md", skillText("my own manual"))
	w.wantNot(w.bash(show), "commands.md")
	w.want(w.lastResult(), "The steps of my own manual")
	w.wantNot(w.chela("skill", "list"), "collision", "/skill:manual (built in)")

	w.must(os.WriteFile(mine, []byte("no description"), 0o600))
	w.want(w.bash(show), "commands.md")

	w.write(".chela/groups/main/skills/manual/SKILL.md", skillText("the group's manual"))
	w.want(w.chela("skill", "show", "manual"), "the group's manual")
	w.chela("group", "add", "family", "--chat", "telegram:-5")
	w.want(w.chela("skill", "show", "manual", "--group", "family"), "The manual of Chela")
}
