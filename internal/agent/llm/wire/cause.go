package wire

import "net/http"

// A cause is why a server refused a request.
type cause int

const (
	unknownCause cause = iota
	badKey
	noWorkspace
	noCredit
	quotaUsedUp
	overAllowance // one request is more than the account may send in a minute
	rateLimited
	outage
	regionBlocked
	accountBlocked
	noAccess
	noModel
	noPath
	redirected
	needsResponses
	toolsOff // the server was started without them
	noTools  // the model has none
	noMemory
	tooLong
	tooManyReplyTokens
	badThinking
	badImage
	filtered
	badCall
)

// cause sorts a fault. Servers agree on neither statuses nor codes, so their
// words count first, and the order matters: an empty account may come as a 429,
// and a content filter as a 500.
func (f *Fault) cause(sentImages bool) cause {
	switch {
	case f.says("anthropic-workspace-id"):
		return noWorkspace
	case f.saysBadCall(): // first, since it may quote what the model wrote
		return badCall
	case f.saysFiltered():
		return filtered
	}
	if c := f.accountCause(); c != unknownCause {
		return c
	}
	if c := f.requestCause(sentImages); c != unknownCause {
		return c
	}
	return f.statusCause()
}

// accountCause finds the causes that have nothing to do with the conversation.
func (f *Fault) accountCause() cause {
	switch {
	case f.says("unsupported_country", "location is not supported", "not available in your region",
		"unsupported countries"):
		return regionBlocked
	case f.status == http.StatusUnauthorized, f.hasCode(1004, 2049), // MiniMax
		f.says("authentication_error", "invalid_api_key", "api_key_invalid", "api key not valid", "valid api key",
			"incorrect api key", "api key expired"):
		return badKey
	case f.says("insufficient_quota") && f.says("#token-limit", "increase your quota limit"):
		return rateLimited // Qwen uses OpenAI's code for its limit on tokens a minute
	case f.saysNoCredit():
		return noCredit
	case f.saysQuotaUsedUp():
		return quotaUsedUp
	case f.says("request too large for") && f.says("tokens per"), // Groq, OpenAI
		f.status == http.StatusRequestEntityTooLarge && f.says("rate_limit"):
		return overAllowance
	case f.hasCode(1110, 1111, 1112, 1121, 1313), // Z.ai
		f.says("organization has been disabled", "account_deactivated",
			"organization_restricted", "consumer_suspended"):
		return accountBlocked
	case f.hasCode(1220, 1311), f.says("must be verified", "data retention", "data policy", "model_terms_required"):
		return noAccess
	case f.says("overloaded"), f.hasCode(1305):
		return outage
	case f.status == http.StatusTooManyRequests, f.says("rate_limit", "rate limit"), f.hasCode(1302, 1303):
		return rateLimited
	}
	return unknownCause
}

// requestCause finds what is wrong with the request, or with the server's set-up for it.
func (f *Fault) requestCause(sentImages bool) cause {
	switch {
	case f.says("--jinja", "--enable-auto-tool-choice"):
		return toolsOff
	case f.says("does not support tools", "support tool use", // Ollama, OpenRouter
		"`tool calling` is not supported"): // Groq
		return noTools
	case f.says("requires more system memory"): // Ollama
		return noMemory
	case f.status == http.StatusRequestEntityTooLarge, f.saysTooLong():
		return tooLong
	case f.saysBadThinking():
		return badThinking
	case sentImages && f.status <= http.StatusInternalServerError && f.saysBadImage():
		return badImage
	case f.isInvalid() && f.says("max_tokens", "max_completion_tokens", "max_output_tokens"):
		return tooManyReplyTokens
	case f.status < http.StatusInternalServerError && f.says("/v1/responses"):
		return needsResponses
	case f.status < http.StatusInternalServerError && f.saysNoModel():
		return noModel
	}
	return unknownCause
}

// statusCause judges a fault whose words told nothing.
func (f *Fault) statusCause() cause {
	switch {
	case f.status == http.StatusRequestTimeout, f.status == http.StatusConflict,
		f.status == 498, // Groq's flex tier is full
		f.status >= http.StatusInternalServerError, f.header.Get("X-Should-Retry") == "true":
		return outage
	case f.status/100 == 3:
		return redirected
	case f.status == http.StatusNotFound, f.status == http.StatusMethodNotAllowed:
		return noPath
	case f.status == http.StatusForbidden, f.says("permission_error"):
		return noAccess
	case f.status == 0 && !f.hasCode(2013) && !f.says("invalid_request", "not_found"): // 2013 is MiniMax's 400
		return outage
	}
	return unknownCause
}

func (f *Fault) saysBadCall() bool {
	return f.says(
		"tool_use_failed", "output_parse_failed", // Groq
		"error parsing tool call",                                   // Ollama
		"failed to parse tool call", "failed to parse input at pos", // llama.cpp
	)
}

func (f *Fault) saysFiltered() bool {
	return f.hasCode(1301, 1026, 1027) || f.says( // Z.ai, MiniMax
		"data_inspection_failed", "datainspectionfailed", "inappropriate content", // Qwen
		"content exists risk",                         // DeepSeek
		"content_filter", "content management policy", // Azure, Moonshot
		"considered high risk",                                                   // Moonshot
		"content_policy_violation", "violating our usage policy", "cyber_policy", // OpenAI
		"content filtering policy",                                     // Anthropic
		"prohibited_content",                                           // Gemini
		"content violates usage guidelines",                            // xAI
		"requires moderation",                                          // OpenRouter
		"new_sensitive",                                                // MiniMax
		"sensitive content", "sensitive_words_detected", "敏感内容", "敏感词", // Z.ai, gateways
	)
}

func (f *Fault) saysNoCredit() bool {
	return f.status == http.StatusPaymentRequired || f.hasCode(1113, 1008) || f.says( // Z.ai, MiniMax
		"billing_error", "credit balance", "enforced_spend_limit_reached", // Anthropic
		"specified api usage limits", "specified workspace api usage limits",
		"insufficient_quota", "credit_balance_exhausted", "spend_limit_exceeded", "billing_not_active", // OpenAI
		"credits are depleted",                                   // Gemini
		"used all available credits", "doesn't have any credits", // xAI
		"exceeded_current_quota_error",                 // Moonshot
		"arrearage", "bill is overdue", "freetieronly", // Qwen
		"insufficient balance", "insufficient_user_quota", "余额不足", "欠费", // DeepSeek, gateways
	)
}

// saysQuotaUsedUp reports a limit that is counted in hours or days, so that waiting a minute is no use.
func (f *Fault) saysQuotaUsedUp() bool {
	return f.hasCode(1304, 1308, 1309, 1310, 2056) || f.says( // Z.ai, MiniMax
		"perday",                        // in the id of a Gemini quota
		"free-models-per-day",           // OpenRouter
		"free allocated quota exceeded", // Qwen
	)
}

func (f *Fault) saysTooLong() bool {
	return f.hasCode(1261) || f.says( // Z.ai
		"prompt is too long", "request_too_large", "exceed context limit", // Anthropic
		"context_length_exceeded", "context window", // OpenAI, MiniMax
		"context length",                      // vLLM, OpenRouter, DeepSeek, Ollama, Mistral, LM Studio
		"exceed_context_size", "context size", // llama.cpp
		"maximum model length", "max_model_len", // vLLM
		"prompt too long",                                                       // Ollama
		"input token count",                                                     // Gemini
		"input is too long",                                                     // Bedrock
		"maximum prompt length",                                                 // xAI
		"reduce the length of the messages",                                     // Groq
		"model token limit",                                                     // Kimi
		"context_window_exceeded",                                               // Z.ai
		"range of input length",                                                 // Qwen
		"maximum allowed input length", "prompt token count", "too many tokens", // gateways
	)
}

func (f *Fault) saysBadImage() bool {
	return f.says("image", "multimodal", "vision", "图片") ||
		f.says("pdf", "'document'", `"document"`, "input_file", "file_data", "invalid_file", "unsupported_file")
}

func (f *Fault) saysBadThinking() bool {
	return f.says("bound to a different conversation") ||
		f.says("encrypted_content", "encrypted content", "of type 'reasoning'") ||
		f.says("signature", "cannot be modified") && f.says("thinking", "thought")
}

func (f *Fault) saysNoModel() bool {
	if f.hasCode(1211) || f.says("deploymentnotfound", "model_decommissioned", "模型不存在") { // Z.ai, Azure, Groq
		return true
	}
	return f.says("model") && (f.status == http.StatusNotFound ||
		f.says("not found", "not exist", "not a valid model", "invalid model", "unknown model", "model_not_found"))
}
