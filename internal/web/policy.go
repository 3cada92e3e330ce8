package web

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"

	"chela/internal/config"
	"chela/internal/harness"
	"chela/internal/home"
	"chela/internal/store"
)

const policyKey = "tools.exec"

// servePolicy gives the policy as the file has it, so that saving it does not
// copy the environment's settings there.
func (s *server) servePolicy(w http.ResponseWriter, _ *http.Request, _ Credential) error {
	path := config.Path(s.Home)
	data, err := home.ReadText(path)
	if err != nil {
		return err
	}
	written, err := config.Parse(path, data, func(string) string { return "" })
	if err != nil {
		return err
	}
	overridden := !reflect.DeepEqual(written.Tools.Exec, s.Config.Current().Tools.Exec)
	return writeJSON(w, http.StatusOK, map[string]any{"policy": written.Tools.Exec, "overridden": overridden})
}

// A trial is a policy that is not saved, and a command to try it on.
type trial struct {
	Policy  json.RawMessage `json:"policy"`
	Command string          `json:"command"`
}

// readTrial also returns the settings that saving the policy would give.
func (s *server) readTrial(w http.ResponseWriter, r *http.Request) (t trial, settings *config.Config, err error) {
	if err := readJSON(w, r, &t); err != nil {
		return t, nil, err
	}
	settings, err = config.Parse("policy", []byte(`{"tools": {"exec": `+string(t.Policy)+`}}`), func(name string) string {
		if !strings.Contains(name, "_TOOLS_EXEC_") {
			return ""
		}
		return s.Getenv(name)
	})
	if err != nil {
		return t, nil, badRequest(errors.New(strings.TrimPrefix(err.Error(), "policy:1: ")))
	}
	return t, settings, nil
}

// serveSavePolicy sets the whole policy in one write, so no run sees half of it.
func (s *server) serveSavePolicy(w http.ResponseWriter, r *http.Request, c Credential) error {
	t, _, err := s.readTrial(w, r)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(t.Policy, "    ", "  ")
	if err != nil {
		return err
	}
	if err := config.Set(s.Home, policyKey, string(text)); err != nil {
		return badRequest(err)
	}
	s.Log.Info("the command policy was changed on the page", "login", c.ID)
	return s.servePolicy(w, r, c)
}

// serveVerdict asks a harness that has nothing but the unsaved settings.
func (s *server) serveVerdict(w http.ResponseWriter, r *http.Request, _ Credential) error {
	t, settings, err := s.readTrial(w, r)
	if err != nil {
		return err
	}
	judge := harness.Harness{Config: config.Source{Watched: home.Watch(config.Path(s.Home), func([]byte) (*config.Config, error) { return settings, nil })}}
	refusals := map[store.Origin]string{}
	for _, origin := range []store.Origin{store.Local, store.Remote} {
		refusals[origin] = ""
		if err := judge.CheckCommand(harness.Caller{Origin: origin}, store.Group{}, t.Command); err != nil {
			refusals[origin] = err.Error()
		}
	}
	return writeJSON(w, http.StatusOK, refusals)
}
