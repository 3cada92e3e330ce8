// Package assistant is the layer that people talk to, and joins its parts.
//
// A message goes from its channel to route, which stores it; to lane, which gives
// it a run; and, as an answer, to outbox. Each step ends in a commit, and each can
// be repeated after a crash without harm.
package assistant

import (
	"chela/internal/assistant/command"
	"chela/internal/assistant/configure"
	"chela/internal/assistant/explain"
	"chela/internal/assistant/group"
	"chela/internal/assistant/hub"
	"chela/internal/assistant/job"
	"chela/internal/assistant/lane"
	"chela/internal/assistant/media"
	"chela/internal/assistant/outbox"
	"chela/internal/assistant/queue"
	"chela/internal/assistant/route"
	"chela/internal/assistant/task"
	"chela/internal/assistant/toolkit"
	"chela/internal/channel"
	"chela/internal/runner"
	"chela/internal/state"
)

// An Assistant serves one home. Any process may have one, to queue work; only
// the one in which [Assistant.Serve] runs does that work.
//
// It only holds the parts: each of them is given the others that it uses.
type Assistant struct {
	State    *state.State
	Services *runner.Services

	Hub      *hub.Hub
	Outbox   *outbox.Outbox
	Inbox    *media.Inbox
	Router   *route.Router
	Commands *command.Commands
	Stopper  *command.Stopper
	Adviser  *group.Adviser
	Local    *Local
	Tasks    task.Manager     // acts for nobody until [task.Manager.For]
	Reporter explain.Reporter // likewise until [explain.Reporter.About]

	queue     *queue.Queue
	scheduler *task.Scheduler
	jobs      *job.Jobs
	chores    *chores
	toolkit   *toolkit.Toolkit
}

// New returns the assistant of an open home, which it closes in the end.
func New(s *state.State, kinds []channel.Kind, plugins ...runner.Plugin) *Assistant {
	services := runner.NewServices(s, plugins...)
	a := &Assistant{State: s, Services: services, chores: newChores(s)}
	a.Hub = hub.New(s, kinds, hub.Network{HTTP: services.HTTP, Dial: services.Upstream.Dial})
	a.Outbox = outbox.New(s, a.Hub)
	a.Inbox = media.NewInbox(s.Home, services.Models)
	a.Adviser = group.NewAdviser(s, a.Hub, a.Outbox)
	a.Reporter = explain.Reporter{Home: s.Home, Config: s.Config, Store: s.Store, Hub: a.Hub}
	a.queue = queue.New(s, a.chores.wake)
	a.jobs = &job.Jobs{Store: s.Store, Queue: a.queue, Log: s.Log}
	a.scheduler = task.NewScheduler(s, services, a.Hub, a.Outbox, a.queue)
	a.Tasks = task.Manager{
		Home: s.Home, Config: s.Config, Store: s.Store, Outbox: a.Outbox,
		Policy: services.Policy, Network: services.Workspaces.Network,
		Rights: services.Runner.Rights, Wake: a.scheduler.Wake, Execute: a.scheduler.Execute,
	}
	registrar := group.Registrar{
		Home: s.Home, Config: s.Config, Store: s.Store,
		Mounts: services.Policy.Mounts(), Rights: services.Runner.Rights, Hub: a.Hub,
	}
	a.toolkit = &toolkit.Toolkit{
		Home: s.Home, Config: s.Config, Store: s.Store, Runner: services.Runner, Workspaces: services.Workspaces,
		Hub: a.Hub, Outbox: a.Outbox, Jobs: a.jobs, Tasks: a.Tasks, Registrar: registrar, Reporter: a.Reporter,
		Models:  services.Models,
		Options: append(configure.Settings(s, services.Models), configure.Package(s, services.Workspaces.Network)),
	}
	approvals := &command.Approvals{
		Config: s.Config,
		Queue:  a.queue, Outbox: a.Outbox, Registrar: registrar, Adviser: a.Adviser, Waiters: services.Waiters,
	}
	a.Stopper = &command.Stopper{Store: s.Store, Queue: a.queue, Jobs: a.jobs, Scheduler: a.scheduler}
	a.Commands = &command.Commands{
		Config: s.Config, Store: s.Store, Policy: services.Policy, Models: services.Models, Runner: services.Runner,
		Reporter: a.Reporter, Jobs: a.jobs, Stopper: a.Stopper, Approvals: approvals,
	}
	a.Hub.Menu = a.Commands.Menu
	a.Router = &route.Router{
		Home: s.Home, Config: s.Config, Log: s.Log, Queue: a.queue, Outbox: a.Outbox, Commands: a.Commands,
		Tasks: a.Tasks,
	}
	a.Local = &Local{
		config: s.Config, store: s.Store, log: s.Log, runner: services.Runner,
		toolkit: a.toolkit, commands: a.Commands, approvals: approvals, jobs: a.jobs,
	}
	return a
}

// AddOption lets main's model ask for one more kind of change. Call it before the first run.
func (a *Assistant) AddOption(option configure.Option) {
	a.toolkit.Options = append(a.toolkit.Options, option)
}

func (a *Assistant) laneParts() lane.Parts {
	return lane.Parts{
		Home: a.State.Home, Config: a.State.Config, Store: a.State.Store, Log: a.State.Log,
		Models: a.Services.Models, Library: a.Services.Library, Runner: a.Services.Runner,
		Hub: a.Hub, Outbox: a.Outbox, Inbox: a.Inbox, Queue: a.queue,
		Scheduler: a.scheduler, Commands: a.Commands, Toolkit: a.toolkit, Waiters: a.Services.Waiters,
	}
}

// Close closes the channels, the sandboxes and the home.
func (a *Assistant) Close() error {
	a.jobs.Close()
	a.Hub.Close()
	a.Services.Close()
	return a.State.Close()
}
