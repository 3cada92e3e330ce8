package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"chela/internal/runner/memory"
	"chela/internal/state/models"
)

// A program says how to ask Chela, or the peer, for the things that both can do.
type program struct {
	serve   string
	oneShot func(prompt, session string) []string
	shell   func(command string) (tool string, arguments object)
	// The memory file lies at memory in the shell's folder, which is workspace under HOME.
	workspace, memory string
}

type object = map[string]any

// standIn names the baseline where it takes the place of the peer.
const standIn = "an earlier Chela"

// contenders returns Chela, and then the peer or else the baseline if there is one, each in a new home.
func (b *bench) contenders(ctx context.Context) ([]*rig, error) {
	ours, err := b.newChela(ctx, "Chela", b.chela)
	if err != nil {
		return nil, err
	}
	var other *rig
	switch {
	case b.picoclaw != "":
		other, err = b.newPicoClaw(ctx)
	case b.baseline != "":
		other, err = b.newChela(ctx, standIn, b.baseline)
	default:
		return []*rig{ours}, nil
	}
	return []*rig{ours, other}, err
}

// newChela sets only where the fakes are and who the owner is. A model on
// loopback has no price, so its calls are metered but spend no budget.
func (b *bench) newChela(ctx context.Context, name, binary string) (*rig, error) {
	return b.newChelaWith(ctx, name, binary, 131_072) // the window that the peer assumes
}

func (b *bench) newChelaWith(ctx context.Context, name, binary string, window int) (*rig, error) {
	r, err := b.newRig(name, binary, program{
		serve:     "serve",
		oneShot:   func(prompt, _ string) []string { return []string{"-p", prompt} },
		shell:     func(command string) (string, object) { return "bash", object{"command": command} },
		workspace: ".chela/groups/main", memory: memory.MainFile,
	})
	if err != nil {
		return nil, err
	}
	r.env = append(r.env, "TELEGRAM_BOT_TOKEN="+r.telegram.Token)
	err = writeJSON(r.home().Path("config.json"), object{
		"agents":   object{"defaults": object{"model": "local/bench"}},
		"channels": object{"telegram": object{"api_url": r.telegram.URL}},
		"providers": object{"local": object{
			"base_url": r.model.BaseURL(models.OpenAICompletions),
			"models":   []object{{"id": "bench", "context_window": window}},
		}},
	})
	if err != nil {
		return nil, err
	}
	return r, attach(ctx, r, "main", owner)
}

func attach(ctx context.Context, chela *rig, group string, chat int64) error {
	_, err := chela.run(ctx, "group", "add", group, "--chat", fmt.Sprint("telegram:", chat))
	return err
}

// attachChats gives each of n new private chats a group of its own.
func attachChats(ctx context.Context, chela *rig, n int) (chats []int64, err error) {
	for i := range int64(n) {
		if err := attach(ctx, chela, fmt.Sprint("group", i), 1000+i); err != nil {
			return nil, err
		}
		chats = append(chats, 1000+i)
	}
	return chats, nil
}

// newPicoClaw keeps what its onboard command writes, except for where the fakes
// are and for the two features that would call out: heartbeat and web search.
func (b *bench) newPicoClaw(ctx context.Context) (*rig, error) {
	r, err := b.newRig("PicoClaw", b.picoclaw, program{
		serve:     "gateway",
		oneShot:   func(prompt, session string) []string { return []string{"agent", "-m", prompt, "-s", session} },
		shell:     func(command string) (string, object) { return "exec", object{"action": "run", "command": command} },
		workspace: ".picoclaw/workspace", memory: "memory/MEMORY.md",
	})
	if err != nil {
		return nil, err
	}
	if _, err := r.run(ctx, "onboard"); err != nil {
		return nil, err
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(r.dir, ".picoclaw", "config.json")
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var settings object
	if err := json.Unmarshal(data, &settings); err != nil {
		return nil, err
	}
	merge(settings, object{
		"agents": object{"defaults": object{"model_name": "bench"}},
		"model_list": []object{{
			"model_name": "bench", "provider": "openai", "model": "bench",
			"api_base": r.model.BaseURL(models.OpenAICompletions), "api_keys": []string{"none"},
		}},
		"channel_list": object{"telegram": object{
			"enabled": true, "settings": object{"token": r.telegram.Token, "base_url": r.telegram.URL},
		}},
		"gateway":   object{"port": port},
		"heartbeat": object{"enabled": false},
		"tools":     object{"web": object{"enabled": false}},
	})
	return r, writeJSON(path, settings)
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func merge(settings, changes object) {
	for key, change := range changes {
		old, wasObject := settings[key].(object)
		if inner, isObject := change.(object); wasObject && isObject {
			merge(old, inner)
		} else {
			settings[key] = change
		}
	}
}

func writeJSON(path string, settings object) error {
	data, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
