package e2e

import "testing"

func TestARestartWithBrokenSettingsKeepsTheLastGoodOnes(t *testing.T) {
	t.Parallel()
	w := newWorld(t).needSandbox()
	w.configure(`{"agents": `)
	w.want(w.fails(1, "serve"), "config.json") // there are no good ones yet

	w.configure(`{"agents": {"defaults": {"model": "anthropic/good"}}}`)
	w.household().stop()
	w.configure(`{"agents": {"defualts": {}}}`)
	w.serve()
	w.want(w.next().Text, "config.json is broken")
	result, _ := w.useFrom(fromOwner("run it"), "bash", args{"command": "echo 'it'-ran"})
	w.want(result, "no command runs until the settings are mended")
	w.want(w.lastRequest().Model, "good")

	w.configure(`{}`)
	result, _ = w.useFrom(fromOwner("run it"), "bash", args{"command": "echo 'it'-ran"})
	w.want(result, "it-ran")
}
