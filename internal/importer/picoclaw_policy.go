package importer

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"unicode"

	"chela/internal/config"
	"chela/internal/guard"
	"chela/internal/store"
)

type picoExec struct {
	Enabled     *bool
	AllowRemote *bool    `json:"allow_remote"`
	EnableDeny  *bool    `json:"enable_deny_patterns"`
	Deny        []string `json:"custom_deny_patterns"`
	Allow       []string `json:"custom_allow_patterns"`
	Timeout     *int     `json:"timeout_seconds"`
}

// addPolicy carries what restricts commands. It carries what exempts them only
// into a home that has no policy of its own and no guests.
func (p *picoClaw) addPolicy() {
	exec := p.config.Tools.Exec
	groups, err := store.Get(p.Store, (*store.Tx).Groups)
	fresh := err == nil && len(groups) == 1 && !p.hasSetting("tools.exec")

	if _, err := guard.New(guard.Policy{Deny: exec.Deny, Allow: exec.Allow}); err != nil {
		p.leave("the command patterns", "PicoClaw runs no command while it has an %v", err)
		exec = picoExec{Enabled: new(false), AllowRemote: exec.AllowRemote}
	}
	neverMatched := func(pattern string) bool {
		err := config.CheckPatterns(pattern)
		if err != nil {
			p.leave(fmt.Sprintf("the pattern %q", pattern), "%v", err)
		}
		return err != nil
	}
	exec.Deny, exec.Allow = slices.DeleteFunc(exec.Deny, neverMatched), slices.DeleteFunc(exec.Allow, neverMatched)
	if isOff(exec.Enabled) {
		p.set("tools.exec.enabled", false)
	}
	if isOff(exec.AllowRemote) {
		p.set("tools.exec.allow_remote", false)
	}
	if len(exec.Deny) > 0 {
		p.set("tools.exec.custom_deny_patterns", exec.Deny)
	}
	if exec.Timeout != nil && *exec.Timeout <= 0 {
		p.leave("commands without a time limit", "set tools.exec.timeout_seconds to the longest that you need")
	} else if exec.Timeout != nil {
		p.set("tools.exec.timeout_seconds", *exec.Timeout)
	}
	if isOff(p.config.Agents.Defaults.Restrict) {
		p.leave("restrict_to_workspace: false", "show main the folders that it needs with chela group mount")
	}

	loosen := func(key string, value any) {
		if fresh || p.ledger.has[settingName(key)] {
			p.set(key, value)
		} else {
			p.leave(settingName(key), "it would loosen the policy that you or your groups have; use chela config set if you mean to")
		}
	}
	if isOff(exec.EnableDeny) {
		loosen("tools.exec.enable_deny_patterns", false)
	}
	allow := slices.DeleteFunc(exec.Allow, func(pattern string) bool {
		re, err := syntax.Parse(pattern, syntax.Perl)
		wider := err != nil || needsCapital(re)
		if wider {
			p.leave("the allow pattern "+pattern, "its capitals matched nothing in PicoClaw, and would match here")
		}
		return wider
	})
	if len(allow) > 0 {
		loosen("tools.exec.custom_allow_patterns", allow)
	}
}

// needsCapital reports whether a pattern asks anywhere for a capital and not
// its small letter. PicoClaw matches against the command in lower case.
func needsCapital(re *syntax.Regexp) bool {
	inClass := func(r rune) bool {
		for bounds := range slices.Chunk(re.Rune, 2) {
			if bounds[0] <= r && r <= bounds[1] {
				return true
			}
		}
		return false
	}
	switch re.Op {
	case syntax.OpLiteral:
		return re.Flags&syntax.FoldCase == 0 && slices.ContainsFunc(re.Rune, unicode.IsUpper)
	case syntax.OpCharClass:
		return slices.ContainsFunc([]rune("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), func(r rune) bool { return inClass(r) && !inClass(unicode.ToLower(r)) })
	}
	return slices.ContainsFunc(re.Sub, needsCapital)
}
