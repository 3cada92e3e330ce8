package signal

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

const maxString = 20_000_000

type request struct {
	Version string `json:"jsonrpc"`
	ID      any    `json:"id"`
	Method  string `json:"method"`
	Params  params `json:"params"`
}

// params are those of every method that the fake has. It refuses any other, which
// the real daemon would ignore, so that a misspelt one is noticed.
type params struct {
	Account         *string  `json:"account"`
	Recipient       []string `json:"recipient"`
	GroupID         []string `json:"groupId"`
	Message         string   `json:"message"`
	TextStyles      []string `json:"textStyles"`
	Attachments     []string `json:"attachments"`
	NotifySelf      bool     `json:"notifySelf"`
	VoiceNote       bool     `json:"voiceNote"`
	EditTimestamp   int64    `json:"editTimestamp"`
	QuoteTimestamp  int64    `json:"quoteTimestamp"`
	QuoteAuthor     string   `json:"quoteAuthor"`
	QuoteMessage    string   `json:"quoteMessage"`
	TargetTimestamp int64    `json:"targetTimestamp"`
	ID              string   `json:"id"`
	AllRecipients   bool     `json:"allRecipients"`
	MaxMessages     *int     `json:"maxMessages"`
	Timeout         float64  `json:"timeout"`
	DeviceLinkURI   string   `json:"deviceLinkUri"`
	DeviceName      string   `json:"deviceName"`
}

type refusal struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    object `json:"data"`
}

func userError(why string) *refusal { return &refusal{Code: -1, Message: why} }

// A Fault is a way for one call to go wrong.
type Fault struct {
	Result     string // every recipient gives this, such as "NETWORK_FAILURE"
	RetryAfter int    // seconds, with "RATE_LIMIT_FAILURE"
	Drop       bool   // carry out the call, then drop the connection
	Hang       bool   // never answer
}

func (f Fault) refusal() *refusal {
	r := userError("Failed to send message")
	result := object{"type": f.Result}
	switch f.Result {
	case "IDENTITY_FAILURE":
		r.Code = -4
	case "RATE_LIMIT_FAILURE":
		r.Code = -5
		result["retryAfterSeconds"] = f.RetryAfter
	}
	r.Data = object{"response": object{"timestamp": 1, "results": []object{result}}}
	return r
}

// handle answers one line, and reports whether the connection stays open.
func (s *Server) handle(c *client, line []byte) bool {
	var req request
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&req); err != nil || req.Version != "2.0" {
		c.out = append(c.out, object{"id": nil, "error": refusal{Code: -32600, Message: "invalid request"}})
		return true
	}
	if slices.ContainsFunc(req.Params.Attachments, func(a string) bool { return len(a) > maxString }) {
		return false
	}
	fault := s.Call(req.Method)
	if fault.Hang {
		return true
	}
	answer := object{"id": req.ID}
	if fault.Result != "" {
		answer["error"] = fault.refusal()
	} else if result, err := s.dispatch(c, req.Method, req.Params); err != nil {
		answer["error"] = err
	} else {
		answer["result"] = result
	}
	if !fault.Drop && req.ID != nil {
		c.out = append(c.out, answer)
	}
	return !fault.Drop
}

func (s *Server) dispatch(c *client, method string, p params) (any, *refusal) {
	switch {
	case !s.config.Single && p.Account != nil && (*p.Account != Number || !s.linked):
		return nil, &refusal{Code: -32602, Message: "Specified account does not exist"}
	case method == "version":
		return object{"version": "0.14.6"}, nil
	case method == "startLink" && !s.config.Single:
		s.linkURI = "sgnl://linkdevice?uuid=fake&pub_key=fake"
		return object{"deviceLinkUri": s.linkURI}, nil
	case method == "finishLink" && !s.config.Single:
		return s.finishLink(p)
	case !s.linked:
		return nil, &refusal{Code: -32602, Message: "Method requires valid account parameter"}
	case method == "subscribeReceive":
		return s.subscribe(c), nil
	case method == "listContacts":
		return listContacts(p), nil
	case method == "listDevices":
		return []object{{"id": 1}}, nil
	}
	handler, ok := map[string]func(params) (any, *refusal){
		"send":          s.send,
		"sendTyping":    s.sendTyping,
		"remoteDelete":  s.remoteDelete,
		"getAttachment": s.getAttachment,
		"receive":       s.receive,
	}[method]
	if !ok {
		return nil, &refusal{Code: -32601, Message: "Method not implemented"}
	}
	return handler(p)
}

// finishLink acts as if the code was scanned at once.
func (s *Server) finishLink(p params) (any, *refusal) {
	switch {
	case !strings.HasPrefix(p.DeviceLinkURI, "sgnl:") || p.DeviceLinkURI != s.linkURI:
		return nil, userError("Unknown device link uri.")
	case s.linked:
		return nil, userError("The user " + Number + " already exists\nDelete \"data/1\" before trying again.")
	}
	s.linked = true
	s.linkURI = ""
	return object{"number": Number}, nil
}

// listContacts knows only the account itself, which is not among its own contacts.
func listContacts(p params) []object {
	if !p.AllRecipients || !slices.Contains(p.Recipient, Number) {
		return []object{}
	}
	return []object{{"number": Number, "uuid": UUID}}
}
