package e2e

import (
	"regexp"
	"testing"

	"chela/internal/fake/model"
)

// wantChinese fails unless a text has Chinese in it, and no three English words in a row.
func (w *world) wantChinese(text string) {
	w.t.Helper()
	english := regexp.MustCompile(`[A-Za-z]+ [a-z]+ [a-z]+`).FindString(text)
	if english != "" || !regexp.MustCompile(`\p{Han}`).MatchString(text) {
		w.t.Errorf("this is not all Chinese (%q):\n%s", english, text)
	}
}

func TestChelaSpeaksChinese(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.chela("config", "set", "assistant.language", "zh")
	w.household()

	reminder := args{"schedule_type": "once", "schedule_value": "20m", "message": "喝水"}
	w.script(calls("schedule_task", reminder), says("好的。"))
	confirmation := w.ask(fromOwner("二十分钟后提醒我喝水"))
	w.want(confirmation, "下次运行时间 周")
	w.wantChinese(confirmation)

	for _, command := range []string{
		"/help", "／status", "/tasks", "/context", "/model", "/stop", "/budget 5", "/budget", "/new", "/why", "/usage",
	} {
		w.wantChinese(w.ask(fromOwner(command)))
	}
	w.wantChinese(w.ask(inFamily(guestID, "/budget 9")))

	_, sent := w.useFrom(fromOwner("请"), "register_group", args{"folder": "family", "allow": []string{"example.com"}})
	w.wantChinese(sent[0].Text)

	w.script(model.Reply{Status: 400, Error: "no"})
	w.want(w.ask(fromOwner("你好")), "我没能回答这条消息。\n")
}
