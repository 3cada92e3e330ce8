package discord

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"chela/internal/channel"
	"chela/internal/worker"
)

const (
	callTimeout   = 30 * time.Second
	uploadTimeout = 10 * time.Minute
	maxAnswer     = 32 << 20 // bytes, of an answer or an event; a large server's description runs to megabytes
	userAgent     = "DiscordBot (chela, 1)"
)

var errBadToken = errors.New("discord refused the bot token; reset it in the Developer Portal and run: chela channel add discord")

// A client calls the REST API.
type client struct {
	http  *http.Client
	url   string
	token string
}

// call sends params as JSON and decodes the answer into result. Either may be nil.
func (c client) call(ctx context.Context, method, path string, params, result any) error {
	var body bytes.Buffer
	if params != nil {
		if err := json.NewEncoder(&body).Encode(params); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.do(ctx, method, path, "application/json", &body, result)
}

// read waits out rate limits, which catching up on many chats is bound to meet.
func (c client) read(ctx context.Context, path string, result any) error {
	for {
		err := c.call(ctx, http.MethodGet, path, nil, result)
		class, ok := errors.AsType[*channel.Error](err)
		if !ok || class.RetryAfter == 0 || class.RetryAfter > callTimeout {
			return err
		}
		if !worker.Sleep(ctx, class.RetryAfter, nil) {
			return ctx.Err()
		}
	}
}

func (c client) do(ctx context.Context, method, path, contentType string, body *bytes.Buffer, result any) error {
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bot "+c.token)
	req.Header.Set("User-Agent", userAgent)
	if body.Len() > 0 {
		req.Header.Set("Content-Type", contentType)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return unreachable(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	switch {
	case err != nil:
		return unreachable(err)
	case resp.StatusCode >= http.StatusMultipleChoices:
		return refusal(resp, data)
	case result != nil && json.Unmarshal(data, result) != nil:
		return notDiscord(resp)
	}
	return nil
}

// unreachable reports a failure of the network without the URL, which may be signed.
func unreachable(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("cannot reach discord: %w", err)
}

func notDiscord(resp *http.Response) error {
	return fmt.Errorf("the answer (http %d) is not discord's; if this lasts, check the proxy and api_url", resp.StatusCode)
}

func refusal(resp *http.Response, body []byte) error {
	var answer struct {
		Code       int     `json:"code"`
		Message    string  `json:"message"`
		RetryAfter float64 `json:"retry_after"` // seconds
	}
	readable := json.Unmarshal(body, &answer) == nil && answer.Message != ""
	switch status := resp.StatusCode; {
	case status == http.StatusTooManyRequests:
		pause := time.Duration(answer.RetryAfter * float64(time.Second))
		if pause <= 0 { // the firewall in front of Discord sets only the header
			pause, _ = time.ParseDuration(resp.Header.Get("Retry-After") + "s")
		}
		return &channel.Error{Err: errors.New("discord asks for a pause"), RetryAfter: max(pause, 0)}
	case status == http.StatusRequestEntityTooLarge:
		return permanent("the file is over this discord chat's limit, which is usually 10 MB; compress it or send it in parts")
	case !readable:
		return notDiscord(resp)
	case status == http.StatusUnauthorized:
		return &channel.Error{Err: errBadToken, Permanent: true}
	default:
		err := fmt.Errorf("discord answered %d: %s (code %d)", status, answer.Message, answer.Code)
		return &channel.Error{Err: err, Permanent: status < http.StatusInternalServerError}
	}
}

func channelPath(id snowflake) string     { return "/channels/" + id.String() }
func messagePath(in, id snowflake) string { return channelPath(in) + "/messages/" + id.String() }
func guildPath(id snowflake) string       { return "/guilds/" + id.String() }
