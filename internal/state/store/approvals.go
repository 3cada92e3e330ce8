package store

import "time"

// An Approval is something that waits for an owner to allow it.
type Approval struct {
	Code      string
	Group     string // the group that asked
	Lane      int64  // to wake; 0: none
	Session   string // the id of the session that asked
	Kind      ApprovalKind
	Request   string
	Granted   bool
	Answer    Choice // empty while it waits
	ExpiresAt time.Time
	HeldUntil time.Time // until when a run is waiting for the answer
}

// An ApprovalKind says what an approval's request is.
type ApprovalKind string

// The kinds of approval.
const (
	ForCommand ApprovalKind = "command"  // the exact command
	ForMail    ApprovalKind = "mail"     // the exact letter, as JSON
	ForFile    ApprovalKind = "file"     // a message with files for another group's chat, as JSON
	ForGroup   ApprovalKind = "group"    // a change to a group, as JSON
	ForTask    ApprovalKind = "task"     // a task for another group, as JSON
	ForSetting ApprovalKind = "setting"  // a setting's name and value, as JSON
	ForSite    ApprovalKind = "site"     // the sites that a group is to know, as JSON
	ForRunSite ApprovalKind = "run-site" // the same, asked by a run that could be given the open web instead

	ForForgetting ApprovalKind = "forgetting" // a digest of the text to forget
)

// A Choice is an owner's answer to a request.
type Choice string

// The choices.
const (
	Once    Choice = "once"
	Always  Choice = "always"
	OpenWeb Choice = "web" // until the run ends
	No      Choice = "no"
)

const approvalColumns = "code, folder, lane, session, kind, request, granted, answer, expires_at, held_until"

func (a *Approval) columns() []any {
	return []any{
		&a.Code, &a.Group, &a.Lane, &a.Session, &a.Kind, &a.Request, &a.Granted, &a.Answer,
		millis{&a.ExpiresAt}, millis{&a.HeldUntil},
	}
}

func (tx *Tx) approvals(where string, arg any) []Approval {
	const query = "SELECT " + approvalColumns + " FROM approvals " +
		"WHERE expires_at > ? AND NOT granted AND answer = '' AND "
	return list(tx, (*Approval).columns, query+where, at(time.Now()), arg)
}

// Approval finds an approval that is still waiting.
func (tx *Tx) Approval(code string) (Approval, bool) { return first(tx.approvals("code = ?", code)) }

// AnswerTo returns an owner's answer to a request, or "" if it has none.
func (tx *Tx) AnswerTo(code string) Choice {
	return scalar[Choice](tx, "SELECT answer FROM approvals WHERE code = ?", code)
}

// HoldApproval records until when a run is waiting for a request's answer. The zero time ends the hold.
func (tx *Tx) HoldApproval(code string, until time.Time) {
	tx.exec("UPDATE approvals SET held_until = ? WHERE code = ?", at(until), code)
}

// Approvals returns what a group is still waiting for.
func (tx *Tx) Approvals(group string) []Approval {
	return tx.approvals("folder = ? ORDER BY rowid", group)
}

// SaveApproval creates or replaces an approval.
func (tx *Tx) SaveApproval(a Approval) {
	tx.exec("REPLACE INTO approvals ("+approvalColumns+") VALUES "+placeholders(a.columns()), a.columns()...)
}

// DeleteApproval withdraws an approval.
func (tx *Tx) DeleteApproval(code string) { tx.exec("DELETE FROM approvals WHERE code = ?", code) }

// UseApproval uses up an owner's approval of the request that a describes, and
// reports whether there was one. A lane keeps its approvals through /new.
func (tx *Tx) UseApproval(a Approval) bool {
	return tx.exec(`DELETE FROM approvals WHERE code = (SELECT code FROM approvals
		WHERE granted AND expires_at > ? AND folder = ? AND kind = ? AND request = ?
		AND (session = ? OR lane != 0 AND lane = ?) LIMIT 1)`,
		at(time.Now()), a.Group, a.Kind, a.Request, a.Session, a.Lane) > 0
}

// MoveApprovals gives one session's requests and approvals to the session that follows it.
func (tx *Tx) MoveApprovals(from, to string) {
	tx.exec("UPDATE approvals SET session = ? WHERE session = ?", to, from)
}
