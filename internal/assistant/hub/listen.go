package hub

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"chela/internal/base/worker"
	"chela/internal/channel"
	"chela/internal/state/store"
)

const (
	maxReconnectPause = 2 * time.Minute
	alertAfter        = 10 * time.Minute // of silence from the service
	heardEvery        = 25 * time.Second // how often being alive is written down
	menuTimeout       = 10 * time.Second
)

// A Listener is the assistant's side of the channels.
type Listener interface {
	// Take stores a batch from the named channel as part of tx.
	Take(tx *store.Tx, name string, batch channel.Batch)
	// Down tells the owner, as part of tx, that a channel stays down.
	Down(tx *store.Tx, name string, cause error)
}

// Listen keeps every channel that is set up connected until ctx ends. refresh
// makes it look for new secrets; wait returns when all have disconnected.
func (h *Hub) Listen(ctx context.Context, l Listener) (refresh, wait func()) {
	connections := map[string]*connection{}
	for _, kind := range h.kinds {
		connections[kind.Name] = &connection{hub: h, listener: l, name: kind.Name}
	}
	run := func(ctx context.Context, name string, woken <-chan struct{}) { connections[name].run(ctx, woken) }
	set := worker.New(run, nil)
	set.Start(ctx)
	var boards sync.WaitGroup
	for name, board := range h.boards {
		boards.Go(func() {
			if err := board.Receive(ctx, "", nil); err != nil {
				h.state.Log.Error("channel stopped", "channel", name, "error", err)
			}
		})
	}
	refresh = func() {
		for name := range connections {
			set.Wake(name)
		}
		for _, board := range h.boards {
			board.Wake()
		}
	}
	refresh()
	return refresh, func() {
		set.Wait()
		boards.Wait()
	}
}

// A connection is one channel's, through all its reconnections. It is the
// channel's [channel.Inbox].
type connection struct {
	hub      *Hub
	listener Listener
	name     string
	warned   string // why it was last skipped

	menu   []channel.MenuItem // as it was last set
	menuOf channel.Channel

	mu        sync.Mutex
	heardAt   time.Time
	writtenAt time.Time
	downSince time.Time
	alerted   bool
}

func (l *connection) run(ctx context.Context, woken <-chan struct{}) {
	log := l.hub.state.Log.With("channel", l.name)
	refusals := 0 // permanent failures in a row
	for failures := 1; ctx.Err() == nil; failures++ {
		c, err := l.hub.Channel(l.name)
		if err != nil {
			if !errors.Is(err, ErrNotSetUp) && err.Error() != l.warned {
				log.Warn("channel skipped", "error", err)
			}
			l.warned = err.Error()
			return
		}
		started := time.Now()
		if err = l.connect(ctx, c, woken); err == nil || ctx.Err() != nil {
			continue
		}
		if time.Since(started) > maxReconnectPause {
			failures = 1
			refusals = 0
		}
		failure := channel.Classify(err)
		pause := max(worker.Backoff(failures, maxReconnectPause), failure.RetryAfter)
		l.down(err, failure.Permanent)
		if failure.Permanent {
			refusals++
			log.Error("channel needs the owner", "error", err)
		} else {
			log.Warn("channel disconnected", "error", err, "retry_in", pause)
		}
		// A wake-up may mean that the owner has acted, but also comes with much else.
		if woke := l.pause(ctx, c, pause, woken); failure.Permanent && !woke {
			worker.Sleep(ctx, worker.SlowBackoff(refusals), woken)
		}
	}
}

// pause waits for d, or until new secrets have replaced the channel, and reports
// whether a wake-up came.
func (l *connection) pause(ctx context.Context, c channel.Channel, d time.Duration, woken <-chan struct{}) (woke bool) {
	for over := time.After(d); ; {
		select {
		case <-over:
			return woke
		case <-ctx.Done():
			return woke
		case <-woken:
			woke = true
			if l.replaced(c) {
				return true
			}
		}
	}
}

func (l *connection) replaced(c channel.Channel) bool {
	current, _ := l.hub.Channel(l.name) // one that is no longer set up is replaced by none
	return current != c
}

// connect receives until the connection fails, or returns nil once new secrets
// have replaced the channel.
func (l *connection) connect(ctx context.Context, c channel.Channel, woken <-chan struct{}) error {
	state, err := store.Get(l.hub.state.Store, func(tx *store.Tx) store.Channel { return tx.Channel(l.name) })
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- worker.Contain(func() error { return c.Receive(ctx, state.Cursor, l) }) }()

	started := time.Now()
	watch := time.NewTicker(alertAfter / 2)
	defer watch.Stop()
	for {
		l.updateMenu(ctx, c)
		select {
		case err := <-ended:
			if err == nil {
				err = errors.New("the service closed the connection")
			}
			return err
		case <-woken:
			if l.replaced(c) {
				cancel()
				<-ended
				return nil
			}
		case <-watch.C:
			if l.silentSince(started) > alertAfter/2 {
				cancel()
				<-ended
				return errors.New("the service has gone silent")
			}
		}
	}
}

// updateMenu sets the channel's menu, unless this process has set the same one.
func (l *connection) updateMenu(ctx context.Context, c channel.Channel) {
	keeper, ok := c.(channel.MenuKeeper)
	if !ok {
		return
	}
	menu := l.hub.Menu()
	if l.menuOf == c && slices.Equal(menu, l.menu) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, menuTimeout)
	defer cancel()
	err := worker.Contain(func() error { return keeper.SetMenu(ctx, menu) })
	if err != nil {
		l.hub.state.Log.Debug("cannot set the menu of commands", "channel", l.name, "error", err)
	}
	if err == nil || channel.Refused(err) {
		l.menu = menu
		l.menuOf = c
	}
}

func (l *connection) silentSince(started time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(time.Since(started), time.Since(l.heardAt))
}

// Store implements [channel.Inbox].
func (l *connection) Store(_ context.Context, batch channel.Batch) error {
	return l.hub.state.Store.Write(func(tx *store.Tx) {
		l.listener.Take(tx, l.name, batch)
		if batch.Cursor != "" {
			state := tx.Channel(l.name)
			state.Cursor = batch.Cursor
			tx.SaveChannel(state)
		}
	})
}

// Heard implements [channel.Inbox].
func (l *connection) Heard() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heardAt = time.Now()
	if l.downSince.IsZero() && time.Since(l.writtenAt) < heardEvery {
		return
	}
	if l.writtenAt.IsZero() || !l.downSince.IsZero() {
		l.hub.state.Log.Info("channel connected", "channel", l.name)
	}
	l.update(func(tx *store.Tx, state *store.Channel) {
		if state.Problem != "" {
			tx.AddEvent(l.name, "came back")
		}
		state.HeardAt = l.heardAt
		state.Problem = ""
	})
	l.writtenAt = l.heardAt
	l.downSince = time.Time{}
	l.alerted = false
}

// down records a failed connection, and alerts the owner once if it lasts.
func (l *connection) down(cause error, permanent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.update(func(tx *store.Tx, state *store.Channel) {
		if state.Problem == "" {
			tx.AddEvent(l.name, "went down: "+cause.Error())
		}
		if l.downSince.IsZero() {
			l.downSince = time.Now()
		}
		state.Problem = cause.Error()
		if !l.alerted && (permanent || time.Since(l.downSince) >= alertAfter) {
			l.listener.Down(tx, l.name, cause)
			tx.After(func() { l.alerted = true })
		}
	})
}

func (l *connection) update(change func(*store.Tx, *store.Channel)) {
	err := l.hub.state.Store.WriteUnsynced(func(tx *store.Tx) {
		state := tx.Channel(l.name)
		change(tx, &state)
		tx.SaveChannel(state)
	})
	if err != nil {
		l.hub.state.Log.Warn("cannot record a channel's health", "channel", l.name, "error", err)
	}
}
