package harness

import "chela/internal/agent"

// webTools returns the tools that reach the web for the run's group.
func (r *run) webTools() []agent.Tool { return nil }
