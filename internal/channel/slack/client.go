package slack

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"chela/internal/channel"
	"chela/internal/channel/rest"
)

const callTimeout = 30 * time.Second

var errBadToken = channel.BadToken("slack refused a token; copy both again from the app's pages and run: chela channel add slack")

// A client calls the Web API with one of the two tokens.
type client struct{ rest.Client }

func newClient(api rest.Client, token string) client {
	api.Authorization, api.Secret = "Bearer "+token, token
	return client{api}
}

// call decodes the method's answer into result, which may be nil.
func (c client) call(ctx context.Context, method string, params url.Values, result any) error {
	answer, err := c.Do(ctx, http.MethodPost, c.URL+"/"+method, rest.Form(params))
	if err != nil {
		return err
	}
	var outcome struct {
		OK bool `json:"ok"`
		refusal
	}
	switch {
	case answer.Status == http.StatusTooManyRequests:
		return &channel.Error{Err: errors.New("slack asks for a pause"), RetryAfter: answer.RetryAfter}
	case answer.Status != http.StatusOK || json.Unmarshal(answer.Data, &outcome) != nil || !outcome.OK && outcome.Name == "":
		return c.Foreign(answer)
	case !outcome.OK:
		outcome.Name = c.Redact(outcome.Name)
		return outcome.classify()
	case result != nil && json.Unmarshal(answer.Data, result) != nil:
		return channel.Permanent("cannot read slack's answer to %s; update Chela", method)
	}
	return nil
}

// read is a call that may be repeated.
func (c client) read(ctx context.Context, method string, params url.Values, result any) error {
	return rest.Patiently(ctx, func() error { return c.call(ctx, method, params, result) })
}

// A refusal is Slack's answer to a call that it did not carry out.
type refusal struct {
	Name   string `json:"error"`
	Needed string `json:"needed"` // a scope
}

func (r *refusal) Error() string { return "slack answered " + r.Name }

func (r *refusal) classify() error {
	switch r.Name {
	case "internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org",
		"org_login_required", "ratelimited", "rate_limited", "message_limit_exceeded":
		return r
	case "invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired", "not_allowed_token_type":
		return errBadToken
	case "missing_scope":
		return channel.Permanent("the slack app lacks the scope %s; add it in the app's settings and install the app again", r.Needed)
	case "not_in_channel":
		return channel.Permanent("the slack app is not in this channel; add it there with /invite")
	}
	return channel.Permanent("%w", r)
}

// answered reports whether Slack's refusal has one of these names.
func answered(err error, names ...string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains(names, r.Name)
}
