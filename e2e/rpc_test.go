package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"chela/internal/fake/model"
)

// launcher lets RpcClient, which starts node, start the binary.
const launcher = `
	const child = require("child_process").spawn(process.env.CHELA, process.argv.slice(2), {stdio: "inherit"});
	process.on("SIGTERM", () => child.kill("SIGTERM"));
	child.on("exit", status => process.exit(status ?? 1));`

const piDrives = `
	import assert from "node:assert/strict";
	const [CHELA, cliPath, PATH] = process.argv.slice(1);
	const c = new pi.RpcClient({cliPath, env: {CHELA, PATH}, provider: "anthropic", model: "claude-sonnet-5-5", args: ["--name", "first"]});
	await c.start();
	try {
		const next = type => new Promise(resolve => { const off = c.onEvent(e => e.type == type && (off(), resolve(e))); });
		const order = events => events.filter(e => e.type != "message_update").map(e => e.type + (e.type.startsWith("message") ? ":" + e.message.role : "")).join(" ");
		const said = async () => (await c.getMessages()).map(m => m.role == "user" ? m.content[0].text : m.role).join(" ");

		let events = await c.promptAndWait("use a tool");
		assert.equal(order(events), "agent_start turn_start message_start:user message_end:user message_start:assistant message_end:assistant " +
			"tool_execution_start tool_execution_update tool_execution_end message_start:toolResult message_end:toolResult turn_end " +
			"turn_start message_start:assistant message_end:assistant turn_end agent_end agent_settled");
		assert.deepEqual([...new Set(events.map(e => e.assistantMessageEvent?.type).filter(Boolean))],
			["thinking_start", "thinking_delta", "thinking_end", "toolcall_start", "toolcall_delta", "toolcall_end", "text_start", "text_delta", "text_end"]);
		assert.match(events.find(e => e.type == "tool_execution_end").result.content[0].text, /claude-sonnet-5-5/);
		assert.equal(await c.getLastAssistantText(), "claude-sonnet-5-5 answers");

		// The tool waits for a file, so steering arrives while it runs.
		let started = next("tool_execution_start"), settled = c.collectEvents();
		await c.prompt("wait for go");
		await started;
		await c.followUp("afterwards");
		await c.steer("instead");
		assert.equal((await c.getState()).pendingMessageCount, 2);
		await c.bash("touch go");
		assert.equal((await settled).filter(e => e.type == "agent_end").length, 1);
		assert.match(await said(), /wait for go assistant toolResult instead assistant afterwards assistant bashExecution$/);

		started = next("message_end"), settled = c.collectEvents();
		await c.prompt("hang");
		await started;
		assert.equal((await c.getState()).isStreaming, true);
		await c.abort();
		assert.equal((await settled).at(-2).messages.at(-1).stopReason, "aborted");

		assert.equal((await c.setModel("anthropic", "claude-opus-5-6")).contextWindow, 1000000);
		await assert.rejects(c.setModel("nowhere", "x"), /Model not found: nowhere\/x/);
		await c.setThinkingLevel("high");
		await c.promptAndWait("who");
		assert.equal(await c.getLastAssistantText(), "claude-opus-5-6 answers");

		assert.deepEqual(await c.bash("echo typed-by-hand $PI_MODEL$PI_SESSION_ID$ANTHROPIC_API_KEY; exit 3"),
			{output: "typed-by-hand\n", exitCode: 3, cancelled: false, truncated: false});
		// The command goes on only once its first output has arrived, and the updates leave nothing out.
		let streamed = "";
		const off = c.onEvent(e => streamed += e.delta ?? ""), update = next("bash_execution_update");
		const long = c.bash("echo first; until [ -e seen ]; do sleep 0.01; done; yes 你好 | head -n 200000");
		assert.match((await update).id, /^req_/);
		await c.bash("touch seen");
		assert.equal((await long).truncated, true);
		off();
		assert.ok(streamed == "first\n" + "你好\n".repeat(200000));
		await assert.rejects(c.bash("sudo true"));
		const endless = c.bash("sleep 50");
		await c.abortBash();
		assert.equal((await endless).cancelled, true);

		const first = await c.getState();
		assert.equal(first.sessionName, "first");
		assert.equal((await c.getSessionStats()).toolCalls, 2);
		assert.deepEqual((await c.getEntries()).entries, pi.SessionManager.open(first.sessionFile).getEntries());
		assert.deepEqual((await c.getTree()).tree, JSON.parse(JSON.stringify(pi.SessionManager.open(first.sessionFile).getTree())));
		assert.deepEqual(await c.fork((await c.getForkMessages())[1].entryId), {text: "wait for go", cancelled: false});
		assert.equal(await said(), "use a tool assistant toolResult assistant");
		assert.equal(pi.SessionManager.open((await c.getState()).sessionFile).getHeader().parentSession, first.sessionFile);

		assert.equal((await c.compact("mind the ducks")).summary, "ducks minded");
		await assert.rejects(c.compact(), /Already compacted/);
		assert.equal(await said(), "compactionSummary");
		await c.clone();
		assert.equal(await said(), "compactionSummary");
		await c.newSession();
		await assert.rejects(c.compact(), /Nothing to compact/);

		await c.switchSession(first.sessionFile);
		const back = await c.getState();
		assert.deepEqual([back.sessionId, back.messageCount, back.model.id, back.thinkingLevel], [first.sessionId, first.messageCount, "claude-sonnet-5-5", "high"]);
		await c.promptAndWait("again");
		console.log(first.sessionFile);
	} finally {
		await c.stop();
	}`

func TestPisClientDrivesChela(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.play(func(r model.Request) model.Reply {
		last := r.Messages[len(r.Messages)-1].Content.Text()
		switch {
		case strings.Contains(r.System, "mind the ducks"):
			return says("ducks minded")
		case strings.HasSuffix(last, "use a tool"):
			return model.Reply{
				Thinking: "a thought", Calls: []model.Call{call("bash", args{"command": "echo $PI_MODEL"})},
			}
		case strings.HasSuffix(last, "wait for go"):
			return calls("bash", args{"command": "until [ -e go ]; do sleep 0.05; done"})
		case strings.HasSuffix(last, "hang"):
			<-r.Context.Done()
		}
		return says(r.Model + " answers")
	})
	w.pi(piDrives, binary, w.write("launch.cjs", launcher), piDir+"/node/bin:/usr/bin:/bin")
	w.want(transcript(w.lastRequest()), "typed-by-hand", "status 3", "again")
	w.wantNoRefusals()
}

// A client talks to chela --mode rpc.
type client struct {
	w   *world
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func (w *world) rpc(flags ...string) *client {
	w.t.Helper()
	cmd := w.command(append(flags, "--mode", "rpc")...)
	in, err := cmd.StdinPipe()
	w.must(err)
	out, err := cmd.StdoutPipe()
	w.must(err)
	w.must(cmd.Start())
	w.t.Cleanup(func() {
		in.Close()
		_ = cmd.Wait()
	})
	return &client{w, cmd, in, bufio.NewReader(out)}
}

// until sends a line, and returns the lines up to the next one of a type.
func (c *client) until(kind, line string) (lines string) {
	c.w.t.Helper()
	_, err := io.WriteString(c.in, line+"\n")
	c.w.must(err)
	for {
		line, err := c.out.ReadString('\n')
		c.w.must(err)
		c.w.wantNot(line, apiKey)
		if lines += line; decode[struct{ Type string }](c.w, line).Type == kind {
			return lines
		}
	}
}

func (c *client) ask(line string) string { return c.until("response", line) }

func (c *client) prompt(text string) string {
	return c.until("agent_settled", fmt.Sprintf(`{"type": "prompt", "message": %q}`, text))
}

func TestRPCGoesOnAfterBadInput(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(_ *testing.T, w *world) {
		w.configure(`{"tools": {"exec": {"enabled": false}}}`)
		c := w.rpc("--no-session")
		for line, want := range map[string]string{
			`{"type": `:                 `"command":"parse"`,
			`[1]`:                       "a JSON object",
			strings.Repeat("x", 33<<20): "longer than 32 MiB",
			strings.Repeat("[", 1<<20):  "Failed to parse",
			`{"type": "fly"}`:           "Unknown command: fly",
			`{"id": 9007199254740993, "type": "fly"}`:                           `"id":9007199254740993`,
			`{"id": "a", "type": "prompt", "message": 7}`:                       `"id":"a"`,
			`{"type": "prompt", "message": " "}`:                                "needs some text",
			`{"type": "prompt", "images": [{"type": "image", "data": "AAAA"}]}`: "image 1",
			`{"type": "prompt", "message": "/skill:none"}`:                      "none",
			`{"type": "set_auto_compaction", "enabled": false}`:                 "cannot switch off",
			`{"type": "set_thinking_level", "level": "huge"}`:                   "one of",
			`{"type": "switch_session", "sessionPath": ".chela/config.json"}`:   "not a session",
			`{"type": "fork", "entryId": "1"}`:                                  "Invalid entry",
			`{"type": "get_entries", "since": "1"}`:                             "Entry not found: 1",
			`{"type": "bash", "command": "true"}`:                               "tools.exec.enabled",
		} {
			w.want(c.ask(line), `"success":false`, want)
		}
		w.want(c.ask("{\"type\": \"hello\"}\r"), `"version"`, `"get_state"`)
		w.script(model.Reply{Status: 400, Error: "bad key " + apiKey})
		w.want(c.prompt("one"), `"stopReason":"error"`, "bad key")
		w.script(model.Reply{Text: "void", Cut: true}, says("<b>second try"))
		w.want(c.prompt("two\u2028lines"), `"auto_retry_start"`, `"success":true,"type":"auto_retry_end"`)
		w.want(c.ask(`{"type": "clone"}`), `"success":true`)
		w.want(c.ask(`{"type": "get_messages"}`), "second try")
		w.want(c.ask(`{"type": "get_available_models"}`)+c.ask(`{"type": "cycle_thinking_level"}`), "claude-sonnet-5-6",
			`"high"`)
		c.ask(`{"type": "export_html", "outputPath": "out.html"}`)
		w.want(w.read("out.html"), "&lt;b&gt;second try")
		w.want(w.chela("session", "list"), "no sessions")
		c.in.Close()
		w.must(c.cmd.Wait())
	})
}

func TestRPCApprovalsAndSignals(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.configure(`{"tools": {"exec": {"custom_deny_patterns": ["echo"]}}}`)
	c := w.rpc()
	refused := calls("bash", args{"command": "echo allowed"})
	w.script(refused, says("asked"), refused, says("done"))
	for line := range strings.Lines(c.prompt("go")) {
		if e := decode[struct{ ID, Method string }](w, line); e.Method == "confirm" {
			c.until("agent_settled",
				fmt.Sprintf(`{"type": "extension_ui_response", "id": %q, "confirmed": true}`, e.ID))
		}
	}
	if got := w.lastResult(); got != "allowed\n" {
		t.Fatalf("the approved command gave %q", got)
	}

	asked, _ := w.hold(says("never"))
	c.ask(`{"type": "prompt", "message": "slow"}`)
	<-asked
	w.want(c.ask(`{"type": "prompt", "message": "more"}`), "already processing")
	w.must(c.cmd.Process.Signal(syscall.SIGTERM))
	if _ = c.cmd.Wait(); c.cmd.ProcessState.ExitCode() != 143 {
		t.Errorf("it ended with %v", c.cmd.ProcessState)
	}
}

func TestRPCReportsAnEmptyReplyAsAnError(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.rpc()
	w.script(says(" "), says(" "), says(" "))
	w.want(c.prompt("one"), `"stopReason":"error"`, "the model gave an empty reply")
}

func TestRPCCanSwitchOffRetries(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.rpc()
	outage := model.Reply{Status: 529, Error: "Overloaded", Header: http.Header{"Retry-After-Ms": {"1"}}}
	w.script(outage, outage, says("at last"))
	w.want(c.ask(`{"type": "set_auto_retry", "enabled": false}`), `"success":true`)
	w.want(c.prompt("one"), `"stopReason":"error"`, "Overloaded")
	if n := len(w.model.Requests()); n != 1 {
		t.Errorf("%d requests", n)
	}
	c.ask(`{"type": "set_auto_retry", "enabled": true}`)
	w.want(c.prompt("two"), "auto_retry_start", "at last")
}

func TestRPCAnswersAJobThatEndsDuringACompaction(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	c := w.rpc()
	w.script(calls("bash", args{"command": "until [ -e go ]; do sleep 0.05; done; echo built", "background": true}))
	c.prompt("build it")
	asked, release := w.hold(says("A job runs."))
	c.until("compaction_start", `{"type": "compact"}`)
	<-asked
	c.until("queue_update", `{"type": "bash", "command": "touch go", "excludeFromContext": true}`)
	release()
	c.until("agent_settled", `{"type": "hello"}`)
	w.want(w.lastRequest().LastUserText(), "built")
}

func TestRPCTellsOfAutomaticCompaction(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.configure(`{"providers": {"anthropic": {"models": [{"id": "claude-sonnet-5-6", "context_window": 16000}]}}}`)
	c := w.rpc()
	var events strings.Builder
	for range 6 {
		events.WriteString(c.prompt(strings.Repeat("word ", 2000)))
	}
	w.want(events.String(), `{"reason":"threshold","type":"compaction_start"}`, `"result":{"summary":"ok`)
	w.want(c.ask(`{"type": "get_messages"}`), `"role":"compactionSummary"`)
}

func TestJSONMode(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var kinds []string
	for line := range strings.Lines(w.chela("--mode", "json", "-p", "hello", "--exclude-tools", "bash,write")) {
		kinds = append(kinds, decode[struct{ Type string }](w, line).Type)
	}
	const want = "session agent_start turn_start message_start message_end message_start message_update message_end " +
		"turn_end agent_end agent_settled"
	if got := strings.Join(slices.Compact(kinds), " "); got != want {
		t.Errorf("the events are %s", got)
	}
	w.want(toolNames(w.lastRequest().Tools), " read ")
	w.wantNot(toolNames(w.lastRequest().Tools), " bash ", " write ")
	w.chela("--tools", "read", "--exclude-tools", "read", "-p", "hello")
	w.wantNot(toolNames(w.lastRequest().Tools), "read")
	w.want(w.fails(2, "--exclude-tools", "fly", "-p", "hello"), `no tool "fly"`)
	w.want(w.fails(2, "--mode", "json"), "needs -p")
	w.want(w.fails(2, "--session-id", "../x", "-p", "hello"), "only letters")

	w.script(model.Reply{Status: 400, Error: "no"})
	if out := w.try("--mode", "json", "-p", "hello"); out.status != 1 ||
		!json.Valid([]byte("["+strings.ReplaceAll(out.stdout, "\n", ",")+"0]")) {
		t.Errorf("a failed run gave %+v", out)
	}
}

func TestASessionKeepsItsModelBelowTheFlags(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	run := func(flags ...string) string {
		w.chela(append(flags, "--session-dir", "kept", "-p", "hello")...)
		return fmt.Sprint(w.lastRequest().Model, " ", w.lastRequest().Effort, " ", len(w.lastRequest().Messages))
	}
	w.want(run("--session-id", "job-1", "--provider", "anthropic", "--model", "claude-opus-5-6", "--thinking", "low"),
		"claude-opus-5-6 low 1")
	w.want(run("--session-id", "job-1"), "claude-opus-5-6 low 3")
	w.want(run("--fork", "job-1", "--provider", "anthropic"), "claude-sonnet-5-6 low 5")
	w.want(run("--session", "job-1", "--thinking", "high"), "claude-opus-5-6 high 5")
	w.want(run(), "claude-sonnet-5-6")
}

func TestTemplatesAndSkillsAtLocalEntryPoints(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(".chela/prompts/greet.md", "Say hello to $1.")
	w.write(".chela/skills/tea/SKILL.md", "---\ndescription: Brews tea\n---\nWarm the pot.")
	w.want(w.pipe("/help\n/greet Ada\n"), "/greet", "/skill:tea")
	w.want(w.lastRequest().LastUserText(), "Say hello to Ada.")
	c := w.rpc()
	w.want(c.ask(`{"type": "get_commands"}`), `"name":"greet","source":"prompt"`, `"name":"skill:tea","source":"skill"`)
	c.prompt("/skill:tea green")
	w.want(w.lastRequest().LastUserText(), "Warm the pot.", "green")
	w.want(w.fails(1, "--theme", "dusk", "-p", "hello"), `no theme "dusk"`)
	w.write(".chela/themes/dusk.json", `{"tool": "36"}`)
	w.chela("--theme", "dusk", "-p", "hello")
}
