package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/agent/session"
	"chela/internal/assistant/hub"
	"chela/internal/assistant/task"
	"chela/internal/base/clip"
	"chela/internal/runner/approval"
	"chela/internal/runner/recall"
	"chela/internal/sandbox"
	"chela/internal/state"
	"chela/internal/state/chats"
	"chela/internal/state/home"
	"chela/internal/state/store"
)

// A nanoClaw is an import from NanoClaw.
type nanoClaw struct {
	from   sourceDir
	report *Report
	ledger *ledger
	files  *files
	tasks  *tasks
	state  *state.State
	hub    *hub.Hub
	mounts sandbox.Rules

	db   nanoDatabase
	name string // the assistant's
	zone string

	folders map[string]string     // the groups that were carried, by their folders there
	lanes   map[string]store.Lane // by their chats' ids there
}

// NanoClaw imports from a checkout of NanoClaw 1.
func NanoClaw(ctx context.Context, m *move) error {
	env, err := readOwn(m.from.resolve(".env"))
	if err != nil {
		return err
	}
	db, err := openNanoDatabase(ctx, m.from.resolve("store"), m.scratch)
	if err != nil {
		return err
	}
	defer db.sql.Close()
	n := &nanoClaw{
		from: m.from, report: m.report, ledger: m.ledger, files: m.files, tasks: m.tasks,
		state: m.state, hub: m.hub, mounts: m.mounts,
		db: db, name: cmp.Or(parseEnv(env)["ASSISTANT_NAME"], "Andy"), zone: parseEnv(env)["TZ"],
		folders: map[string]string{home.Global: home.Global}, lanes: map[string]store.Lane{},
	}
	if _, err := time.LoadLocation(n.zone); err != nil {
		n.zone = "" // NanoClaw too falls back on the machine's
	}
	m.settings.set("assistant.name", parseEnv(env)["ASSISTANT_NAME"])
	m.settings.set("assistant.timezone", n.zone)
	for _, step := range []func(context.Context) error{n.addGroups, n.addFiles, n.addTasks, n.addMessages} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if !exists(m.from.resolve(filepath.Dir(senderPolicyFile))) {
		m.report.leave("any sender lists", "there is no %s, so everyone in a group's chat is heard; "+
			"if it is on another machine, limit each chat with chela group add --senders",
			filepath.Dir(senderPolicyFile))
	}
	m.from.leaveFiles("keys and logins stay; run chela auth set and chela channel add", ".env", "store/auth")
	m.from.leaveFiles("each chat starts a new session, and recall finds its old messages", "data/sessions")
	m.from.leaveFiles("put those that you wrote in "+m.files.target.Path("skills"), "container/skills")
	return nil
}

// nanoAddress returns a chat's id as an address, which may be of no channel.
func nanoAddress(jid string) chats.Address {
	switch prefix, id, ok := strings.Cut(jid, ":"); {
	case !ok:
		return chats.Address("whatsapp:" + jid)
	case prefix == "tg":
		return chats.Address("telegram:" + id)
	case prefix == "dc":
		return chats.Address("discord:" + id)
	}
	return chats.Address(jid)
}

func (n *nanoClaw) addGroups(ctx context.Context) error {
	return n.db.each(ctx, "registered_groups", func(r row) error {
		address := nanoAddress(r["jid"])
		group := r["folder"]
		isMain, flagged := r["is_main"]
		if isMain == "1" || !flagged && group == home.Main {
			group = home.Main
		} else if strings.EqualFold(group, home.Main) {
			group = "nanoclaw-main" // the name alone gave it no rights
		}
		if err := n.addGroup(r["folder"], group, address); err != nil {
			n.report.leave("the group "+r["folder"]+", with its files, tasks and messages", "%v", err)
			return nil
		}
		g, err := n.state.Store.Group(group)
		if err != nil {
			return err
		}
		n.folders[r["folder"]] = g.Name
		n.lanes[r["jid"]] = store.Lane{Group: g.Name, Chat: address, Session: session.NewName()}
		n.addChat(g.Name, address, r)
		n.addMounts(g.Name, r["container_config"])
		return nil
	})
}

// addGroup does not join a chat to a group of the owner's that merely has the
// same name, since its people would then reach all that the group has.
func (n *nanoClaw) addGroup(source, groupName string, address chats.Address) error {
	if err := home.CheckGroupName(source); err != nil {
		return err
	}
	var chat store.Chat
	var group store.Group
	var found bool
	err := n.state.Store.Read(func(tx *store.Tx) {
		group, found = tx.Group(groupName)
		chat = tx.Chat(address)
	})
	what := "NanoClaw's group " + source + " as " + groupName
	// A group that was made under the name of a removed one has another id.
	identity := func(g store.Group) string { return fmt.Sprint(what, ", which has the id ", g.ID) }
	switch {
	case err != nil:
		return err
	case n.ledger.has[what] && !n.ledger.has[identity(group)]:
		return errors.New("you have removed it since it was imported")
	case n.ledger.has[what]:
		n.report.Already++
		return nil
	case chat.Group != "" && !strings.EqualFold(chat.Group, groupName):
		return fmt.Errorf("its chat is attached to your group %s", chat.Group)
	case found && groupName != home.Main && chat.Group == "":
		return fmt.Errorf("you have a group of that name; "+
			"to join the two, run chela group add %s --chat %s and import again", groupName, address)
	}
	err = n.ledger.commit(what, func(tx *store.Tx) {
		if !found {
			tx.SaveGroup(store.Group{Name: groupName})
			group, _ = tx.Group(groupName)
		}
		tx.Mark(markPrefix + identity(group))
	})
	if err != nil {
		return err
	}
	n.ledger.has[identity(group)] = true
	n.report.carried("%s", what)
	return nil
}

// addChat attaches a group's chat. It lists what differs here every time,
// because the import that attached it may have ended without a report.
func (n *nanoClaw) addChat(group string, address chats.Address, r row) {
	what := fmt.Sprintf("the chat %s in %s", address, group)
	_, person, err := n.hub.Parse(string(address))
	if err != nil {
		n.report.leave(what, "%v", err)
		return
	}
	chat := store.Chat{
		Address: address, Name: clip.Line(r["name"], maxName), Group: group,
		Private: person != "", AttachedAt: time.Now(),
	}
	if !n.ledger.once(what, func() error { return n.attach(what, chat, r) }) {
		return
	}
	switch {
	case group == home.Main && !n.hasOwner(person, address.Channel()):
		owner := cmp.Or(person, chats.Person(address.Channel()+":YOUR-ID"))
		n.report.leave("who may speak in main", "an import makes no owner; run chela owner add %s", owner)
	case group != home.Main && chat.Private && r["requires_trigger"] != "0":
		n.report.leave("the trigger in "+string(address), "a private chat needs none in Chela")
	}
}

// hasOwner reports whether a private chat's person, or else anyone on its channel, is an owner.
func (n *nanoClaw) hasOwner(person chats.Person, channelName string) bool {
	owners, _ := store.Get(n.state.Store, (*store.Tx).Owners) // at worst the advice is not needed
	return slices.ContainsFunc(owners, func(owner chats.Person) bool {
		return owner == person || person == "" && strings.HasPrefix(string(owner), channelName+":")
	})
}

func (n *nanoClaw) attach(what string, chat store.Chat, r row) error {
	if chat.Group != home.Main {
		chat.NoTrigger = r["requires_trigger"] == "0"
		trigger := cmp.Or(clip.Line(r["trigger_pattern"], maxName), "@"+n.name)
		if trigger != "@"+n.state.Config.Current().Assistant.Name {
			chat.Trigger = trigger
		}
		senders, err := n.senders(r["jid"], chat.Address)
		if err != nil {
			return err
		}
		chat.Senders = senders
	}
	return n.ledger.commit(what, func(tx *store.Tx) {
		if tx.Chat(chat.Address).Group != "" {
			tx.Fail(errAlready)
		}
		tx.SaveChat(chat)
	})
}

func (n *nanoClaw) addFiles(ctx context.Context) error {
	entries, err := os.ReadDir(n.from.resolve("groups"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	withoutLogs := under(func(top string) bool { return top != "logs" })
	var failures []error
	for _, entry := range entries {
		source := n.from.resolve("groups/" + entry.Name())
		group := n.folders[entry.Name()]
		if group == "" || !entry.IsDir() {
			n.report.leave(source, "it is not the folder of a group that was carried")
			continue
		}
		failures = append(failures, n.files.copy(ctx, source, groupDir(group), withoutLogs))
	}
	return cmp.Or(failures...)
}

func (n *nanoClaw) addTasks(ctx context.Context) error {
	return n.db.each(ctx, "scheduled_tasks", func(r row) error {
		if r["status"] == "completed" {
			return nil
		}
		j := job{
			name: "NanoClaw's task " + r["id"], group: n.folders[r["group_folder"]],
			chat: nanoAddress(r["chat_jid"]), paused: r["status"] != "active",
			Spec: task.Spec{
				ScheduleType: r["schedule_type"], ScheduleValue: r["schedule_value"], Zone: n.zone,
				Prompt: r["prompt"], Script: new(r["script"]), ContextMode: r["context_mode"],
			},
		}
		if due, err := time.Parse(time.RFC3339, r["next_run"]); err == nil {
			j.due = due
			if j.ScheduleType == "once" {
				j.ScheduleValue = due.Format(time.RFC3339) // whatever zone NanoClaw ran in
			}
		}
		chat, err := store.Get(n.state.Store, func(tx *store.Tx) store.Chat { return tx.Chat(j.chat) })
		if err != nil {
			return err
		}
		if chat.Group == "" || chat.Group != j.group && j.group != home.Main {
			n.report.leave(j.name, "its chat %s is not attached to its group; %s", j.chat, j.words())
		} else {
			n.tasks.add(j)
		}
		return nil
	})
}

const (
	maxName      = 100
	maxMessage   = 128 << 10
	messageBatch = 2000 // a transaction, so that a running Chela never waits long
)

func (n *nanoClaw) addMessages(ctx context.Context) error {
	var batch []row
	var added, strays int
	flush := func(write func(func(*store.Tx)) error) error {
		defer func() { batch = batch[:0] }()
		return write(func(tx *store.Tx) {
			for _, r := range batch {
				if n.addMessage(tx, r) {
					added++
				} else {
					n.report.Already++
				}
			}
		})
	}
	err := n.db.each(ctx, "messages", func(r row) error {
		if _, carried := n.lanes[r["chat_jid"]]; !carried {
			strays++
			return nil
		}
		batch = append(batch, r)
		if len(batch) == messageBatch {
			return flush(n.state.Store.WriteUnsynced)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := flush(n.state.Store.Write); err != nil {
		return err
	}
	if strays > 0 {
		n.report.leave(fmt.Sprintf("messages (%d)", strays), "their chats are in no group that was carried")
	}
	if added > 0 {
		n.report.carried("messages (%d), for recall to find", added)
	}
	if n.files.dryRun {
		return nil
	}
	return recall.IndexMessages(ctx, n.state.Store)
}

// addMessage stores a message as one that needs no answer, and reports whether it is new.
func (n *nanoClaw) addMessage(tx *store.Tx, r row) bool {
	// Not the channel's own key: with another bot, Telegram counts from 1 again.
	// The time comes first so that the index grows at one place, which is far quicker.
	source := "nanoclaw " + r["timestamp"] + " " + r["chat_jid"] + " " + r["id"]
	if n.files.dryRun {
		_, known := tx.MessageFrom(source)
		return !known
	}
	lane := n.lanes[r["chat_jid"]]
	if lane.ID == 0 {
		lane = tx.EnsureLane(lane)
		n.lanes[r["chat_jid"]] = lane
	}
	message := store.Message{
		Lane: lane.ID, Kind: store.FromPerson,
		Sender:      chats.Person(lane.Chat.Channel() + ":" + clip.Line(r["sender"], maxName)),
		SenderName:  clip.Line(r["sender_name"], maxName),
		QuoteSender: clip.Line(r["reply_to_sender_name"], maxName),
		QuoteText:   clip.Short(r["reply_to_message_content"], maxMessage),
		Text:        approval.Conceal(clip.Short(r["content"], maxMessage)),
	}
	message.SentAt, _ = time.Parse(time.RFC3339, r["timestamp"]) // a bad time is none
	if r["is_bot_message"] == "1" || strings.HasPrefix(message.Text, n.name+":") {
		message.Kind = store.FromAssistant
		message.Sender = ""
		message.SenderName = n.name
	}
	return tx.AddImported(source, message)
}
