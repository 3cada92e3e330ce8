package importer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
)

const ledgerFile = "imported.json"

// A ledger records what has been carried, so that a second import does not
// bring back a chat, mount or key that the owner has since taken away.
type ledger struct {
	path    string
	has     map[string]bool
	members []byte // the same, as JSON: the file is saved after each piece, and encoding it whole would be slow
}

func openLedger(path string) (*ledger, error) {
	var saved map[string]bool
	_, err := readJSON(path, &saved)
	l := &ledger{path: path, has: map[string]bool{}}
	for _, what := range slices.Sorted(maps.Keys(saved)) {
		if saved[what] {
			l.note(what)
		}
	}
	return l, err
}

func (l *ledger) note(what string) {
	name, _ := json.Marshal(what) // text always encodes
	l.has[what], l.members = true, fmt.Appendf(l.members, "\n  %s: true,", name)
}

func (l *ledger) add(what string) error {
	l.note(what)
	return renameio.WriteFile(l.path, fmt.Appendf(nil, "{%s\n}", bytes.TrimSuffix(l.members, []byte(","))), 0o600, renameio.WithTempDir(filepath.Dir(l.path)))
}
