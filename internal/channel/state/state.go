// Package state writes an adapter's own files, which only the owner may read.
package state

import (
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Save replaces the file at path with value as JSON, whole or not at all.
func Save(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// Database returns the name under which the driver "sqlite" opens a library's
// store of keys at path. The folder must exist.
func Database(path string) (string, error) {
	// SQLite would let others read a file that it creates. Closing one that is in
	// use would drop SQLite's locks, so only a new one is opened.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		file.Close()
	} else if !errors.Is(err, os.ErrExist) {
		return "", err
	}
	// A decryption reads and then writes, which waits its turn only in a
	// transaction that is immediate.
	const settings = "_busy_timeout=10000&_journal_mode=WAL&_foreign_keys=1&_synchronous=FULL&_txlock=immediate"
	return (&url.URL{Scheme: "file", OmitHost: true, Path: path, RawQuery: settings}).String(), nil
}
