package telegram

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"time"

	"chela/internal/channel"
)

const (
	callTimeout   = 50 * time.Second // longer than a poll, and within the minute that health allows
	uploadTimeout = 10 * time.Minute
	maxAnswer     = 32 << 20 // bytes; far more than a full batch of updates
)

// A client calls the Bot API's methods.
type client struct {
	http   *http.Client
	url    string // holds the token
	files  string // where downloads start; holds it too
	secret string // the part of the token that must never be shown
}

// call decodes the method's result into result, which may be nil.
func (c client) call(ctx context.Context, method string, params url.Values, result any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.post(ctx, method, "application/x-www-form-urlencoded", strings.NewReader(params.Encode()), result)
}

// upload is call with a file as the parameter named field.
func (c client) upload(ctx context.Context, method string, params url.Values, field string, file *channel.File, result any) error {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for key := range params {
		if err := form.WriteField(key, params.Get(key)); err != nil {
			return err
		}
	}
	part, err := form.CreateFormFile(field, cmp.Or(file.Name, "file"))
	if err != nil {
		return err
	}
	if _, err := part.Write(file.Data); err != nil {
		return err
	}
	if err := form.Close(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	return c.post(ctx, method, form.FormDataContentType(), &body, result)
}

func (c client) post(ctx context.Context, method, contentType string, body io.Reader, result any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+method, body)
	if err != nil {
		return c.unreachable(err)
	}
	req.Header.Set("Content-Type", contentType)
	resp, err := c.http.Do(req)
	if err != nil {
		return c.unreachable(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if err != nil {
		return c.unreachable(err)
	}

	answer := struct {
		OK     bool `json:"ok"`
		Result any  `json:"result"`
		refusal
	}{Result: result}
	if json.Unmarshal(data, &answer) != nil || !answer.OK && answer.Code == 0 {
		return fmt.Errorf("the answer to %s (http %d) is not telegram's; if this lasts, check the proxy and api_url", method, resp.StatusCode)
	}
	if !answer.OK {
		answer.Description = c.redact(answer.Description)
		return answer.classify()
	}
	return nil
}

// unreachable reports a failure of the network without the URL, which holds the token.
func (c client) unreachable(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if redacted := c.redact(err.Error()); redacted != err.Error() {
		err = errors.New(redacted)
	}
	return fmt.Errorf("cannot reach telegram: %w", err)
}

func (c client) redact(s string) string { return strings.ReplaceAll(s, c.secret, "[token]") }

// A refusal is Telegram's answer to a call that it did not carry out.
type refusal struct {
	Code        int    `json:"error_code"`
	Description string `json:"description"`
	Parameters  struct {
		RetryAfter int64 `json:"retry_after"` // seconds
		MigrateTo  int64 `json:"migrate_to_chat_id"`
	} `json:"parameters"`
}

func (r *refusal) Error() string {
	switch r.Code {
	case http.StatusUnauthorized, http.StatusNotFound:
		return "telegram refused the bot token; get a new one from @BotFather and run: chela channel add telegram"
	case http.StatusConflict:
		return "another program is receiving this telegram bot's messages; stop it, or give each its own bot"
	}
	return fmt.Sprintf("telegram answered %d: %s", r.Code, r.Description)
}

func (r *refusal) classify() *channel.Error {
	e := &channel.Error{Err: r, RetryAfter: time.Duration(r.Parameters.RetryAfter) * time.Second}
	if r.Parameters.MigrateTo != 0 {
		e.MovedTo = address(r.Parameters.MigrateTo)
		return e
	}
	switch r.Code {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden,
		http.StatusNotFound, http.StatusRequestEntityTooLarge:
		e.Permanent = true
	}
	return e
}

// says reports whether Telegram refused with these words. Some refusals have no
// other mark.
func says(err error, words string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && strings.Contains(r.Description, words)
}

// refused reports whether Telegram answered with code, for a reason other than
// that the chat has moved.
func refused(err error, code int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.Code == code && r.Parameters.MigrateTo == 0
}
