package session

import (
	"fmt"
	"strings"

	"chela/internal/agent/llm"
	"chela/internal/base/clip"
)

// Markdown returns a message as a paragraph of a transcript, or "" if it says
// nothing. Tools' arguments and results are cut to toolBytes each.
func Markdown(m llm.Message, assistant string, toolBytes int) string {
	var parts []string
	for _, b := range m.Content {
		switch {
		case b.Type == llm.TextBlock && m.Role == llm.ToolResult:
			parts = append(parts, "\n"+clip.Fenced(clip.Short(b.Text, toolBytes)))
		case b.Type == llm.TextBlock && b.Text != "":
			parts = append(parts, b.Text)
		case b.Type == llm.ImageBlock && b.Pages > 0:
			parts = append(parts, "[a PDF]")
		case b.Type == llm.ImageBlock:
			parts = append(parts, "[an image]")
		case b.Type == llm.CallBlock:
			arguments := clip.Fenced(clip.Short(string(b.Arguments), toolBytes))
			parts = append(parts, fmt.Sprintf("Calls %s:\n%s", b.Name, arguments))
		}
	}
	if parts == nil {
		return ""
	}
	speaker := "User"
	switch m.Role {
	case llm.Assistant:
		speaker = assistant
	case llm.ToolResult:
		speaker = "Result of " + m.ToolName
	}
	return "**" + speaker + "**: " + strings.Join(parts, "\n\n") + "\n\n"
}
