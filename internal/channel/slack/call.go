package slack

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	web "github.com/slack-go/slack"

	"chela/internal/channel"
	"chela/internal/worker"
)

const (
	callTimeout     = 30 * time.Second
	transferTimeout = 10 * time.Minute
	maxPause        = time.Minute // Slack counts calls by the minute
)

var (
	errBadToken = errors.New("slack refused a token; copy both again from the app's pages and run: chela channel add slack")
	errNotSlack = errors.New("the answer is not slack's; if this lasts, check the proxy and api_url")
)

// call makes one call of the Web API.
func call(ctx context.Context, method func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return classify(method(ctx))
}

// read waits out rate limits, which catching up on many chats is bound to meet.
func read[T any](ctx context.Context, method func(context.Context) (T, error)) (T, error) {
	for {
		var result T
		err := call(ctx, func(ctx context.Context) (err error) {
			result, err = method(ctx)
			return err
		})
		class, ok := errors.AsType[*channel.Error](err)
		if !ok || class.RetryAfter <= 0 || class.RetryAfter > maxPause {
			return result, err
		}
		if !worker.Sleep(ctx, class.RetryAfter, nil) {
			return result, ctx.Err()
		}
	}
}

// classify turns the library's errors into the contract's.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if limit, ok := errors.AsType[*web.RateLimitedError](err); ok {
		return &channel.Error{Err: errors.New("slack asks for a pause"), RetryAfter: limit.RetryAfter}
	}
	answer, ok := errors.AsType[web.SlackErrorResponse](err)
	if !ok {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err // the socket's URL holds a ticket
		}
		return fmt.Errorf("cannot reach slack: %w", err)
	}
	switch answer.Err {
	case "internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org",
		"org_login_required", "ratelimited", "rate_limited", "message_limit_exceeded":
		return fmt.Errorf("slack answered %s", answer.Err)
	case "invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired", "not_allowed_token_type":
		return &channel.Error{Err: errBadToken, Permanent: true}
	case "missing_scope":
		return permanent("the slack app lacks the scope %s; add it in the app's settings and install the app again", answer.Needed)
	case "not_in_channel":
		return permanent("the slack app is not in this channel; add it there with /invite")
	}
	return permanent("slack answered %w", answer)
}

// refused reports a lasting refusal of one request, as opposed to one of the token.
func refused(err error) bool {
	class, ok := errors.AsType[*channel.Error](err)
	return ok && class.Permanent && !errors.Is(err, errBadToken)
}

// answered reports whether Slack's refusal has one of these names.
func answered(err error, names ...string) bool {
	answer, ok := errors.AsType[web.SlackErrorResponse](err)
	return ok && slices.Contains(names, answer.Err)
}
