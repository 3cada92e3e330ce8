package sandbox

import (
	"slices"
	"strings"
)

// Getenv returns what a variable would be for a command in the sandbox.
func (s Spec) Getenv(name string) string {
	for _, variable := range slices.Backward(s.environment()) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}
