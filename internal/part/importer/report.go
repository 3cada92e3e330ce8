package importer

import (
	"fmt"
	"strings"

	"chela/internal/base/clip"
)

const maxReportLine = 600

// A Report says what became of everything that was found.
type Report struct {
	Carried []string `json:"carried"`
	Left    []string `json:"not_carried"`
	Already int      `json:"already"`
}

func (r *Report) carried(format string, args ...any) {
	r.Carried = append(r.Carried, clip.Line(fmt.Sprintf(format, args...), maxReportLine))
}

// leave lists something that stays behind, with the reason.
func (r *Report) leave(what, why string, args ...any) {
	reason := clip.Line(fmt.Sprintf(why, args...), maxReportLine)
	r.Left = append(r.Left, clip.Line(what, maxReportLine)+": "+reason)
}

// leaveAudience says how people come to be heard on a channel. An import gives nobody that right.
func (m *move) leaveAudience(kind string, allowed []string) {
	advice := "pair with chela channel add " + kind + ", and give others a group with chela group add"
	if len(allowed) > 0 {
		advice += "; its list had " + strings.Join(allowed, ", ")
	}
	m.report.leave("who is heard on "+kind, "%s", advice)
}

// Why something stays behind.
const (
	otherLimits  = "here commands run in a sandbox, without asking you; see tools.exec and the tool list of main"
	otherChannel = "its login cannot be carried; chela channel list shows those that you can add"
)
