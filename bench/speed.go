package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"chela/internal/fake/model"
)

// overhead is the most time that Chela may add to the model's, as a share of what the peer adds.
const overhead = 0.6

func (b *bench) oneShot(ctx context.Context) error {
	rigs, err := b.contenders(ctx)
	if err != nil {
		return err
	}
	s, err := interleave(rigs, b.scaled(30), func(r *rig) ([]float64, error) {
		took, err := r.sayHi(ctx)
		return millis(took), err
	})
	if err == nil {
		b.report(`One-shot "hi"`, inMillis, target{ratio: overhead}, s.medians()...)
	}
	return err
}

func (b *bench) start(ctx context.Context) error {
	rigs, err := b.contenders(ctx)
	if err != nil {
		return err
	}
	return b.timeStarts(ctx, rigs, "Start to first poll", overhead)
}

func (b *bench) timeStarts(ctx context.Context, rigs []*rig, name string, ratio float64) error {
	replies := map[*rig][]float64{} // each has to open the session's log
	s, err := interleave(rigs, b.scaled(20), func(r *rig) ([]float64, error) {
		defer r.stop()
		started, err := r.launch(ctx)
		if err != nil {
			return nil, err
		}
		replied, err := r.askOwner(ctx)
		replies[r] = append(replies[r], millis(replied)...)
		return millis(started), err
	})
	if err == nil {
		b.report(name, inMillis, target{ratio: ratio}, s.medians()...)
		b.report(name+", then the first reply", inMillis, target{}, mediansOf(rigs, replies)...)
	}
	return err
}

func (b *bench) reply(ctx context.Context) error {
	rigs, err := b.contenders(ctx)
	if err != nil {
		return err
	}
	return b.timeReplies(ctx, rigs, "Message to reply", overhead, 200)
}

func (b *bench) timeReplies(ctx context.Context, rigs []*rig, name string, ratio float64, messages int) error {
	if err := serveAll(ctx, rigs); err != nil {
		return err
	}
	asked := map[*rig]time.Time{}
	s, err := interleave(rigs, b.scaled(messages), func(r *rig) ([]float64, error) {
		rest(ctx, max(pace/3, pace-time.Since(asked[r])))
		asked[r] = time.Now()
		took, err := r.askOwner(ctx)
		return millis(took), err
	})
	if err == nil {
		b.report(name, inMillis, target{ratio: ratio}, s.medians()...)
		b.report(name+", p99", inMillis, target{}, s.quantiles(0.99)...)
	}
	return err
}

func (b *bench) shell(ctx context.Context) error {
	const callsPerRun = 20 // well within both programs' limits on steps
	rigs, err := b.contenders(ctx)
	if err != nil {
		return err
	}
	s, err := interleave(rigs, b.scaled(10), func(r *rig) ([]float64, error) {
		var steps []step
		for range callsPerRun {
			steps = append(steps, r.echo(""))
		}
		// A new session each time, or the row would measure how each program shortens its history.
		return r.work(ctx, r.sayHi, steps...)
	})
	if err == nil {
		b.report("Per shell call, Chela's in the sandbox", inMillis, target{ratio: overhead}, s.medians()...)
	}
	return err
}

const image = "localhost/chela-test" // made by .ci/podman

func (b *bench) coldSandbox(ctx context.Context) error {
	r, err := b.newChela(ctx, "Chela", b.chela)
	if err != nil {
		return err
	}
	hasImage := exec.CommandContext(ctx, "podman", "image", "exists", image).Run() == nil
	var ours, toOutput, toExit []float64
	for range b.scaled(50) {
		times, err := r.work(ctx, r.sayHi, r.echo(""))
		if err != nil {
			return err
		}
		ours = append(ours, times...)
		if hasImage {
			printed, exited, err := timePodman(ctx)
			if err != nil {
				return err
			}
			toOutput = append(toOutput, millis(printed)...)
			toExit = append(toExit, millis(exited)...)
		}
	}
	const name = "First command in a cold sandbox"
	chela := value{r.name, quantile(ours, 0.5)}
	goal := target{ratio: 1.0 / 8}
	if !hasImage {
		b.report(name, inMillis, goal, chela)
		return nil
	}
	b.report(name, inMillis, goal, chela, value{"podman run", quantile(toExit, 0.5)})
	podman := value{"podman run", quantile(toOutput, 0.5)}
	b.report(name+", Podman only to its output", inMillis, target{}, chela, podman)
	return nil
}

// timePodman times a container to its output, and to the end of the command,
// which includes its removal.
func timePodman(ctx context.Context) (printed, exited time.Duration, err error) {
	cmd := exec.CommandContext(ctx, "podman", "--runtime", "runc", "run", "--rm", "--pull", "never",
		"--network", "none", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024",
		image, "bash", "-c", "echo out")
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, err := cmd.StdoutPipe()
	began := time.Now()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return 0, 0, err
	}
	line, _ := bufio.NewReader(out).ReadString('\n') // a short line is reported below
	printed = time.Since(began)
	if err := cmd.Wait(); err != nil || line != "out\n" {
		return 0, 0, errors.Join(fmt.Errorf("podman run printed %q: %s", line, &complaint), err)
	}
	return printed, time.Since(began), nil
}

func (b *bench) manyChats(ctx context.Context) error {
	rigs, err := b.contenders(ctx)
	if err != nil {
		return err
	}
	var chats []int64
	for _, r := range rigs {
		if r.binary == b.picoclaw { // it answers every chat
			continue
		}
		if chats, err = attachChats(ctx, r, b.scaled(50)); err != nil {
			return err
		}
	}
	if err := serveAll(ctx, rigs); err != nil {
		return err
	}
	s, err := interleave(rigs, 1, func(r *rig) ([]float64, error) {
		r.script.set(200*time.Millisecond, nil)
		took, err := r.ask(ctx, chats...)
		return millis(took), err
	})
	if err == nil {
		b.report(fmt.Sprint(len(chats), " chats at once, 200 ms model"), inMillis, target{ratio: 0.05}, s.medians()...)
	}
	return err
}

func (b *bench) taskDelay(ctx context.Context) error {
	r, err := b.newChela(ctx, "Chela", b.chela)
	if err == nil {
		err = serveAll(ctx, []*rig{r})
	}
	if err != nil {
		return err
	}
	s, err := interleave([]*rig{r}, b.scaled(5), func(r *rig) ([]float64, error) {
		var asked time.Time
		r.script.set(0, func(model.Request) { asked = time.Now() })
		due := time.Now().Add(1500 * time.Millisecond).Truncate(time.Second)
		serial := r.next()
		_, err := r.run(ctx, "task", "add", "--once", due.Format(time.RFC3339), "--prompt", ping+serial)
		if err != nil {
			return nil, err
		}
		_, err = r.await(ctx, map[int64]string{owner: pong + serial})
		r.script.set(0, nil)
		return millis(asked.Sub(due)), err
	})
	if err == nil {
		b.report("Task due to model asked", inMillis, target{}, s.medians()...)
	}
	return err
}
