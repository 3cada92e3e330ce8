package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"chela/internal/agent/llm"
)

const (
	maxQuote  = 300 // characters of a server's words in an error
	minSecret = 8   // a shorter value of a header, such as "1", would be found in ordinary words
)

var (
	errNotAnAPI = errors.New("the answer is not a model's")
	errCutOff   = errors.New("the stream ended early")
	errTooLarge = errors.New("the reply is too large")

	errWrittenCall = errors.New("the reply has a call in its text")
)

// A BadCallError is a server's report that the model wrote a call which it could not read.
type BadCallError string

func (e BadCallError) Error() string { return string(e) }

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
		return e.remedy(filtered, e.quote(refusal.Error()))
	}
	if bad, ok := errors.AsType[BadCallError](err); ok {
		return e.remedy(badCall, e.quote(bad.Error()))
	}
	switch {
	case errors.Is(err, errNotAnAPI):
		return errorf(llm.Rejected, "%s does not answer as an %s server; check %s",
			e.host(), e.Model.API, e.urlSetting())
	case errors.Is(err, errWrittenCall):
		return errorf(llm.BadSample, "%s writes its tool calls as text, so they do not run; %s", e.Model, toolSettings)
	case errors.Is(err, errTooLarge):
		return errorf(llm.Rejected, "the reply from %s is too large; ask for less at a time", e.Model)
	}
	return errorf(llm.Unavailable, "no complete reply from %s (%s); try again", e.Model, e.quote(rootCause(err)))
}

// explainAudio is explain for transcription and speech, where the advice about chat models does not apply.
func (e Endpoint) explainAudio(ctx context.Context, err error, settings string) error {
	fault, refused := errors.AsType[*Fault](err)
	if refused && (fault.isInvalid() && fault.accountCause() == unknownCause || fault.cause(false) == noModel) {
		return errorf(llm.Rejected, "%s refused the request (%s); check %s", e.Model, e.quote(fault.message), settings)
	}
	return e.explain(ctx, err, false)
}

func errorf(kind llm.ErrorKind, format string, args ...any) *llm.Error {
	return &llm.Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// quote makes outside text fit for an error: one short line without the key.
func (e Endpoint) quote(text string) string {
	if e.Key != "" {
		text = strings.ReplaceAll(text, e.Key, "[key]")
	}
	for _, values := range e.Header {
		for _, value := range values {
			// A value may be a secret, alone or after a scheme such as Bearer.
			secret := value[strings.LastIndexByte(value, ' ')+1:]
			if len(secret) >= minSecret {
				text = strings.ReplaceAll(text, secret, "[header]")
			}
		}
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
