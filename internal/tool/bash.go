// Package tool holds the tools that work in a sandbox: bash, read, write, edit,
// grep, find and ls. They decide nothing about rights; the runner gives each
// one only what its caller may use.
package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"chela/internal/agent"
	"chela/internal/agent/llm"
	"chela/internal/base/clip"
	"chela/internal/sandbox"
)

// An Exec runs a command, if the policy allows it.
type Exec func(ctx context.Context, command sandbox.Command) (sandbox.Result, error)

// Bash returns the tool that runs commands. limit is how long one may run in the foreground.
// background starts one as a job, and returns what to say of it.
func Bash(exec Exec, limit time.Duration, background func(sandbox.Command) (string, error)) agent.Tool {
	type args struct {
		Command    string  `json:"command"`
		Timeout    float64 `json:"timeout"`
		Background bool    `json:"background"`
	}
	return agent.Define("bash", "Run a command, and get the end of its output.",
		`{"type": "object", "required": ["command"], "properties": {
			"command": {"type": "string"},
			"timeout": {"type": "number", "description": "Seconds, at most `+fmt.Sprint(limit.Seconds())+`"},
			"background": {"type": "boolean", "description": "For long work; you are woken when it ends"}}}`,
		func(ctx context.Context, call agent.Call, a args) (llm.Content, error) {
			if strings.TrimSpace(a.Command) == "" {
				return nil, errors.New("command is required")
			}
			timeout := time.Duration(min(max(a.Timeout, 0), 1e6) * float64(time.Second))
			command := sandbox.Command{
				Script: a.Command, Timeout: timeout, MaxBytes: call.MaxBytes, MaxLines: agent.MaxResultLines,
			}
			if a.Background {
				started, err := background(command)
				return llm.Text(started), err
			}
			if call.ShowOutput != nil {
				command.OnOutput = showSoFar(call)
			}
			result, err := exec(ctx, command)
			if err != nil && ctx.Err() != nil {
				return nil, fmt.Errorf("%s\n[Interrupted, outcome unknown: %w]", result.Output, context.Cause(ctx))
			}
			if err != nil {
				return nil, err
			}
			text, ok := Describe(result)
			if result.TimedOut {
				text += adviseOnTime(result.Timeout == timeout)
			}
			if !ok {
				return nil, errors.New(text)
			}
			return llm.Text(text), nil
		})
}

// showSoFar returns a function that joins the pieces of an output, and shows the end of it after each.
func showSoFar(call agent.Call) func(piece string) {
	var soFar string
	return func(piece string) {
		soFar = clip.Tail(soFar+piece, call.MaxBytes)
		call.ShowOutput(soFar)
	}
}

func adviseOnTime(ownTimeout bool) string {
	if ownTimeout {
		return "\n[That was the timeout that you gave. For long work, leave it out and set background.]"
	}
	return "\n[That is the limit in the foreground. For long work, set background.]"
}

// Describe returns a command's output, with what was cut from it and how it
// ended, and whether it succeeded.
func Describe(r sandbox.Result) (text string, ok bool) {
	text = cmp.Or(r.Output, "(no output)")
	if r.Cut {
		where := "There was no room to keep the rest."
		if r.SpillCut {
			where = "Its start is in " + r.Spill
		} else if r.Spill != "" {
			where = "All of it is in " + r.Spill
		}
		text += fmt.Sprintf("\n[This is the end of %d lines, %d bytes. %s]", r.TotalLines, r.TotalBytes, where)
	}
	switch {
	case r.TimedOut:
		return text + fmt.Sprintf("\n[The command timed out after %v and was killed.]", r.Timeout), false
	case r.DiskFull:
		return text + "\n[The command was killed because the disk is nearly full.]", false
	case r.Signal != "":
		return text + fmt.Sprintf("\n[Killed by %s; exit status %d]", r.Signal, r.ExitCode), false
	case r.ExitCode != 0:
		return text + fmt.Sprintf("\n[Exit status %d]", r.ExitCode), false
	}
	return text, true
}
