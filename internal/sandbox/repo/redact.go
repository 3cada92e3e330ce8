package repo

import (
	"regexp"
	"sync"
)

var (
	// A name without a password is taken for a token if it is long.
	loginInURL = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(://)(?:[^/\s"]*:[^/\s"]*|[^/\s"]{20,})@`)
	})
	// A setting may follow its section's name on one line, and may be continued on further ones.
	secretSetting = sync.OnceValue(func() *regexp.Regexp {
		const key = `(?:extraheader|smtppass|pass|[\w-]*(?:token|password|secret))`
		const helper = `helper[ \t]*=.*password=`
		return regexp.MustCompile(`(?im)^(\[.*\])?[ \t]*(?:` + key + `[ \t]*=|` + helper + `)(?:.*\\\r?\n)*.*`)
	})
)

// Redact returns the text of a configuration file without its passwords and tokens.
func Redact(config string) string {
	config = loginInURL().ReplaceAllString(config, "$1")
	return secretSetting().ReplaceAllString(config, "$1")
}
