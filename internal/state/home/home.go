// Package home knows where Chela keeps things, and how to touch them safely.
//
// Most of the home is the host's alone. The folders that a sandbox can write
// are hostile: the host goes into them only through [Hostile].
package home

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The folder names that mean something to Chela.
const (
	Main   = "main"   // the group that administers the others
	Global = "global" // memory that every group reads; not a group
)

// HistoryFile holds what was typed at the terminal, as one JSON string to a line.
const HistoryFile = "history.jsonl"

// A Home is the absolute path of the folder that holds all of Chela's state.
type Home string

// Open returns the home that the environment names, making it if need be.
func Open(getenv func(string) string) (Home, error) {
	dir := getenv("CHELA_HOME")
	if dir == "" {
		user := getenv("HOME")
		if user == "" {
			return "", errors.New("neither CHELA_HOME nor HOME is set; set one to say where Chela keeps its files")
		}
		dir = filepath.Join(user, ".chela")
	}
	resolved, err := prepare(dir)
	if err != nil {
		return "", fmt.Errorf("cannot use %s as Chela's home: %w; set CHELA_HOME to a folder that you own", dir, err)
	}
	return Home(resolved), nil
}

// prepare makes dir private and returns its real path, since sandboxes refuse
// to mount through a symbolic link.
func prepare(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return "", err
	}
	if info.Mode()&os.ModeSticky != 0 {
		return "", errors.New("it is shared with other users")
	}
	if info.Mode().Perm() != 0o700 {
		if err := os.Chmod(dir, 0o700); err != nil {
			return "", err
		}
	}
	return resolve(dir)
}

// Path returns the path of something in the home.
func (h Home) Path(elem ...string) string {
	return filepath.Join(append([]string{string(h)}, elem...)...)
}

// Group returns a group's folder, or the global one.
func (h Home) Group(group string) Hostile { return Hostile(h.Path("groups", group)) }

// Sessions returns the folder of a group's session logs.
func (h Home) Sessions(group string) string { return h.Path("sessions", group) }

// AgentHomes returns the folder that holds what a group's sandboxes see as
// /home/agent.
func (h Home) AgentHomes(group string) string { return h.Path("agents", group) }

// CheckGroupName reports whether name may be a group's, and so its folder's.
func CheckGroupName(name string) error {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	startsWell := strings.IndexAny(name, alphanumeric) == 0
	if !startsWell || len(name) > 64 || strings.Trim(name, alphanumeric+"_-") != "" {
		return fmt.Errorf("%q cannot be a group's folder: "+
			"use 1 to 64 ASCII letters, digits, _ and -, starting with a letter or digit", name)
	}
	if strings.EqualFold(name, Global) {
		return fmt.Errorf("%q is the name of the memory that all groups share; choose another", name)
	}
	return nil
}
