package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"chela/internal/llm"
)

const maxQuote = 300 // characters of a server's words in an error

var (
	errNotAnAPI = errors.New("the answer is not a model's")
	errCutOff   = errors.New("the stream ended early")
	errTooLarge = errors.New("the reply is too large")
)

// explain turns any failure into one line with the cause and the next step.
func (e Endpoint) explain(ctx context.Context, err error, sentImages bool) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if explained, ok := errors.AsType[*llm.Error](err); ok {
		return explained
	}
	if fault, ok := errors.AsType[*Fault](err); ok {
		return e.explainFault(fault, sentImages)
	}
	if failure, ok := errors.AsType[unreachableError](err); ok {
		explained := errorf(llm.Unavailable, "cannot reach %s at %s (%s); check that it is up, the network and %s",
			e.Model.Provider, e.host(), e.quote(rootCause(failure.cause)), e.urlSetting())
		explained.Unreachable = true
		return explained
	}
	if refusal, ok := errors.AsType[refusalError](err); ok {
		return errorf(llm.Rejected, "%s declined to answer (%s); put it another way, or start afresh with /new",
			e.Model, e.quote(refusal.Error()))
	}
	switch {
	case errors.Is(err, errNotAnAPI):
		return errorf(llm.Rejected, "%s does not answer as an %s server; check %s", e.host(), e.Model.API, e.urlSetting())
	case errors.Is(err, errTooLarge):
		return errorf(llm.Rejected, "the reply from %s is too large; ask for less at a time", e.Model)
	}
	return errorf(llm.Unavailable, "no complete reply from %s (%s); try again", e.Model, e.quote(rootCause(err)))
}

func (e Endpoint) explainFault(f *Fault, sentImages bool) *llm.Error {
	said := e.quote(cmp.Or(f.message, strings.ToLower(http.StatusText(f.status)), "no reason given"))
	if f.status != 0 {
		said = fmt.Sprintf("%d: %s", f.status, said)
	}
	switch kind := f.kind(sentImages); {
	case f.refusesKey(): // servers quote part of the key here, so their words are left out
		return errorf(llm.Rejected, "%s wants a valid key; %s", e.Model.Provider, e.KeyHint)
	case kind == llm.Exhausted:
		return errorf(kind, "%s is out of credit (%s); top up the account or raise its limit", e.Model.Provider, said)
	case kind == llm.Unavailable:
		wait, when := f.retryAfter(), "later"
		if wait >= time.Second {
			when = "in " + wait.Round(time.Second).String()
		}
		err := errorf(kind, "%s is unavailable (%s); try again %s", e.Model, said, when)
		err.RetryAfter, err.Final = wait, f.header.Get("X-Should-Retry") == "false"
		return err
	case kind == llm.Overflow:
		return errorf(kind, "the conversation is too long for %s (%s); use /compact or /new", e.Model, said)
	case kind != llm.Rejected:
		return errorf(kind, "%s refused part of the conversation (%s); start afresh with /new", e.Model, said)
	case f.status/100 == 3:
		return errorf(kind, "%s redirects elsewhere, and keys do not follow; put the final address in %s",
			e.host(), e.urlSetting())
	case e.Model.API == llm.OpenAICompletions && f.says("/v1/responses"):
		return errorf(kind, "%s needs another protocol (%s); run `chela config set providers.%s.api %s`",
			e.Model, said, e.Model.Provider, llm.OpenAIResponses)
	case f.says("model") && (f.status == http.StatusNotFound ||
		f.says("not found", "not exist", "not a valid model", "invalid model", "model_not_found")):
		err := errorf(kind, "%s has no model %q (%s); choose another with `chela config set agents.defaults.model %s/ID`",
			e.Model.Provider, e.Model.ID, said, e.Model.Provider)
		err.NoSuchModel = true
		return err
	case f.status == http.StatusNotFound, f.status == http.StatusMethodNotAllowed:
		return errorf(kind, "%s has no %s API at that path (%s); check %s", e.host(), e.Model.API, said, e.urlSetting())
	}
	return errorf(llm.Rejected, "%s refused the request (%s); check the account and the model's settings", e.Model, said)
}

func errorf(kind llm.ErrorKind, format string, args ...any) *llm.Error {
	return &llm.Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// quote makes outside text fit for an error: one short line without the key.
func (e Endpoint) quote(text string) string {
	if e.Key != "" {
		text = strings.ReplaceAll(text, e.Key, "[key]")
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxQuote {
		return string(line[:maxQuote]) + "…"
	}
	return string(line)
}

// host leaves out the rest of the base URL, which may hold a secret.
func (e Endpoint) host() string {
	u, err := url.Parse(e.BaseURL)
	if err != nil {
		return e.Model.Provider
	}
	return u.Host
}

func (e Endpoint) urlSetting() string {
	return cmp.Or(e.URLVariable, "providers."+e.Model.Provider+".base_url")
}

// rootCause strips what the layers of the transport add, such as the URL.
func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}
