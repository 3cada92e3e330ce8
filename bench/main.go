// Bench builds Chela and measures it through the binary, against fakes of the
// model and of Telegram on loopback. docs/performance.md has the method.
//
//	go run ./bench [-rows oneshot,reply] [-picoclaw PATH]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A row is one experiment, which may give several figures.
type row struct {
	name    string
	measure func(*bench, context.Context) error
}

var rows = []row{
	{"oneshot", (*bench).oneShot},
	{"start", (*bench).start},
	{"reply", (*bench).reply},
	{"sync", (*bench).syncs},
	{"shell", (*bench).shell},
	{"cold", (*bench).coldSandbox},
	{"chats", (*bench).manyChats},
	{"request", (*bench).firstRequest},
	{"prefix", (*bench).prefix},
	{"bill", (*bench).fortnightBill},
	{"rhythms", (*bench).rhythmBills},
	{"locomo", (*bench).locomo},
	{"task", (*bench).taskDelay},
	{"large", (*bench).largeHome},
	{"idle", (*bench).idle}, // after large, whose home it watches too
	{"attachments", (*bench).attachments},
	{"growth", (*bench).growth},
	{"soak", (*bench).soak}, // last, and only when asked for: it takes longer than all the rest
}

// A bench is one run of some rows.
type bench struct {
	dir      string // holds the binaries and the homes
	picoclaw string // empty: there is no peer
	baseline string // an earlier Chela, or empty
	quick    bool

	locomoDir string // empty: there is no data for that row

	chela   string
	large   *rig // nil until it is seeded
	rigs    []*rig
	figures []figure
}

func main() {
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	b := &bench{}
	usual := strings.Join(names[:len(names)-1], ",")
	chosen := flag.String("rows", usual, "measure these `ROWS`; there is also soak")
	keep := flag.Bool("keep", false, "leave the binaries and the homes behind, for profiling")
	flag.StringVar(&b.picoclaw, "picoclaw", "", "compare with the PicoClaw binary at `PATH`")
	flag.StringVar(&b.locomoDir, "locomo", "", "read LoCoMo's conversations, a JSON file each, from `FOLDER`")
	flag.StringVar(&b.baseline, "baseline", "", "compare with the earlier Chela binary at `PATH`")
	flag.BoolVar(&b.quick, "quick", false, "take a tenth of the samples, to see that the rows work")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.runAndPrint(ctx, strings.Split(*chosen, ","), *keep)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) runAndPrint(ctx context.Context, chosen []string, keep bool) (err error) {
	b.dir, err = os.MkdirTemp("", "chela-bench")
	if err != nil {
		return err
	}
	err = b.run(ctx, chosen, os.Stderr)
	printTable(os.Stdout, b.figures)
	if keep {
		fmt.Fprintln(os.Stderr, "kept", b.dir)
		return err
	}
	return errors.Join(err, os.RemoveAll(b.dir))
}

// run measures the chosen rows. One that fails does not keep the rest from running.
func (b *bench) run(ctx context.Context, chosen []string, progress io.Writer) (err error) {
	for _, name := range chosen {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.name == name }) {
			return fmt.Errorf("there is no row %q; -help lists them", name)
		}
	}
	if b.picoclaw != "" {
		if b.picoclaw, err = b.install(b.picoclaw, "picoclaw"); err != nil {
			return err
		}
	}
	if b.baseline != "" {
		b.baseline, err = b.install(b.baseline, "baseline")
		if err != nil {
			return err
		}
	}
	if b.chela, err = b.build(ctx, "chela"); err != nil {
		return err
	}
	defer func() {
		for _, r := range b.rigs {
			r.close()
		}
	}()
	for _, r := range rows {
		if !slices.Contains(chosen, r.name) || ctx.Err() != nil {
			continue
		}
		began := time.Now()
		if failure := r.measure(b, ctx); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", r.name, failure))
		}
		for _, r := range b.rigs {
			r.stop()
		}
		fmt.Fprintf(progress, "%s took %.1f s\n", r.name, time.Since(began).Seconds())
	}
	return err
}

// build makes a binary as a release has it, and returns its path.
func (b *bench) build(ctx context.Context, name string, tags ...string) (string, error) {
	path := filepath.Join(b.dir, name+".linked")
	tagList := strings.Join(append(tags, "goolm"), ",")
	cmd := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-tags="+tagList, "-o", path, "chela/cmd/chela")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build %s: %w\n%s", name, err, out)
	}
	return b.install(path, name)
}

// install copies a binary a page at a time, which leaves as much of it resident
// as reading it from the disk does. After large writes, such as the linker's,
// Linux maps a file in larger pieces, and the same program shows megabytes more.
func (b *bench) install(source, name string) (string, error) {
	program, err := os.ReadFile(source)
	if err != nil {
		return "", err
	}
	file, err := os.OpenFile(filepath.Join(b.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return "", err
	}
	for page := range slices.Chunk(program, os.Getpagesize()) {
		if _, err = file.Write(page); err != nil {
			break
		}
	}
	// Without this sync, the first rows' syncs would wait for this file.
	return file.Name(), errors.Join(err, file.Sync(), file.Close())
}

// scaled returns how many of something to take, given the number in a full run.
func (b *bench) scaled(n int) int {
	if b.quick {
		return max(1, n/10)
	}
	return n
}
