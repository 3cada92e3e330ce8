package tool

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"chela/internal/agent/llm"
	"chela/internal/base/clip"
	"chela/internal/base/office"
	"chela/internal/sandbox"
	"chela/internal/sandbox/wire"
)

const (
	maxDocumentTime = time.Minute
	maxDocumentText = 20 << 20
	// sniffBytes is how far into a file a PDF may start.
	sniffBytes = 1024
)

var errNotADocument = errors.New("it is neither a PDF nor an office file")

// A document is a PDF or an office file. Either may be hostile, so only programs in the sandbox parse it.
type document struct {
	files Files
	name  string
	isPDF bool
}

// openDocument knows a document by its first bytes. For any other file it returns errNotADocument.
func openDocument(ctx context.Context, files Files, name string) (document, error) {
	start, err := files.ReadLines(ctx, name, 1, sniffBytes, sniffBytes)
	if err != nil {
		return document{}, err
	}
	before, _, hasMark := strings.Cut(start.Text, "%PDF-")
	isPDF := hasMark && (before == "" || strings.EqualFold(path.Ext(name), ".pdf"))
	if !isPDF && !office.MayBe(start.Text) {
		return document{}, errNotADocument
	}
	return document{files: files, name: name, isPDF: isPDF}, nil
}

// DocumentText returns the text of a PDF or an office file, or its first maxBytes if there is more.
func DocumentText(ctx context.Context, files Files, name string, maxBytes int) (text string, more bool, err error) {
	d, err := openDocument(ctx, files, name)
	if err != nil {
		return "", false, err
	}
	command := []string{wire.TextProgram, d.operand()}
	if d.isPDF { // without -layout, which would break up the sentences of a page with columns
		command = []string{"pdftotext", d.operand(), "-"}
	}
	out, err := d.run(ctx, command, maxBytes, maxBytes)
	return out.text, out.more, err
}

func (d document) operand() string { return operand(expandHome(d.name)) }

// readOffice shows a part of an office file's text.
func (d document) readOffice(ctx context.Context, want span) (llm.Content, error) {
	out, err := d.runFor(ctx, want, wire.TextProgram, d.operand())
	if out.text == "" && err == nil {
		return llm.Text("(the file has no text; any pictures in it can be unpacked with unzip)"), nil
	}
	return showOutput(linesOf(out.text, want), want, err)
}

// showOutput shows lines of a program's output. If the program failed after them, it says that too.
func showOutput(lines sandbox.Lines, want span, failure error) (llm.Content, error) {
	if failure != nil && lines.Count == 0 {
		return nil, failure
	}
	content, err := showLines(lines, want.first)
	if err == nil && failure != nil && !lines.More {
		content[0].Text += "\n[This is not all: " + failure.Error() + ".]"
	}
	return content, err
}

// runFor runs a program until it has printed the lines that are wanted.
func (d document) runFor(ctx context.Context, want span, command ...string) (printed, error) {
	out, err := d.run(ctx, command, want.first+want.maxLines, maxDocumentText)
	if err == nil && len(out.text) == maxDocumentText {
		err = fmt.Errorf("read shows only the first %d MiB of a document's text", maxDocumentText>>20)
	}
	return out, err
}

// printed is the start of a program's output.
type printed struct {
	text string
	more bool
}

// run runs a program until it ends or has printed enough. With an error comes what it had printed by then.
func (d document) run(ctx context.Context, command []string, maxLines, maxBytes int) (printed, error) {
	// The usual PATH starts with folders that a command may have written.
	process, err := d.files.Spawn(ctx, sandbox.Program{Args: command, Env: []string{sandbox.SystemPath}})
	if err != nil {
		return printed{}, err
	}
	defer process.Kill()
	timer := time.AfterFunc(maxDocumentTime, process.Kill)
	defer timer.Stop()

	var text strings.Builder
	output := bufio.NewReader(io.LimitReader(process.Stdout, int64(maxBytes)))
	for lines := 0; err == nil && lines < maxLines; lines++ {
		var line string
		line, err = output.ReadString('\n')
		text.WriteString(line)
	}
	out := printed{text: text.String(), more: err == nil || text.Len() == maxBytes}
	if out.more {
		return out, nil
	}
	exit, err := process.Wait()
	switch {
	case !timer.Stop():
		err = errors.New("it takes more than a minute")
	case err == nil && exit.Code == 0 && d.isPDF && out.text == "": // even an empty page prints something
		err = errors.New("it is damaged, and no page of it can be found")
	}
	if err := cmp.Or(err, explainExit(command[0], exit)); err != nil {
		return out, fmt.Errorf("cannot read %s: %w", d.name, err)
	}
	return out, nil
}

func explainExit(program string, exit sandbox.Exit) error {
	const notRunnable, notFound = 126, 127
	missing := exit.Code == notRunnable || exit.Code == notFound
	switch {
	case exit.Code == 0:
		return nil
	case missing && program == wire.TextProgram:
		return errors.New("the binary of Chela has been moved; the owner must restart Chela")
	case missing:
		return fmt.Errorf("%s is not in the sandbox; tell the owner to install poppler-utils (see chela doctor)",
			program)
	case strings.Contains(exit.Stderr, "Incorrect password"):
		return errors.New("it has a password; ask for that, and use bash: pdftotext -upw PASSWORD FILE -")
	case exit.Signal != "":
		return errors.New("it needs more memory than the sandbox has, or is damaged")
	case program == wire.TextProgram:
		return errors.New(clip.Line(exit.Stderr, 300))
	case strings.Contains(exit.Stderr, "Wrong page range"):
		return errors.New("it has no such page")
	}
	return fmt.Errorf("it may be damaged or incomplete (%s)", clip.Line(exit.Stderr, 200))
}
