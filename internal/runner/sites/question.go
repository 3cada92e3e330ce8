package sites

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"chela/internal/base/clip"
	"chela/internal/runner/approval"
	"chela/internal/runner/links"
	"chela/internal/sandbox/egress"
	"chela/internal/state/netpolicy"
	"chela/internal/state/phrase"
	"chela/internal/state/store"
)

// As much as a person will check.
const (
	maxSites        = 8
	maxShownAddress = 300
	maxShownMethod  = 20
)

// openWebRequest is the request of the approval that a run takes to get the open web.
const openWebRequest = "the open web"

// WebOpened is the news of a late answer that grants the open web. Only the run that hears it may take the grant.
const WebOpened = "An owner opened the web until this run ends. Repeat what was refused, and finish with it now."

// A question puts some requests to an owner, one for each site.
type question struct {
	group     string
	requests  []egress.Request
	sealed    bool // it has been put, and takes no more requests
	offersWeb bool
	forTask   bool // "always" also settles the addresses, so that their links can be followed

	done chan struct{} // closed when the wait for the answer is over
	err  error         // why the requests are not allowed
}

func (q *question) add(request egress.Request) {
	if q.sealed || q.sites().Include(request.Site()) {
		return
	}
	q.requests = slices.DeleteFunc(q.requests, func(r egress.Request) bool { return request.Site().Includes(r.Site()) })
	if len(q.requests) < maxSites {
		q.requests = append(q.requests, request)
	}
}

// addNamed adds an address that nothing has asked for yet.
func (q *question) addNamed(request egress.Request) {
	isSame := func(r egress.Request) bool { return r.To == request.To }
	if !slices.ContainsFunc(q.requests, isSame) {
		request.Method = ""
		q.add(request)
	}
}

func (q *question) sites() (sites netpolicy.Sites) {
	for _, request := range q.requests {
		sites = append(sites, request.Site())
	}
	return sites
}

func (q *question) text(l phrase.Language) string {
	var lines, sites []string
	for _, request := range q.requests {
		lines = append(lines, describe(request, l))
		sites = append(sites, accessInWords(request, l))
	}
	who := l.Say("site.group", q.group)
	if q.forTask {
		who = l.Say("site.task", q.group)
	}
	text := l.Say("site.question", who, clip.Fenced(strings.Join(lines, "\n")), strings.Join(sites, l.Say("site.and")))
	if q.offersWeb {
		text += l.Say("site.open_web")
	}
	return text
}

func describe(r egress.Request, l phrase.Language) string {
	address := clip.Exact(clip.Short(r.Address, maxShownAddress))
	method := clip.Short(r.Method, maxShownMethod)
	switch {
	case r.Access == netpolicy.Connect:
		return l.Say("site.connection", address)
	case r.Method == "":
		return l.Say("site.named", address)
	case r.Size < 0:
		return l.Say("site.sends_unknown", method, address)
	}
	return l.Say("site.sends", method, address, r.Size)
}

func accessInWords(r egress.Request, l phrase.Language) string {
	host := clip.Code(r.Site().Host, maxShownAddress)
	switch r.Access {
	case netpolicy.Download:
		return l.Say("site.download", host)
	case netpolicy.Send:
		return l.Say("site.send", host)
	}
	return l.Say("site.connect", host)
}

// A proposal is what "always" grants, as an approval stores it.
type proposal struct {
	Group     string          `json:"group"`
	Sites     netpolicy.Sites `json:"sites"`
	Addresses []string        `json:"addresses,omitempty"`
}

func (q *question) proposal() string {
	p := proposal{Group: q.group, Sites: q.sites()}
	for _, r := range q.requests {
		if q.forTask && r.Access == netpolicy.Download && len(r.Address) <= maxShownAddress {
			p.Addresses = append(p.Addresses, r.Address)
		}
	}
	data, _ := json.Marshal(p) // it holds only text
	return string(data)
}

// grant gives a group the sites of a request, and returns them in words.
func grant(tx *store.Tx, request string) string {
	var p proposal
	tx.Fail(json.Unmarshal([]byte(request), &p))
	group := tx.MustGroup(p.Group)
	for _, site := range p.Sites {
		group.Sites = group.Sites.With(site)
	}
	tx.SaveGroup(group)
	links.Approved(p.Addresses).Add(tx, group.Name)
	return p.Sites.String()
}

// ask puts the question, and waits for the answer until ctx ends. A no is an error.
func (q *question) ask(ctx context.Context, asker approval.Asker) (store.Choice, error) {
	kind := store.ForSite
	if q.offersWeb {
		kind = store.ForRunSite
	}
	choice, err := asker.Await(ctx, kind, q.proposal(), q.text(asker.Language))
	switch {
	case errors.Is(err, approval.ErrAsked):
		return "", errWaiting
	case choice == store.No:
		return "", errDeclined
	}
	return choice, err
}

// CarryOut acts on an owner's yes to a question, and returns what the model is told if it is not waiting.
func CarryOut(tx *store.Tx, answered store.Approval) (news string) {
	if answered.Answer == store.Always {
		return "An owner approved " + grant(tx, answered.Request) + ". Repeat what was refused."
	}
	// The run that is waiting takes this, or else the one that the news wakes.
	answered.Request = openWebRequest
	answered.Granted = true
	tx.SaveApproval(answered)
	return WebOpened
}

// Settle asks about the downloads that a new task of a group will need, so that its
// first run finds them approved. It does not wait, and the answer wakes nobody.
func Settle(ctx context.Context, asker approval.Asker, group string, requests []egress.Request) error {
	if asker.Show == nil {
		return nobodyToAsk(group, requests[0])
	}
	q := &question{group: group, forTask: true}
	for _, request := range requests {
		q.addNamed(request)
	}
	asker.Lane = 0
	asker.Waiters = nil
	if _, err := q.ask(ctx, asker); !errors.Is(err, errWaiting) {
		return err
	}
	return nil
}
