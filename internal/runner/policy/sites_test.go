package policy

import (
	"slices"
	"testing"

	"chela/internal/state/netpolicy"
	"chela/internal/state/phrase"
)

func TestApprovedSitesAreRights(t *testing.T) {
	with := func(mode netpolicy.Mode, access netpolicy.Access) Rights {
		sites := netpolicy.Sites{{Host: "a.example", Access: access}}
		return Rights{network: netpolicy.Policy{Mode: mode}, sites: sites}
	}
	sender := with(netpolicy.Ask, netpolicy.Send)
	reader := with(netpolicy.Ask, netpolicy.Download)
	public := with(netpolicy.Public, netpolicy.Download)
	listed := with(netpolicy.Listed, netpolicy.Send)
	const site = "the site `a.example (send)`"
	for name, c := range map[string]struct{ got, want []string }{
		"sending beyond downloads": {sender.Beyond(reader, phrase.English), []string{site}},
		"downloads beyond sending": {reader.Beyond(sender, phrase.English), nil},
		"ask beyond public":        {sender.Beyond(public, phrase.English), nil},
		"public beyond ask":        {public.Beyond(sender, phrase.English), []string{"the public network"}},
		"listed beyond ask":        {listed.Beyond(reader, phrase.English), nil},
		"ask beyond listed": {
			sender.Beyond(listed, phrase.English),
			[]string{"web searches, and the pages that they and people name", site},
		},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("%s: got %q, want %q", name, c.got, c.want)
		}
	}
}
