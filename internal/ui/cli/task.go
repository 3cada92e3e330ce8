package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/assistant/explain"
	"chela/internal/assistant/task"
	"chela/internal/state/home"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
	"chela/internal/ui/kit"
)

func taskCommand() *cobra.Command {
	byID := func(use, short string, do func(task.Manager, *store.Tx, string) store.Task) *cobra.Command {
		return kit.Command(use+" ID", short, func(_ context.Context, call *kit.Call, args []string) error {
			return changeTask(call, func(tx *store.Tx) store.Task {
				return do(call.Assistant.Tasks.For(kit.Owner()), tx, args[0])
			})
		})
	}
	return kit.Family("task", "Schedule prompts, messages and commands",
		taskAddCommand(), taskListCommand(), taskRunsCommand(),
		kit.WithJSON(kit.Command("run ID", "Try a task now, and wait for it", tryTask)),
		byID("pause", "Keep a task from running", task.Manager.Pause),
		byID("resume", "Let a paused task run again", task.Manager.Resume),
		byID("cancel", "End a task for good", task.Manager.Cancel))
}

func changeTask(call *kit.Call, change func(*store.Tx) store.Task) error {
	var t store.Task
	var obstacles string
	err := call.State.Store.Write(func(tx *store.Tx) {
		t = change(tx)
		obstacles = call.Assistant.Tasks.For(kit.Owner()).Obstacles(tx, t)
	})
	if err != nil {
		return err
	}
	if obstacles != "" {
		call.Console.Warn(obstacles)
	}
	return call.Console.Report(t, "Task "+task.Describe(t, phrase.English))
}

func taskAddCommand() *cobra.Command {
	spec := task.Spec{Script: new(""), Silent: new(false)}
	var group, chat string
	schedules := map[string]*string{"cron": new(""), "interval": new(""), "once": new("")}
	cmd := kit.Command("add", "Schedule a task", func(_ context.Context, call *kit.Call, _ []string) (err error) {
		for kind, value := range schedules {
			if *value != "" {
				spec.ScheduleType = kind
				spec.ScheduleValue = *value
			}
		}
		caller := kit.Owner()
		if chat != "" {
			caller.Chat, _, err = call.Assistant.Hub.Parse(chat)
			if err != nil {
				return err
			}
		}
		return changeTask(call, func(tx *store.Tx) store.Task {
			caller.Group = tx.MustGroup(group).Name
			if chat != "" && tx.Chat(caller.Chat).Group != caller.Group {
				tx.Fail(fmt.Errorf("%s is not attached to %s; name its group with --group", chat, caller.Group))
			}
			return call.Assistant.Tasks.For(caller).Add(tx, "", spec)
		})
	})
	cmd.Example = "  chela task add --cron '0 9 * * 1-5' --prompt 'Sum up the news'\n" +
		"  chela task add --once 2027-03-01T17:00 --message 'Call the dentist'"
	flags := kit.WithJSON(kit.GroupFlag(cmd, &group, home.Main)).Flags()
	flags.StringVar(schedules["cron"], "cron", "", "run on a cron `SCHEDULE`, such as '0 9 * * 1-5'")
	flags.StringVar(schedules["interval"], "interval", "", "run at an `INTERVAL`, such as 90m")
	flags.StringVar(schedules["once"], "once", "", "run once at a `TIME`, such as 2027-03-01T17:00, or in 20m")
	flags.StringVar(&spec.Prompt, "prompt", "", "give the model this `TEXT`")
	flags.StringVar(&spec.Message, "message", "", "send this `TEXT` as it is")
	flags.StringVar(&spec.Command, "command", "", "run this `COMMAND` and send its output")
	flags.StringVar(spec.Script, "script", "", "run this `COMMAND` first; it decides whether the prompt runs")
	flags.BoolVar(spec.Silent, "silent", false, "do not send the result")
	flags.StringVar(&spec.ContextMode, "context", "",
		"the prompt's `SESSION`: isolated (the default), or group for the chat's own")
	flags.StringVar(&spec.Zone, "timezone", "", "read times in this IANA `ZONE`")
	flags.StringVar(&chat, "chat", "", "speak in the chat with this `ADDRESS`, not in the group's first")
	for _, oneOf := range [][]string{{"cron", "interval", "once"}, {"prompt", "message", "command"}} {
		cmd.MarkFlagsOneRequired(oneOf...)
		cmd.MarkFlagsMutuallyExclusive(oneOf...)
	}
	return cmd
}

func taskListCommand() *cobra.Command {
	var group string
	var all bool
	cmd := kit.Command("list", "Show the tasks", func(_ context.Context, call *kit.Call, _ []string) error {
		tasks, err := store.Get(call.State.Store, func(tx *store.Tx) []store.Task {
			return tx.Tasks(kit.Scope(tx, group), all)
		})
		if err != nil {
			return err
		}
		return call.Console.Report(tasks, task.List(tasks, phrase.English))
	})
	cmd.Flags().BoolVar(&all, "all", false, "also those that have ended")
	return kit.WithJSON(kit.GroupFlag(cmd, &group, ""))
}

func taskRunsCommand() *cobra.Command {
	return reportCommand("runs [ID]", "Show the latest runs of a task, or of all",
		func(r explain.Reporter, tx *store.Tx, args []string) fmt.Stringer {
			id := strings.ToLower(strings.Join(args, ""))
			if _, ok := tx.Task(id); !ok && id != "" {
				tx.Fail(fmt.Errorf("there is no task %q; chela task list --all shows them", id))
			}
			return r.Runs(tx, id)
		})
}

func tryTask(ctx context.Context, call *kit.Call, args []string) error {
	ctx, stop := kit.UntilInterrupted(ctx)
	defer stop()
	if err := call.Assistant.TryTask(ctx, kit.Owner(), args[0]); err != nil {
		return err
	}
	runs, err := store.Get(call.State.Store, func(tx *store.Tx) explain.Runs {
		return call.Assistant.Reporter.About("", 1).Runs(tx, strings.ToLower(args[0]))
	})
	if err != nil || len(runs) == 0 {
		return err
	}
	run := runs[0]
	if run.State == store.RunFailed {
		return errors.New("the task failed: " + run.Result)
	}
	outcome := string(run.State)
	if run.Delivery != "" {
		outcome += "; " + run.Delivery
	}
	return call.Console.Report(run, strings.TrimSpace(run.Result+"\n("+outcome+")"))
}
