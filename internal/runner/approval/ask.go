package approval

import (
	"context"
	"errors"
	"time"

	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// pollInterval is how soon a waiting run notices an answer that another process took.
const pollInterval = 250 * time.Millisecond

// ErrAsked is what the model is told when it has to wait for an approval.
var ErrAsked = errors.New("an owner has been asked, and you will be woken when they answer; " +
	"do not wait, and do not disguise the request")

// A ShowFunc puts a request to an owner, as part of tx.
type ShowFunc func(tx *store.Tx, a store.Approval, question string)

// An Asker asks for approvals on behalf of one run.
type Asker struct {
	Store   *store.Store
	Group   string
	Session string
	Lane    int64    // to wake when an owner approves
	Show    ShowFunc // nil if there is nobody to ask
	Waiters *Waiters // nil if no answer can come while the run goes on

	Language phrase.Language // in which to put a question
}

func (a Asker) approval(kind store.ApprovalKind, request string) store.Approval {
	return store.Approval{Group: a.Group, Lane: a.Lane, Session: a.Session, Kind: kind, Request: request}
}

// Use uses up an owner's approval of the request, and reports whether there was one.
func (a Asker) Use(tx *store.Tx, kind store.ApprovalKind, request string) bool {
	return tx.UseApproval(a.approval(kind, request))
}

// Require uses up an owner's approval of the request, if there is one.
// Otherwise it has an owner asked, and returns an error for the model.
func (a Asker) Require(kind store.ApprovalKind, request, question string) error {
	var verdict error
	err := a.Store.Write(func(tx *store.Tx) {
		if !a.Use(tx, kind, request) {
			_, verdict = a.file(tx, kind, request, question)
			if verdict == nil {
				verdict = ErrAsked
			}
		}
	})
	if err != nil {
		return err
	}
	return verdict
}

// Await has an owner asked, and waits until they answer or ctx ends. It returns
// [ErrAsked] if there is no answer yet. An answer that is given before ctx's deadline wakes no lane.
func (a Asker) Await(ctx context.Context, kind store.ApprovalKind, request, question string) (store.Choice, error) {
	var code string
	answered := make(chan struct{})
	err := a.Store.Write(func(tx *store.Tx) {
		var err error
		code, err = a.file(tx, kind, request, question)
		tx.Fail(err)
		if a.Waiters != nil {
			deadline, _ := ctx.Deadline()
			tx.HoldApproval(code, deadline)
			a.Waiters.add(answered, code)
		}
	})
	if a.Waiters != nil {
		if err == nil {
			a.wait(ctx, code, answered)
		}
		a.Waiters.remove(answered)
	}
	if err != nil {
		return "", err
	}
	// The store decides, since an answer may have come just as the wait ended.
	var choice store.Choice
	err = a.Store.WriteUnsynced(func(tx *store.Tx) {
		tx.HoldApproval(code, time.Time{})
		choice = tx.AnswerTo(code)
	})
	if choice == "" && err == nil {
		return "", ErrAsked
	}
	return choice, err
}

// wait returns when a request is answered or ctx ends. An answer that is given in
// another process closes no channel here, so it also looks in the store.
func (a Asker) wait(ctx context.Context, code string, answered <-chan struct{}) {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		select {
		case <-answered:
			return
		case <-ctx.Done():
			return
		case <-poll.C:
		}
		choice, err := store.Get(a.Store, func(tx *store.Tx) store.Choice { return tx.AnswerTo(code) })
		if choice != "" || err != nil {
			return
		}
	}
}

// file stores a request, shows it unless it is waiting already, and returns its code.
func (a Asker) file(tx *store.Tx, kind store.ApprovalKind, request, question string) (string, error) {
	if a.Show == nil {
		return "", errors.New("there is no owner to ask")
	}
	filed, fresh, err := File(tx, a.approval(kind, request))
	if fresh {
		a.Show(tx, filed, question)
	}
	return filed.Code, err
}
