package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"chela/internal/agent/llm"
	"chela/internal/state/models"
)

// toolSettings names what makes each common server read a model's calls.
const toolSettings = "start llama.cpp with --jinja, or vLLM with --enable-auto-tool-choice and the model's " +
	"--tool-call-parser; in Ollama, use a model whose template has tools"

// explainFault gives a fault its kind, and words its cause and its remedy.
func (e Endpoint) explainFault(f *Fault, sentImages bool) *llm.Error {
	said := e.quote(cmp.Or(f.message, strings.ToLower(http.StatusText(f.status)), "no reason given"))
	if f.status != 0 {
		said = fmt.Sprintf("%d: %s", f.status, said)
	}
	why := f.cause(sentImages)
	err := e.remedy(why, said)
	err.RateLimited = why == rateLimited
	err.NoSuchModel = why == noModel
	err.NeedsWorkspace = why == noWorkspace
	err.Unexplained = why == unknownCause
	if err.Kind != llm.Unavailable {
		return err
	}
	err.RetryAfter = f.retryAfter()
	err.Final = f.header.Get("X-Should-Retry") == "false"
	if err.RetryAfter >= time.Second {
		err.Message += " in " + err.RetryAfter.Round(time.Second).String()
	} else {
		err.Message += " later"
	}
	return err
}

// remedy words a cause, around what the server said.
func (e Endpoint) remedy(why cause, said string) *llm.Error {
	model := e.Model.String()
	provider := e.Model.Provider
	line := func(kind llm.ErrorKind, problem, next string) *llm.Error {
		return errorf(kind, "%s (%s); %s", problem, said, next)
	}
	switch why {
	case badKey: // servers quote part of the key here, so their words are left out
		return errorf(llm.Rejected, "%s wants a valid key; %s", provider, e.KeyHint)
	case noWorkspace:
		return line(llm.Rejected, "the key for "+provider+" needs the id of a workspace",
			"copy it from Settings > Workspaces in the Claude Console, and run "+
				"`chela config set providers."+provider+".headers.anthropic-workspace-id ID`")
	case noCredit:
		return line(llm.Exhausted, provider+" is out of credit", "top up the account or raise its limit")
	case quotaUsedUp:
		return line(llm.Exhausted, "the quota for "+model+" is used up",
			"wait until it is renewed, move to a larger plan, or set agents.defaults.fallbacks")
	case overAllowance:
		return line(llm.Exhausted, "one request is more than the account's rate limit for "+model,
			"move to a higher tier, set agents.defaults.fallbacks, or make it smaller with /new")
	case rateLimited:
		return line(llm.Unavailable, model+" is unavailable at this rate of use", "try again")
	case outage:
		return line(llm.Unavailable, model+" is unavailable", "try again")
	case regionBlocked:
		return line(llm.Rejected, provider+" does not serve this machine's region", "choose a provider that does")
	case accountBlocked:
		return line(llm.Rejected, provider+" has blocked the account", "ask its support, or choose another provider")
	case noAccess:
		return line(llm.Rejected, "this key may not use "+model,
			"allow the model in the provider's console, or choose another model")
	case noModel:
		return line(llm.Rejected, fmt.Sprintf("%s has no model %q", provider, e.Model.ID),
			"choose another with /model, or `chela config set agents.defaults.model "+provider+"/ID`")
	case noPath:
		return line(llm.Rejected, fmt.Sprintf("%s has no %s API at that path", e.host(), e.Model.API),
			"check "+e.urlSetting())
	case redirected:
		return errorf(llm.Rejected, "%s redirects elsewhere, and keys do not follow; put the final address in %s",
			e.host(), e.urlSetting())
	case needsResponses:
		if e.Model.API == models.OpenAICompletions {
			return line(llm.Rejected, model+" needs another protocol",
				fmt.Sprintf("run `chela config set providers.%s.api %s`", provider, models.OpenAIResponses))
		}
		return e.remedy(noPath, said)
	case toolsOff:
		return line(llm.Rejected, "the server of "+model+" has tools switched off", toolSettings)
	case noTools:
		return line(llm.Rejected, model+" cannot call tools", "choose a model that can")
	case noMemory:
		return line(llm.Rejected, model+" does not fit in its server's memory",
			"choose a smaller model, or lower OLLAMA_CONTEXT_LENGTH")
	case tooLong:
		return line(llm.Overflow, "the conversation is too long for "+model, "use /compact or /new")
	case tooManyReplyTokens:
		return line(llm.Rejected, model+" refused the limit on its reply",
			"give the model a lower max_tokens in providers."+provider+".models")
	case badThinking:
		return line(llm.BadThinking, model+" refused its earlier thinking", "start afresh with /new")
	case badImage:
		return line(llm.BadImage, model+" refused an image", "start afresh with /new")
	case filtered:
		return line(llm.Filtered, model+" declined the content", "put it another way, or choose another model")
	case badCall:
		return line(llm.BadSample, model+" keeps writing tool calls that cannot be read",
			"try again, or choose a stronger model")
	}
	return line(llm.Rejected, model+" refused the request", "try again, and if it stays so, run `chela doctor`")
}
