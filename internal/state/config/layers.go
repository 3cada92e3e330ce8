package config

import (
	"reflect"
	"slices"

	"chela/internal/state/models"
	"chela/internal/state/netpolicy"
)

// An Origin is a layer that set a key.
type Origin struct {
	Key   string `json:"key"`
	Layer string `json:"layer"`
	Place string `json:"place,omitempty"` // FILE:LINE, a variable, a group, a session or a flag
}

// The layers that this package reads itself.
const (
	defaultLayer     = "default"
	homeLayer        = "home"
	environmentLayer = "environment"
	projectLayer     = "project"
)

// A Choice is a layer that an owner made by a command or a flag: a group's, a
// session's or a run's. What is empty in it changes nothing.
type Choice struct {
	Layer, Place string

	Model    string
	Thinking models.Level
	Engine   string
	Network  netpolicy.Mode
	Allow    []string // adds to the list
}

// With returns the settings with a choice laid over them.
func (c *Config) With(choice Choice) *Config {
	next := *c
	chosen := func(key string, given bool) bool {
		if given {
			next.record(Origin{key, choice.Layer, choice.Place})
		}
		return given
	}
	agent := &next.Agents.Defaults
	network := &next.Sandbox.Network
	if chosen("agents.defaults.model", choice.Model != "") {
		agent.Model = choice.Model
	}
	if chosen("agents.defaults.thinking", choice.Thinking != "") {
		agent.Thinking = choice.Thinking
	}
	if chosen("agents.defaults.engine", choice.Engine != "") {
		agent.Engine = choice.Engine
	}
	// Whoever starts a process with a network mode counts on it, as a supervisor does.
	pinned := network.Mode.IsStricter(choice.Network) && c.IsFromEnvironment("sandbox.network.mode")
	if chosen("sandbox.network.mode", choice.Network != "" && !pinned) {
		network.Mode = choice.Network
	}
	if chosen("sandbox.network.allow", len(choice.Allow) > 0) {
		network.Allow = slices.Concat(network.Allow, choice.Allow)
	}
	return &next
}

func (c *Config) record(o Origin) { c.origins = append(slices.Clip(c.origins), o) }

// Origins returns the layers that set a key, the weakest first.
func (c *Config) Origins(key string) []Origin {
	all := slices.Clone(c.withChannelOf(key).origins)
	found := slices.DeleteFunc(all, func(o Origin) bool { return o.Key != key })
	if len(found) == 0 {
		return []Origin{{Key: key, Layer: defaultLayer}}
	}
	return found
}

// IsSet reports whether any layer but the default sets a key.
func (c *Config) IsSet(key string) bool { return c.Origins(key)[0].Layer != defaultLayer }

// IsFromEnvironment reports whether a variable sets a key, so that the file has no say.
func (c *Config) IsFromEnvironment(key string) bool {
	return slices.ContainsFunc(c.origins, func(o Origin) bool { return o.Key == key && o.Layer == environmentLayer })
}

// union returns a list of texts, with those of another that it lacks.
func union(list, other reflect.Value) reflect.Value {
	all := slices.Clone(list.Interface().([]string))
	for _, text := range other.Interface().([]string) {
		if !slices.Contains(all, text) {
			all = append(all, text)
		}
	}
	return reflect.ValueOf(all)
}
