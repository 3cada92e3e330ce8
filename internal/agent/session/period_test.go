package session

import (
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/agent/llm"
)

func TestAPeriodHasTheResultsOfItsOwnReplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := Open(filepath.Join(t.TempDir(), NewName()), "")
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		start := time.Now()
		roles := []llm.Role{llm.User, llm.Assistant, llm.ToolResult, llm.Assistant, llm.ToolResult, llm.Assistant}
		for i, role := range roles {
			if err := s.Add(llm.Message{Role: role, Content: llm.Text(string(rune('0' + i)))}); err != nil {
				t.Fatal(err)
			}
			<-time.After(time.Second)
		}
		second := func(n time.Duration) time.Time { return start.Add(n * time.Second) }
		for want, period := range map[string][2]time.Time{
			"12345": {}, "12": {second(1), second(2)}, "34": {second(3), second(5)}, "": {{}, second(1)},
		} {
			nodes, err := RepliesBetween(s.Path(), period[0], period[1])
			var got strings.Builder
			for _, n := range nodes {
				got.WriteString(n.Message.Content.Text())
			}
			if got.String() != want || err != nil {
				t.Errorf("got %q, %v; want %q", &got, err, want)
			}
		}
	})
}
