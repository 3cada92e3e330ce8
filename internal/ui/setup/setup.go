// Package setup has the commands that get Chela going: setup itself, and channel,
// sandbox and service, which each repeat one of its steps.
package setup

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"chela/internal/runner"
	"chela/internal/state"
	"chela/internal/state/config"
	"chela/internal/state/store"
	"chela/internal/ui/console"
	"chela/internal/ui/kit"
)

const macRuntimeAdvice = `On a Mac the sandbox needs a container runtime. If you have none, install Podman:

    brew install podman && podman machine init && podman machine start

Docker Desktop and Apple's container tool serve too. Then run: chela sandbox build`

const notServing = "Chela hears nothing until you run chela serve, or chela service install."

// A setup is one pass through the steps. It keeps no record of its own: each
// step saves its outcome, and sees from the home whether it is done.
type setup struct {
	call     *kit.Call
	console  *console.Console
	state    *state.State
	services *runner.Services

	model, baseURL, zone, language, transcription, channel string
	asService, unattended                                  bool
}

// Command returns chela setup.
func Command() *cobra.Command {
	s := &setup{}
	cmd := kit.Command("setup", "Set up a model, the time zone, the sandbox, a channel and the service", s.run)
	flags := cmd.Flags()
	flags.StringVar(&s.model, "model", "", "use this `PROVIDER/ID`, or a provider's default model")
	flags.StringVar(&s.baseURL, "base-url", "", "the `URL` of that provider's server")
	flags.StringVar(&s.zone, "timezone", "", "your time zone's IANA `NAME`")
	flags.StringVar(&s.language, "language", "", "the `CODE` of the language of Chela's own messages: en or zh")
	flags.StringVar(&s.transcription, "transcription", "",
		"send voice notes to this `PROVIDER` or PROVIDER/ID, or none")
	flags.StringVar(&s.channel, "channel", "", "set up the channel of this `NAME`, or none")
	flags.BoolVar(&s.asService, "service", false, "install the service")
	flags.BoolVar(&s.unattended, "unattended", false,
		"ask nothing; secrets come from the environment or from chela auth set")
	return cmd
}

// ChooseModel asks for a model until one answers, and saves that one.
func ChooseModel(ctx context.Context, call *kit.Call) error {
	var s setup
	s.join(call)
	return s.chooseModel(ctx)
}

func (s *setup) join(call *kit.Call) {
	s.call = call
	s.console = call.Console
	s.state = call.State
	s.services = call.Services
}

func (s *setup) run(ctx context.Context, call *kit.Call, _ []string) (err error) {
	s.join(call)
	if s.baseURL != "" && s.model == "" {
		return kit.Misuse("--base-url needs --model, such as ollama/qwen3")
	}
	if s.unattended {
		s.console.Stdin, err = os.Open(os.DevNull)
		if err != nil {
			return err
		}
		defer s.console.Stdin.Close()
		s.console.Input = bufio.NewReader(s.console.Stdin)
	}
	steps := []struct {
		title string
		run   func(context.Context) error
	}{
		{"Model", s.modelStep},
		{"Time zone", s.zoneStep},
		{"Language", s.languageStep},
		{"Sandbox", s.sandboxStep},
		{"Voice notes", s.voiceStep},
		{"Channel", s.channelStep},
		{"Service", s.serviceStep},
	}
	for i, step := range steps {
		s.console.Tell("\n%d/%d  %s", i+1, len(steps), step.title)
		if err := step.run(ctx); err != nil {
			s.console.Tell("\nWhat is done so far is saved, and chela setup goes on from here.")
			if errors.Is(err, console.ErrNoAnswer) && s.console.Attended() {
				return kit.ErrSilent // it was Ctrl-C
			}
			return err
		}
	}
	return s.console.Say("\nDone. Chat here with chela, and check everything with chela doctor.")
}

// settle gives accept the flag's value if there is one. Otherwise it asks until
// an answer is accepted or, if there is nobody to ask, takes the usual one.
func (s *setup) settle(flag, question, usual string, accept func(string) error) error {
	if flag != "" || !s.console.Attended() {
		return accept(cmp.Or(flag, usual))
	}
	if usual != "" {
		question += " [" + usual + "]"
	}
	for {
		answer, err := s.console.Ask(question, false)
		if err != nil {
			return err
		}
		if err = accept(cmp.Or(answer, usual)); err == nil || errors.Is(err, console.ErrNoAnswer) {
			return err
		}
		s.console.Warn(err.Error())
	}
}

func (s *setup) zoneStep(context.Context) error {
	if settings := s.state.Config.Current(); s.zone != "" || settings.Assistant.Timezone == "" {
		usual := settings.Zone.String()
		if usual == "Local" { // the machine's zone has no name
			usual = ""
		}
		err := s.settle(s.zone, "Your time zone, such as Europe/Paris", usual, func(name string) error {
			return config.Set(s.state.Home, "assistant.timezone", name)
		})
		if err != nil {
			return err
		}
	}
	zone := s.state.Config.Current().Zone
	return s.console.Say("It is %s in %s. Reminders follow that clock.", time.Now().In(zone).Format("15:04 on Monday"),
		zone)
}

// sandboxStep goes on without a sandbox or a browser, since chat needs neither.
func (s *setup) sandboxStep(ctx context.Context) error {
	err := checkSandbox(ctx, s.call, nil)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if !errors.Is(err, kit.ErrSilent) { // such as an install that it offered and that failed
		s.console.Warn(err.Error())
	} else if runtime.GOOS == "darwin" {
		s.console.Tell("\n%s", macRuntimeAdvice)
	}
	return s.console.Say("You can fix that later; chela sandbox checks again.")
}

func (s *setup) channelStep(ctx context.Context) error {
	var ready []string
	for _, kind := range s.call.Parts.Channels() {
		if len(s.call.Assistant.Hub.Options(kind).Secrets) > 0 {
			ready = append(ready, kind.Name)
		}
	}
	owners, err := store.Get(s.state.Store, (*store.Tx).Owners)
	if err != nil {
		return err
	}
	if s.channel == "" && len(ready) > 0 && len(owners) > 0 {
		return s.console.Say("Set up already: %s.", strings.Join(ready, ", "))
	}
	s.console.Tell("You can reach Chela by %s.", strings.Join(s.call.Parts.ChannelNames(), ", "))
	return s.settle(s.channel, "Channel", cmp.Or(cmp.Or(ready...), "none"), func(name string) error {
		if strings.EqualFold(name, "none") {
			return s.console.Say("To add one later, run chela channel add NAME.")
		}
		return addChannel(ctx, s.call, name, false)
	})
}

func (s *setup) serviceStep(ctx context.Context) error {
	if !s.asService && s.state.Home.Serving() {
		return s.console.Say("Chela is running already.")
	}
	if s.asService {
		return installService(ctx, s.call)
	}
	usual := "n"
	if s.console.Attended() {
		usual = "y"
	}
	return s.settle("", "Keep Chela running as a service? (y/n)", usual, func(answer string) error {
		switch {
		case console.IsYes(answer):
			return installService(ctx, s.call)
		case strings.EqualFold(answer, "n") || strings.EqualFold(answer, "no"):
			return s.console.Say(notServing)
		}
		return errors.New("answer y or n")
	})
}
