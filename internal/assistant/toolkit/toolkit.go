// Package toolkit gives a run the tools that only an assistant has: sending,
// scheduling, jobs, mail and the administration of groups.
package toolkit

import (
	"context"
	"errors"
	"slices"

	"chela/internal/agent"
	"chela/internal/assistant/configure"
	"chela/internal/assistant/explain"
	"chela/internal/assistant/group"
	"chela/internal/assistant/hub"
	"chela/internal/assistant/job"
	"chela/internal/assistant/outbox"
	"chela/internal/assistant/task"
	"chela/internal/channel"
	"chela/internal/runner"
	"chela/internal/runner/clients"
	"chela/internal/runner/forget"
	"chela/internal/runner/workspace"
	"chela/internal/sandbox"
	"chela/internal/state/chats"
	"chela/internal/state/config"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

const inspectRows = 40

// A Toolkit equips requests.
type Toolkit struct {
	Home       home.Home
	Config     config.Source
	Store      *store.Store
	Runner     *runner.Runner
	Workspaces *workspace.Workspaces
	Models     *clients.Models
	Hub        *hub.Hub
	Outbox     *outbox.Outbox
	Jobs       *job.Jobs
	Tasks      task.Manager
	Registrar  group.Registrar
	Reporter   explain.Reporter
	Options    configure.Options
}

// An Audience is who a run is for: a lane's chat, or someone on this machine.
type Audience struct {
	Subject string // under which the run speaks
	Lane    int64
	Message int64 // the first that the run answers
	Local   Local // in place of a lane
	// Waiting says that a command has to wait for a sandbox. It may be called from any goroutine.
	Waiting func()
}

// Local is an entry point on this machine, as the tools reach it.
type Local struct {
	// Say shows what the model sends before its answer.
	Say func(text string, files []chats.File) error
	// Wake takes the news of a job's end, at any time, and must not block.
	Wake func(*runner.Input)
}

// Equip returns q with the assistant's tools. Its other fields must be final.
func (k *Toolkit) Equip(q runner.Request, to Audience) runner.Request {
	c := q.Caller
	q.Alert = k.Outbox.AlertOnce
	q.Background = func(command string, work runner.JobWork) (string, error) {
		if c.Task != "" {
			return "", errors.New("a task's run cannot start a background job")
		}
		patient := func(ctx context.Context, onOutput func(string)) string {
			return work(sandbox.WhenWaiting(ctx, to.Waiting), onOutput)
		}
		return k.Jobs.Start(job.Spec{
			Group: c.Group, Command: command, Work: patient, Lane: to.Lane, Wake: to.Local.Wake,
		})
	}
	asker := q.Asker(k.Store, k.Config.Language())
	var mailbox channel.Mailbox
	if c.IsMain() {
		mailbox = k.Hub.Mailbox()
	}
	sender := sender{
		home: k.Home, config: k.Config, store: k.Store, workspaces: k.Workspaces, outbox: k.Outbox, caller: c,
		audience: to, asker: asker, confirm: confirmer(q, to), speak: k.speakerFor(c.Group),
	}

	tools := []runner.Tool{{Tool: sender.tool(), Speaks: true}}
	for _, t := range k.Tasks.ForRun(c, asker, confirmer(q, to)).Tools() {
		tools = append(tools, runner.Tool{Tool: t})
	}
	tools = append(tools,
		runner.Tool{Tool: k.Reporter.About(c.Scope(), inspectRows).Tool()},
		runner.Tool{Tool: k.Jobs.Tool(c.Group), NeedsCommands: true},
		runner.Tool{Tool: forget.Tool(k.Home, asker), Absent: !c.IsMain()},
		runner.Tool{Tool: delegateTool(k.Runner, q)},
		runner.Tool{Tool: k.Registrar.Tool(c, asker), Absent: !c.IsMain()},
		runner.Tool{Tool: k.Options.Tool(c, asker, confirmer(q, to)), Absent: !c.IsMain()},
		runner.Tool{Tool: mailer{mailbox, k.Config.Current().Zone, asker}.tool(), Absent: mailbox == nil},
	)
	q.Tools = slices.Concat(q.Tools, tools)
	return q
}

// confirmer returns the way in which the host confirms a change to the audience.
func confirmer(q runner.Request, to Audience) func(*store.Tx, string) {
	return func(tx *store.Tx, text string) {
		if to.Message != 0 {
			tx.AddNotice(to.Message, text) // so that it outlives a restart
		} else if q.Emit != nil {
			tx.After(func() { q.Emit(agent.Event{Type: agent.Notice, Text: text}) })
		}
	}
}
