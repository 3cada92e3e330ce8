// Package screen is the interactive terminal, built on Bubble Tea.
//
// What is finished is printed once, and then belongs to the terminal's own scrollback. Only the last
// few rows are redrawn: the work in progress, the editor and the footer. The [model] holds all that
// state, and is used only by Bubble Tea's loop. Other goroutines reach it through the [inbox].
// Every text that is shown goes through a [painter], which lets no escape sequence through.
package screen

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"chela/internal/state/home"
	"chela/internal/tool/resource"
	"chela/internal/ui/kit"
)

// Part returns the screen as a part of the chela command.
func Part() kit.Part { return kit.Part{Screen: show} }

func show(ctx context.Context, call *kit.Call, chat kit.Chat, styles resource.Styles) error {
	ctx, cancel := context.WithCancel(ctx)
	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	defer cancel()

	in := newInbox()
	chat.ShowOn(in)
	call.LogTo(in)
	defer call.LogTo(call.Console.Stderr)
	m := newModel(call, chat, in, styles)
	program := tea.NewProgram(m,
		tea.WithInput(call.Console.Stdin), tea.WithOutput(call.Console.Stdout), tea.WithoutSignalHandler(),
		tea.WithColorProfile(colorprofile.TrueColor), // a theme's colours are sent as they are written
		tea.WithFilter(m.before),
	)
	m.start = func(work func(context.Context)) context.CancelFunc {
		ctx, stop := context.WithCancel(ctx)
		goroutines.Go(func() {
			defer stop()
			defer restoreOnPanic(program)
			work(ctx)
		})
		return stop
	}

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	goroutines.Go(func() { in.deliver(ctx, program, chat.News(), signals) })
	if _, err := program.Run(); err != nil {
		return err
	}
	return m.exit
}

func restoreOnPanic(program *tea.Program) {
	if cause := recover(); cause != nil {
		program.Kill()
		panic(cause)
	}
}

func newModel(call *kit.Call, chat kit.Chat, in *inbox, styles resource.Styles) *model {
	request := chat.Request()
	m := &model{
		chat: chat, inbox: in, surveyor: surveyor{call: call, chat: chat},
		out: call.Console.Stdout, getenv: call.Getenv,
		paint: painter{styles: styles}, editor: newEditor(),
		folder: call.State.Home.Group(request.Caller.Group),
	}
	if request.Caller.Project != "" {
		m.folder = home.Hostile(request.Caller.Project)
	}
	if request.Session.Path() != "" { // otherwise nothing is to be stored
		m.history.path = call.State.Home.Path(home.HistoryFile)
	}
	if err := m.history.load(); err != nil {
		in.Aside("The history cannot be read: " + err.Error())
	}
	return m
}
