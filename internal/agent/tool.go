package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"chela/internal/agent/llm"
	"chela/internal/base/clip"
	"chela/internal/base/masked"
	"chela/internal/base/worker"
)

// The caps on what one call gives the model.
const (
	MaxResultBytes = 50 << 10
	MaxResultLines = 2000
)

const (
	minResultBytes = 256
	remarkBytes    = 1024 // a tool's own words around its output, such as an exit status
	maxParallel    = 8
)

// A Tool is a function that the model may call.
type Tool struct {
	llm.Tool
	// Ordered tools change something that the calls beside them may depend on,
	// so they run alone, in their place. Others run in parallel.
	Ordered bool
	// Run does the call. An error becomes a result that the model can read.
	Run func(ctx context.Context, call Call) (llm.Content, error)
}

// A Call is one use of a tool.
type Call struct {
	Arguments json.RawMessage
	MaxBytes  int // of output that the context has room for
	MaxTokens int // of images and PDFs, likewise
	// ShowOutput shows the user the output so far, until the call returns. It is nil if nobody watches.
	ShowOutput func(text string)
}

// Define makes a tool whose arguments are decoded into an A. An argument that
// A lacks is refused, since dropping it would do something else than was meant.
func Define[A any](name, description, schema string, run func(context.Context, Call, A) (llm.Content, error)) Tool {
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(schema)); err != nil {
		panic("the schema of " + name + ": " + err.Error()) // it is a constant of the program
	}
	parameters := compact.Bytes()
	return Tool{
		Tool: llm.Tool{Name: name, Description: description, Parameters: parameters},
		Run: func(ctx context.Context, call Call) (llm.Content, error) {
			var args A
			if err := decodeArguments(call.Arguments, parameters, &args); err != nil {
				return nil, fmt.Errorf("the arguments do not fit %s's schema: %w", name, err)
			}
			return run(ctx, call, args)
		},
	}
}

// InOrder returns the tool with Ordered set.
func (t Tool) InOrder() Tool {
	t.Ordered = true
	return t
}

// A Toolbox is the tools of one step.
type Toolbox struct {
	Tools      []Tool
	MaxBytes   int  // of output from all the step's calls together
	LiveOutput bool // someone wants the CallOutput events
}

// run answers every call, in the calls' order.
func (box Toolbox) run(ctx context.Context, calls []llm.Block, cutOff bool, emit func(Event)) []llm.Message {
	results := make([]llm.Message, len(calls))
	share := max(minResultBytes, min(MaxResultBytes, box.MaxBytes/len(calls)))
	var emitting sync.Mutex
	report := func(e Event) {
		emitting.Lock()
		defer emitting.Unlock()
		emit(e)
	}
	var running sync.WaitGroup
	slots := make(chan struct{}, maxParallel)
	for i, call := range calls {
		tool := box.find(call, cutOff)
		answer := func() {
			report(Event{Type: CallStarted, Call: call})
			use := Call{MaxBytes: share, MaxTokens: box.MaxBytes / len(calls)} // dense text has a token for each byte
			if box.LiveOutput {
				use.ShowOutput = func(text string) { report(Event{Type: CallOutput, Call: call, Text: text}) }
			}
			results[i] = result(ctx, tool, call, use)
			report(Event{Type: CallEnded, Call: call, Message: results[i]})
		}
		if tool.Ordered {
			running.Wait()
			answer()
			continue
		}
		slots <- struct{}{}
		running.Go(func() {
			answer()
			<-slots
		})
	}
	running.Wait()
	return results
}

// find returns the tool for a call, or one that says why it will not be run.
func (box Toolbox) find(call llm.Block, cutOff bool) Tool {
	var refusal error
	switch i := slices.IndexFunc(box.Tools, func(t Tool) bool { return t.Name == call.Name }); {
	case cutOff || call.Malformed:
		refusal = errors.New("not run: the arguments were cut off or were not a JSON object; " +
			"send the call again, in smaller pieces if it was long")
	case i < 0:
		refusal = fmt.Errorf("not run: there is no tool named %q here", call.Name)
	default:
		return box.Tools[i]
	}
	return Tool{Run: func(context.Context, Call) (llm.Content, error) { return nil, refusal }}
}

func result(ctx context.Context, tool Tool, call llm.Block, use Call) llm.Message {
	use.Arguments = fitArguments(call.Arguments, tool.Parameters)
	content, err := invoke(ctx, tool, use)
	if err != nil {
		content = llm.Text(err.Error())
	}
	for i, b := range content {
		if len(b.Text) > use.MaxBytes+remarkBytes {
			content[i].Text = clip.Head(b.Text, use.MaxBytes) + "\n[The rest did not fit.]"
		}
	}
	return llm.Message{
		Role: llm.ToolResult, ToolCallID: call.ID, ToolName: call.Name, Content: content, IsError: err != nil,
	}
}

func invoke(ctx context.Context, tool Tool, call Call) (content llm.Content, err error) {
	if ctx.Err() != nil {
		return nil, fmt.Errorf("not run: %w", context.Cause(ctx))
	}
	if err := masked.Check(call.Arguments); err != nil {
		return nil, err
	}
	err = worker.Contain(func() (err error) {
		content, err = tool.Run(ctx, call)
		return err
	})
	return content, err
}
