package harness

import "chela/internal/agent"

// mcpTools returns the mcp tool, if the run's group is granted a server.
func (r *run) mcpTools() []agent.Tool { return nil }
