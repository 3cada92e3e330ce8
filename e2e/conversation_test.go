package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/agent/llm"
	"chela/internal/fake/model"
	"chela/internal/state/models"
	"chela/internal/state/store"
)

var protocols = []models.API{models.AnthropicMessages, models.OpenAICompletions, models.OpenAIResponses}

// useModel makes the fake the only provider, speaking a protocol. extra
// describes the model further.
func (w *world) useModel(api models.API, window int, extra string) {
	w.configure(fmt.Sprintf(`{"agents": {"defaults": {"model": "lab/m"}}, "assistant": {"max_sends_per_hour": 10000}, `+
		`"providers": {"lab": {
		"api": %q, "base_url": %q, "models": [{"id": "m", "context_window": %d %s}]}}}`,
		api, w.model.BaseURL(api), window, extra))
}

func isSummary(r model.Request) bool { return strings.HasPrefix(r.System, "You condense") }

func TestHistoryOnlyGrows(t *testing.T) {
	t.Parallel()
	for _, api := range protocols {
		t.Run(string(api), func(t *testing.T) {
			t.Parallel()
			w := newWorldWith(t, model.Options{}).needSandbox()
			w.useModel(api, 200_000, "")
			s := w.household()
			for turn := range 100 {
				if turn%3 == 0 {
					remember := fmt.Sprintf("echo '- fact %d <&>' >> CLAUDE.md", turn)
					w.script(model.Reply{
						Thinking: "a thought",
						Calls:    []model.Call{call("bash", args{"command": remember})},
					})
				}
				if turn == 50 {
					s.stop()
					w.write(".chela/groups/global/CLAUDE.md", "edited by hand")
					w.serve()
				}
				w.ask(fromOwner(fmt.Sprint("turn ", turn)))
			}
			requests := w.model.Requests()
			repeated, all := 0, 0
			for i, r := range requests[1:] {
				shared, total := r.SharedPrefix(requests[i])
				if repeated, all = repeated+shared, all+total; !r.Extends(requests[i]) {
					t.Fatalf("request %d does not extend the one before", i+1)
				}
			}
			if share := float64(repeated) / float64(all); share < 0.95 {
				t.Errorf("%.1f%% of the input repeats", 100*share)
			}
			w.want(transcript(w.lastRequest()), "edited by hand", "change=\"appended\">\n- fact 96 <&>\n</memory>")
			w.wantNoRefusals()
		})
	}
}

func TestALongConversationInASmallWindow(t *testing.T) {
	t.Parallel()
	const window = 8000
	w := newWorldWith(t, model.Options{Window: window, NoRecord: true}).needSandbox()
	w.useModel(models.AnthropicMessages, window, "")
	w.play(func(r model.Request) model.Reply {
		if isSummary(r) {
			return says(strings.Repeat("So far, so good. ", 40))
		}
		var turn int
		text := transcript(r)
		if _, err := fmt.Sscanf(text[max(0, strings.LastIndex(text, ">turn ")):], ">turn %d", &turn); err != nil {
			return says("the request is gone")
		}
		if turn%25 == 0 && !strings.Contains(text, "the last step of "+fmt.Sprint(turn)) {
			step := len(r.Messages)
			command := fmt.Sprintf("seq %d 20000", step)
			if r.Messages[step-1].Role == llm.ToolResult {
				command += "; echo the last step of " + fmt.Sprint(turn)
			}
			return model.Reply{Thinking: "hmm", Calls: []model.Call{call("bash", args{"command": command})}}
		}
		return model.Reply{Thinking: "hmm", Text: fmt.Sprint("answer ", turn)}
	})
	w.household()
	for turn := range 2000 {
		question := fmt.Sprint("turn ", turn, strings.Repeat(" 很长的话", turn%40))
		if got := w.ask(fromOwner(question)); got != fmt.Sprint("answer ", turn) {
			t.Fatalf("turn %d: %s", turn, got)
		}
	}
	w.wantNoRefusals()
	archives, _ := filepath.Glob(w.home + "/groups/main/conversations/*.md")
	if len(archives) == 0 {
		t.Error("nothing was archived")
	}
}

func TestCompaction(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.want(w.ask(fromOwner("/compact")), "nothing to compact")
	w.script(model.Reply{Thinking: "signed", Text: "ok"})
	w.ask(fromOwner("my cat is called Miso"))

	for _, failure := range []model.Reply{{Status: 400, Error: "no"}, {Text: "cut", Truncated: true}, {}} {
		w.script(failure)
		w.want(w.ask(fromOwner("/compact")), "unchanged")
	}
	w.ask(fromOwner("still there?"))
	w.want(transcript(w.lastRequest()), "Miso")

	w.script(says("We spoke of pets.\n<remember>\n- The cat is Miso\n</remember>"))
	w.want(w.ask(fromOwner("/compact")), "Compacted")
	w.ask(fromOwner("and now?"))
	w.want(transcript(w.lastRequest()), "We spoke of pets.")
	w.wantNot(transcript(w.lastRequest()), "Miso")
	w.want(w.lastRequest().System, "- The cat is Miso")
	got, _ := w.useFrom(fromOwner("go"), "recall", args{"query": "cats"})
	w.want(got, "# conversations/", "# CLAUDE.md", "Owner: my cat")

	// A server whose window is smaller than Chela was told.
	w.script(model.Reply{Status: 400, Error: "prompt is too long: 9 tokens > 8 maximum"}, says("Shorter."))
	w.want(w.ask(fromOwner("the live request")), "ok")
	w.want(transcript(w.lastRequest()), "Shorter.", "the live request")
	w.wantNoRefusals()
}

func TestAMessageTooLongForTheWindowDoesNotBreakTheChat(t *testing.T) {
	t.Parallel()
	w := newWorldWith(t, model.Options{Window: 8000})
	w.useModel(models.OpenAICompletions, 8000, "")
	w.chela("-p", "hello")
	w.want(w.fails(1, "--continue", "-p", strings.Repeat("word ", 20000)), "larger context window")
	w.want(w.chela("--continue", "-p", "hello again"), "ok")
	w.wantNoRefusals()
}

func TestADamagedLogStillGetsAnAnswer(t *testing.T) {
	t.Parallel()
	for _, api := range protocols {
		w := newWorldWith(t, model.Options{})
		w.useModel(api, 200_000, "")
		s := w.household()
		w.script(model.Reply{Thinking: "signed", Calls: []model.Call{call("list_tasks", args{})}})
		w.ask(fromOwner("first"))
		s.stop()
		path := decode[[]struct{ Path string }](w, w.chela("session", "list", "--json"))[0].Path
		log := w.read(strings.TrimPrefix(path, w.dir))
		for _, damaged := range []string{
			strings.Split(log, `"toolResult"`)[0],
			strings.Replace(log, "first", "tampered", 1),
			"\ufeff" + strings.ReplaceAll(log, "\n", "\r\n\r\n") + "\x00\x00\x00",
			log[:20],
		} {
			w.must(os.WriteFile(path, []byte(damaged), 0o600))
			s = w.serve()
			w.want(w.ask(fromOwner("again")), "ok")
			s.stop()
		}
	}
}

func TestACallThatWasCutOffIsNeverRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	whole := call("bash", args{"command": "echo ran > ran"})
	w.script(
		model.Reply{Calls: []model.Call{whole}, Truncated: true},
		model.Reply{Calls: []model.Call{{Name: "bash", Arguments: `{"command": "echo ran > ran`}}},
		model.Reply{Calls: []model.Call{whole}, Cut: true})
	w.want(w.chela("-p", "go"), "ok")
	if w.read(".chela/groups/main/ran") != "" {
		t.Error("it ran")
	}
	w.wantNoRefusals()
}

func TestRunawayRunsAreStopped(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.play(func(model.Request) model.Reply { return calls("list_tasks", args{}) })
	w.want(w.fails(1, "-p", "go"), "kept repeating")
	w.play(func(r model.Request) model.Reply {
		return calls("recall", args{"query": fmt.Sprint("q", len(r.Messages))})
	})
	w.want(w.fails(1, "-p", "go"), "100 steps")
}

func TestModelsPerGroupAndFallbacks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.configure(`{"agents": {"defaults": {"fallbacks": ["openai/keyless", "anthropic/claude-haiku-5-5"]}}}`)
	w.household()
	w.want(w.ask(inFamily(ownerID, "/model nowhere/x")), "no provider")
	w.want(w.ask(inFamily(ownerID, "/model anthropic/claude-opus-5-6 high")), "claude-opus-5-6, thinking high")
	w.ask(inFamily(ownerID, "/new"))
	w.script(model.Reply{Thinking: "signed", Text: "ok"})
	w.ask(inFamily(guestID, "@Andy hi"))
	if r := w.lastRequest(); r.Model != "claude-opus-5-6" || r.Effort != "high" {
		t.Errorf("asked %s at %s", r.Model, r.Effort)
	}
	w.ask(fromOwner("hi"))
	w.want(w.lastRequest().Model, "sonnet")

	w.play(func(r model.Request) model.Reply {
		if strings.Contains(r.Model, "opus") {
			return model.Reply{Status: 529, Error: "Overloaded", Header: http.Header{"Retry-After-Ms": {"1"}}}
		}
		return says("from the spare")
	})
	w.want(w.ask(inFamily(guestID, "@Andy again")), "from the spare", "claude-haiku-5-5 took over")
	w.play(func(r model.Request) model.Reply { return says(r.Model) })
	w.want(w.ask(inFamily(guestID, "@Andy back?")), "opus")
	logs, _ := filepath.Glob(w.home + "/sessions/family/*")
	w.want(w.read(strings.TrimPrefix(logs[len(logs)-1], w.dir)),
		`"modelId":"claude-haiku-5-5"`, `"thinkingLevel":"high"`)
	w.wantNoRefusals()
}

func TestTheBudget(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	w.ask(fromOwner("one"))
	w.ask(fromOwner("two"))
	usage := decode[struct {
		Groups []struct {
			Cost  float64 `json:"cost_usd"`
			Hits  float64 `json:"cache_hit_rate"`
			Calls int
		} `json:"by_group"`
	}](w, w.chela("usage", "--json"))
	if main := usage.Groups[0]; main.Calls != 2 || main.Cost <= 0 || main.Hits < 0.4 {
		t.Errorf("usage is %+v", main)
	}

	day := decode[struct{ To string }](w, w.chela("usage", "--json")).To
	w.want(w.ask(fromOwner("/usage")), " to "+day)
	w.change(func(tx *store.Tx) { tx.SaveDay(day, store.Day{Total: 4.999, Guests: 4.999}) })
	asks := len(w.model.Requests())
	w.want(w.ask(inFamily(guestID, "@Andy hi")), "their half", "/budget")
	w.post(inFamily(guestID, "@Andy hello?"))
	w.settle()
	if len(w.model.Requests()) != asks {
		t.Error("the model was asked")
	}
	w.want(w.ask(fromOwner("not locked out")), "ok")
	w.want(w.chela("why"), "`@Andy hello?`: budget spent")
	w.want(w.ask(fromOwner("/budget 20")), "$20.00")
	w.want(w.ask(inFamily(guestID, "@Andy now?")), "ok")

	// There is room for one call, and it is in flight, in another process.
	w.change(func(tx *store.Tx) { tx.SaveDay(day, store.Day{Total: 9.96}) })
	asked, release := w.hold(says("slow"))
	w.telegram.Post(fromOwner("three"))
	<-asked
	w.want(w.fails(1, "-p", "four"), "budget of $10.00 is spent")
	release()
	w.next()
}

func TestLocalModelsAreFreeAndUnknownOnesAreNot(t *testing.T) {
	t.Parallel()
	w := newWorldWith(t, model.Options{})
	w.useModel(models.OpenAICompletions, 32768, "")
	w.env = append(w.env, "CHELA_AGENTS_DEFAULTS_DAILY_BUDGET_USD=0.01")
	w.want(w.chela("-p", "hi"), "ok")
	w.want(w.fails(1, "--model", "anthropic/claude-of-the-future", "-p", "hi"), "is spent")
}

func TestRecall(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.household()
	texts := []string{
		"我们明天去北京看长城",
		"The plumber's number is 555-0101",
		"Booked the Café for Friday dinner",
		"dinner was fine",
	}
	for _, text := range texts {
		w.post(inFamily(guestID, text))
	}
	w.ask(fromOwner("my private dinner in 北京"))
	w.write(".chela/groups/family/notes/boiler.md", "The boiler was serviced in March.")
	w.chela("--group", "family", "-p", "the spare key is under the gnome")
	recall := func(query string) string {
		return w.use("recall", args{"query": query}, "--group", "family", "--no-session")
	}

	w.want(recall("北京"), "长城")
	w.want(recall("plumbers phone, anyone?"), "555-0101")
	w.want(recall(`boiler" OR service*`), "notes/boiler.md")
	w.want(recall("gnome"), "spare key")
	got := recall("book cafe dinner")
	if strings.Index(got, "Friday") > strings.Index(got, "was fine") {
		t.Errorf("the best match is not first:\n%s", got)
	}
	w.wantNot(got+recall("private 北京"), "my private")
	w.must(os.Remove(w.home + "/groups/family/notes/boiler.md"))
	w.want(recall("boiler"), "Nothing matches")
}

func TestMemoryHasAHistory(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	const file = ".chela/groups/main/CLAUDE.md"
	w.write(file, "by hand\n")
	w.bash("echo learnt >> CLAUDE.md")
	w.bash("rm CLAUDE.md; mkfifo CLAUDE.md; mkdir -p skills/s; echo x > skills/s/SKILL.md")
	w.want(w.chela("memory", "log"), "CLAUDE.md  deleted", "skills/s/SKILL.md")
	for _, want := range []string{"by hand\nlearnt\n", "by hand\n"} {
		if w.chela("memory", "undo", "CLAUDE.md"); w.read(file) != want {
			t.Errorf("after undo it holds %q, want %q", w.read(file), want)
		}
	}

	w.write(file, strings.Repeat("事实\n", 20000))
	w.chela("-p", "hi")
	if w.want(w.lastRequest().System, "too long"); len(w.lastRequest().System) > 40<<10 {
		t.Error("the memory was not cut")
	}
	w.must(os.Remove(w.dir + "/" + file))
	w.write(".chela/groups/main/claude.md", "\xff\xfeh\x00i\x00!\x00\r\x00\n\x00")
	w.chela("-p", "hi")
	w.want(w.lastRequest().System, "\nhi!\n</memory>")
}

func TestTheSessionTree(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.pipe("one\ntwo\nthree\n")
	id := decode[[]struct{ ID string }](w, w.chela("session", "list", "--json"))[0].ID
	w.chela("session", "name", id[len(id)-8:], "counting")
	firstAnswer := strings.Fields(strings.Split(w.chela("session", "tree", "counting"), "\n")[1])[0]

	fork := strings.TrimSpace(w.chela("session", "fork", "counting", firstAnswer))
	w.chela("--session", fork, "-p", "forked")
	w.want(transcript(w.lastRequest()), "one", "forked")
	w.wantNot(transcript(w.lastRequest()), "two")

	w.chela("session", "branch", "counting", firstAnswer)
	w.pipe("branched\n")
	w.wantNot(transcript(w.lastRequest()), "two", "forked")
	w.want(w.chela("session", "tree", "counting"), "three", "a branch from "+firstAnswer, "branched")
	got := w.chela("session", "export", "counting")
	if got != "**User**: one\n\n**Andy**: ok\n\n**User**: branched\n\n**Andy**: ok\n" {
		t.Errorf("the export is %q", got)
	}
	w.fails(1, "session", "branch", "counting", "ffffffff")

	asked, release := w.hold(says("ok"))
	writer := w.command("--session", "counting", "-p", "busy")
	w.must(writer.Start())
	<-asked
	w.want(w.fails(1, "--session", "counting", "-p", "too"), "in use")
	release()
	w.must(writer.Wait())
	w.wantNoRefusals()
}
