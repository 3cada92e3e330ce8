package command

import (
	"slices"
	"time"

	"chela/internal/assistant/group"
	"chela/internal/assistant/outbox"
	"chela/internal/assistant/queue"
	"chela/internal/runner/approval"
	"chela/internal/runner/sites"
	"chela/internal/state/chats"
	"chela/internal/state/config"
	"chela/internal/state/store"
)

// Approvals carries out an owner's answer to a request.
type Approvals struct {
	Config    config.Source
	Queue     *queue.Queue
	Outbox    *outbox.Outbox
	Registrar group.Registrar
	Adviser   *group.Adviser
	Waiters   *approval.Waiters
}

// An Answered is a request that an owner has just answered.
type Answered struct {
	store.Approval
	Reply string // for the owner
	News  string // for the model; empty if its run was waiting for the answer
}

// Approve carries out an answer of the form CODE or CODE CHOICE, shows the outcome,
// and wakes the lane that asked. from is the chat that will get the reply, if one will.
func (a *Approvals) Approve(tx *store.Tx, answer string, from chats.Address) Answered {
	language := a.Config.Language()
	request, option, err := approval.Take(tx, answer, language)
	if err != nil {
		tx.Fail(err)
		return Answered{}
	}
	answered := Answered{Approval: request, Reply: option.Outcome, News: a.carryOut(tx, request)}
	a.Outbox.ShowOutcome(tx, request.Code, option.Outcome, from)
	switch {
	case request.Answer == store.Always:
		answered.Reply += language.Say("approval.undo")
	case request.Answer == store.Once && request.Kind == store.ForGroup:
		answered.Reply = answered.News
	}
	waitsHere := a.Waiters.Notify(tx, request.Code)
	if waitsHere || time.Now().Before(request.HeldUntil) {
		answered.News = ""
	} else if _, ok := tx.Lane(request.Lane); ok {
		a.Queue.Tell(tx, request.Lane, answered.News)
	}
	return answered
}

func (a *Approvals) carryOut(tx *store.Tx, request store.Approval) (news string) {
	if request.Answer == store.No {
		return "An owner said no to this request. Do not try another way:\n" + request.Request
	}
	switch request.Kind {
	case store.ForCommand:
		if request.Answer == store.Always {
			allowCommand(tx, request.Group, request.Request)
			return "An owner allowed this command in this group for good. Call bash with exactly it:\n" +
				request.Request
		}
		return "An owner approved this command, for one run. Call bash with exactly it:\n" + request.Request
	case store.ForMail:
		return "An owner approved this mail. " +
			"Call mail with the action send and exactly these fields:\n" + request.Request
	case store.ForSetting:
		return "An owner approved this change. To make it, call configure again with exactly:\n" + request.Request
	case store.ForTask:
		return "An owner approved this task. " +
			"Make the call that was refused again, so that it has exactly these fields:\n" + request.Request
	case store.ForFile:
		return "An owner approved these files. " +
			"Call send_message again with the same chat and text, and the files unchanged:\n" + request.Request
	case store.ForSite, store.ForRunSite:
		return sites.CarryOut(tx, request)
	case store.ForForgetting:
		return "An owner approved the forgetting. Call forget again with the same text, and no other tool beside it."
	case store.ForGroup:
		change := a.Registrar.Grant(tx, request.Request)
		if change.Chat != "" {
			tx.After(func() { a.Adviser.Check(change.Chat) })
		}
		return a.Config.Language().Say("group.changed", change.Group)
	}
	return ""
}

func allowCommand(tx *store.Tx, name, command string) {
	g := tx.MustGroup(name)
	if !slices.Contains(g.Commands, command) {
		g.Commands = append(g.Commands, command)
	}
	tx.SaveGroup(g)
}
