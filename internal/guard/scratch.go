package guard

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// anyScratch stands for a path under /tmp whose name does not matter.
const anyScratch = "/tmp/_"

// resolve returns the clean absolute path that w names from dir, or "" if that is not certain.
func resolve(w word, dir string) string {
	mayClimb := w.loose && hasDotGlob(w.text)
	switch {
	case w.computed() || mayClimb || strings.HasPrefix(w.text, "~"):
		return ""
	case path.IsAbs(w.text):
		return path.Clean(w.text)
	case dir != "":
		return path.Join(dir, w.text)
	}
	return ""
}

// hasDotGlob reports whether a path has a pattern, such as ".*", that can match "..".
func hasDotGlob(name string) bool {
	for element := range strings.SplitSeq(name, "/") {
		if strings.HasPrefix(element, ".") && strings.ContainsAny(element, "*?[") {
			return true
		}
	}
	return false
}

// isScratch reports whether w is certain to lie under /tmp, which belongs to
// the sandbox alone and holds nothing that lasts.
func isScratch(w word, dir string) bool {
	return strings.HasPrefix(resolve(w, dir), "/tmp/")
}

// dirAfter returns the working directory after a command has succeeded, if it is certain.
func dirAfter(words []word, sc scope) string {
	const longestPath = 4096
	name := words[0].text
	switch {
	case sc.script.functions[name] || listed("pushd popd source . eval builtin command", name):
		return ""
	case name != "cd":
		return sc.dir
	case len(words) == 2 && !strings.HasPrefix(words[1].text, "-") && len(sc.dir)+len(words[1].text) < longestPath:
		return resolve(words[1], sc.dir)
	}
	return ""
}

// remember notes variables that are set once, to a scratch path or to $!, so
// that a command may clean up after itself with rm -r "$dir" or kill "$pid".
func (c *checker) remember(assigns []*syntax.Assign, s *script) {
	for _, a := range assigns {
		if a.Name == nil || a.Value == nil || a.Append || a.Index != nil {
			continue
		}
		name := a.Name.Value
		if s.mentions[name] != 1 || listed("HOME PWD OLDPWD REPLY _", name) {
			continue
		}
		if c.variables == nil {
			c.variables = map[string]string{}
		}
		switch value := evaluate(a.Value.Parts); {
		case value.text == ownJob:
			c.variables[name] = ownJob
		case isMktemp(a.Value), isScratch(value, "") && !strings.ContainsAny(value.text, " \t\n"):
			c.variables[name] = anyScratch
		}
	}
}

// forgetMentioned drops the variables that a nested script may set again.
func (c *checker) forgetMentioned(s *script) {
	for name, count := range s.mentions {
		if count > 0 {
			delete(c.variables, name)
		}
	}
}

// recall returns a stand-in for a word that is just a remembered variable. The
// assignment may not have run, which is harmless for "$dir" but not for "$dir/*".
func (c *checker) recall(w *syntax.Word) (string, bool) {
	expansion, ok := solePart(w.Parts).(*syntax.ParamExp)
	if !ok {
		return "", false
	}
	text, ok := c.variables[plainName(expansion)]
	return text, ok
}

// solePart returns the one part of a word, quoted or not, or nil if it has more.
func solePart(parts []syntax.WordPart) syntax.WordPart {
	if len(parts) != 1 {
		return nil
	}
	if quoted, ok := parts[0].(*syntax.DblQuoted); ok {
		return solePart(quoted.Parts)
	}
	return parts[0]
}

// isMktemp reports whether w is $(mktemp) or $(mktemp -d).
func isMktemp(w *syntax.Word) bool {
	substitution, ok := solePart(w.Parts).(*syntax.CmdSubst)
	if !ok || len(substitution.Stmts) != 1 {
		return false
	}
	cmd, ok := substitution.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(cmd.Args) == 0 || cmd.Args[0].Lit() != "mktemp" {
		return false
	}
	return !slices.ContainsFunc(cmd.Args[1:], func(arg *syntax.Word) bool {
		return !listed("-d --directory", arg.Lit()) && !isScratch(evaluate(arg.Parts), "")
	})
}
