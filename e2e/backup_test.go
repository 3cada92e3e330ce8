package e2e

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestBackupWhileServingAndRestore(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(_ *testing.T, w *world) {
		server := w.household()
		w.ask(fromOwner("The shed key is under the gnome."))
		w.settle()
		w.pipe("canary-key", "auth", "set", "openai")
		w.write(".chela/groups/family/CLAUDE.md", "The cat is Miso.")
		groups := w.chela("group", "list")

		w.want(w.chela("backup", "plain.tgz"), "auth.json")
		w.chela("backup", "--secrets", "whole.tgz")
		f, err := os.Open(filepath.Join(w.dir, "plain.tgz"))
		w.must(err)
		defer f.Close()
		unzipped, err := gzip.NewReader(f)
		w.must(err)
		content, err := io.ReadAll(unzipped)
		w.must(err)
		w.wantNot(string(content), "canary")

		w.want(w.fails(1, "backup", "plain.tgz"), "exists already")
		w.want(w.fails(1, "backup", ".chela/groups/family/b.tgz"), "inside the home")
		w.want(w.fails(1, "restore", "whole.tgz"), "already running")
		server.stop()
		w.want(w.fails(1, "restore", "whole.tgz"), "is not empty")
		w.must(os.Rename(w.home, w.home+".old"))
		w.chela("restore", "whole.tgz")

		// As if a crash had come before the database was moved.
		w.write(".chela/.scratch-restored/chela.db", w.read(".chela/chela.db"))
		w.must(os.Remove(filepath.Join(w.home, "chela.db")))
		out := w.try("group", "list")
		w.want(out.stderr+out.stdout, "is now complete", groups)
		w.want(w.read(".chela/auth.json")+w.read(".chela/groups/family/CLAUDE.md"), "canary-key", "Miso")
		w.serve()
		w.script(says("still here"))
		w.want(w.ask(fromOwner("Where is it?")), "still here")
		w.want(transcript(w.lastRequest()), "under the gnome")
	})
}
