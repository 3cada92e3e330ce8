package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"chela/internal/fake/model"
	"chela/internal/fake/telegram"
	"chela/internal/state/config"
)

// What the bill is made of. Prices are US dollars for a token.
const (
	inputPrice    = 2e-6
	outputPrice   = 10e-6
	cachedShare   = 0.1
	bytesPerToken = 4
	replyTokens   = 100
	summaryTokens = 600

	messageWords = 25
	replyWords   = 80
	summaryWords = 500
	resultBytes  = 8 << 10

	inDollars = "$%.2f"
	// peerBill is what PicoClaw (cf67dd38) costs in the fortnight.
	peerBill = 5.25
)

// A cachePlan is how long a provider keeps a prompt, and what it multiplies the price of new input by.
type cachePlan struct {
	life  time.Duration
	write float64
}

var (
	shortCache = cachePlan{5 * time.Minute, 1.25}
	hourCache  = cachePlan{time.Hour, 2}
)

// A rhythm is a way of chatting: bursts of messages a minute apart, with pauses between them.
type rhythm struct {
	name      string
	messages  int
	bursts    []int // their lengths, in turn
	pause     time.Duration
	toolEvery int // one message in so many makes a tool call; zero for none
}

var (
	fortnight    = rhythm{"a fortnight's chat", 336, []int{4}, 4 * time.Hour, 3}
	otherRhythms = []rhythm{
		{"a message every hour", 168, []int{1}, 61 * time.Minute, 3},
		{"a message every 20 minutes", 96, []int{1}, 20 * time.Minute, 3},
		{"one long sitting", 168, []int{168}, 0, 3},
		{"long evenings, without tools", 150, []int{30}, 24 * time.Hour, 0},
		{"uneven bursts, with many tools", 120, []int{1, 9, 2, 1, 22, 5}, 2 * time.Hour, 2},
		{"one day, without tools", 24, []int{4}, 2 * time.Hour, 0},
	}
)

func (b *bench) fortnightBill(ctx context.Context) error {
	ours, err := b.bill(ctx, b.chela, fortnight, shortCache)
	if err == nil {
		b.report("The bill for "+fortnight.name, inDollars, target{ratio: 0.7},
			value{"Chela", ours}, value{"PicoClaw, on record", peerBill})
	}
	return err
}

// rhythmBills compares each rhythm's bill with the baseline's, and with Chela's own under a one-hour cache.
func (b *bench) rhythmBills(ctx context.Context) error {
	for _, chat := range append([]rhythm{fortnight}, otherRhythms...) {
		ours, err := b.bill(ctx, b.chela, chat, shortCache)
		if err != nil {
			return err
		}
		if b.baseline != "" {
			before, err := b.bill(ctx, b.baseline, chat, shortCache)
			if err != nil {
				return err
			}
			b.report("The bill for "+chat.name, inDollars, target{ratio: 1},
				value{"Chela", ours}, value{"the baseline", before})
		}
		longer, err := b.bill(ctx, b.chela, chat, hourCache)
		if err != nil {
			return err
		}
		b.report("With a one-hour cache, "+chat.name, inDollars, target{},
			value{"Chela", longer}, value{"five minutes", ours})
	}
	return nil
}

// bill has a chat with a Chela binary, and prices its requests. No time passes
// in a pause: cache_seconds is zero for the message after it, which Chela reads
// as an expired cache.
func (b *bench) bill(ctx context.Context, binary string, chat rhythm, cache cachePlan) (float64, error) {
	r, err := b.newPaidChela(ctx, binary)
	if err != nil {
		return 0, err
	}
	defer r.stop()
	provider := &billingModel{cache: cache}
	r.script.replace(provider.answer)
	r.script.condenseWith(provider.condense)
	setCache := func(life time.Duration) error {
		if binary == b.baseline {
			return nil // it need not know the setting
		}
		return config.Set(r.home(), "providers.local.cache_seconds", fmt.Sprint(life.Seconds()))
	}
	var burst, left int // how many bursts have begun, and how many messages the last still has
	for n := range b.scaled(chat.messages) {
		life := time.Hour
		if left == 0 {
			left = chat.bursts[burst%len(chat.bursts)]
			burst++
			if chat.pause > cache.life {
				rest(ctx, pace) // for a summary that is being written
				provider.expire()
				life = 0
			}
		}
		left--
		if err := setCache(life); err != nil {
			return 0, err
		}
		reply := prose(2*n+1, replyWords)
		provider.expect(reply, chat.toolEvery > 0 && n%chat.toolEvery == 0)
		r.telegram.Post(telegram.Incoming{From: owner, Text: prose(2*n, messageWords)})
		if _, err := r.await(ctx, map[int64]string{owner: reply}); err != nil {
			return 0, err
		}
	}
	rest(ctx, pace)
	return provider.total()
}

// newPaidChela starts a Chela whose model has a price, as a hosted one has, and gives it a page to read.
func (b *bench) newPaidChela(ctx context.Context, binary string) (*rig, error) {
	r, err := b.newChela(ctx, "Chela", binary)
	if err != nil {
		return nil, err
	}
	const paid = `[{"id": "bench", "context_window": 200000, "price": {"input": 2, "output": 10}}]`
	err = errors.Join(
		config.Set(r.home(), "providers.local.models", paid),
		config.Set(r.home(), "agents.defaults.daily_budget_usd", "1000"), // all the days are one
		os.MkdirAll(filepath.Join(r.dir, r.workspace), 0o700),
		os.WriteFile(filepath.Join(r.dir, r.workspace, "page"), []byte(prose(-1, resultBytes)[:resultBytes]), 0o600),
	)
	if err != nil {
		return nil, err
	}
	_, err = r.launch(ctx)
	return r, err
}

// A billingModel plays the model, and adds up the price of what it is sent.
type billingModel struct {
	cache cachePlan

	mu       sync.Mutex
	cached   []model.Request // the latest, since the cache last expired
	dollars  float64
	reply    string
	mustCall bool
	failure  error
}

// maxCached is enough, because a request shares most with one of the few before it.
const maxCached = 3

func (m *billingModel) expect(reply string, mustCall bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reply = reply
	m.mustCall = mustCall
}

func (m *billingModel) expire() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cached = nil
}

func (m *billingModel) total() (float64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.dollars, m.failure
}

func (m *billingModel) answer(q model.Request) model.Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.charge(q, replyTokens)
	for _, result := range q.LastResults() {
		if text := result.Content.Text(); len(text) < resultBytes-1 {
			m.failure = fmt.Errorf("the tool gave %q in place of the page", text)
		}
	}
	if m.mustCall {
		m.mustCall = false
		return step{tool: "bash", arguments: object{"command": "cat page"}}.reply()
	}
	return model.Reply{Text: m.reply}
}

func (m *billingModel) condense(q model.Request) model.Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.charge(q, summaryTokens)
	return model.Reply{Text: prose(-len(q.Body), summaryWords)}
}

func (m *billingModel) charge(q model.Request, outputTokens float64) {
	cached := 0
	for _, earlier := range m.cached {
		shared, _ := q.SharedPrefix(earlier)
		cached = max(cached, shared)
	}
	fresh := len(q.Prompt()) - cached
	m.dollars += (float64(cached)*cachedShare+float64(fresh)*m.cache.write)/bytesPerToken*inputPrice +
		outputTokens*outputPrice
	m.cached = append(m.cached[max(0, len(m.cached)+1-maxCached):], q)
}

// prose returns words of about the length that English has. Each seed gives others.
func prose(seed, words int) string {
	vocabulary := strings.Fields("the of and we about garden tomorrow meeting would because train dinner with " +
		"should project weekend that letter before school think price later doctor is for another morning")
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	text := make([]string, words)
	for i := range text {
		text[i] = vocabulary[random.IntN(len(vocabulary))]
	}
	return strings.Join(text, " ")
}
