package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
	"time"
)

// A figure is one line of the table.
type figure struct {
	name   string
	unit   string  // the format of a value
	values []value // Chela's, then the one to compare it with, if any
	target target
}

// A value is what one contender measured.
type value struct {
	of     string
	amount float64
}

// The units.
const (
	inMillis    = "%.2f ms"
	inBytes     = "%.0f B"
	inMegabytes = "%.1f MB"
	inPercent   = "%.1f%%"
	asCount     = "%.0f"
)

// A target bounds Chela's value or its ratio to the other. The zero value is no target.
type target struct {
	ratio, most, least float64
}

func (b *bench) report(name, unit string, t target, values ...value) {
	b.figures = append(b.figures, figure{name, unit, values, t})
}

// judge words the figure's target, and whether it is met.
func (f figure) judge() (goal, verdict string) {
	ours := f.values[0].amount
	switch t := f.target; {
	case t.most > 0:
		return fmt.Sprintf("≤ "+f.unit, t.most), verdictOf(ours <= t.most)
	case t.least > 0:
		return fmt.Sprintf("≥ "+f.unit, t.least), verdictOf(ours >= t.least)
	case t.ratio == 0:
		return "", ""
	case len(f.values) == 1 || f.values[1].of == standIn: // the ratio is meant for the peer
		return fmt.Sprintf("≤ %.3g×", t.ratio), "not compared"
	default:
		return fmt.Sprintf("≤ %.3g×", t.ratio), verdictOf(ours <= t.ratio*f.values[1].amount)
	}
}

func verdictOf(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// printTable writes the figures as a Markdown table that reads well as it is.
func printTable(out io.Writer, figures []figure) {
	if figures == nil {
		return
	}
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	defer w.Flush()
	const line = "| %s\t| %s\t| %s\t| %s\t| %s\t| %s\t|\n"
	fmt.Fprintf(w, line, "Figure", "Chela", "Compared with", "Ratio", "Target", "Result")
	fmt.Fprintf(w, line, "---", "--:", "--:", "--:", "---", "---")
	for _, f := range figures {
		ours := f.values[0].amount
		var other, ratio string
		for _, v := range f.values[1:] {
			other = fmt.Sprintf("%s "+f.unit, v.of, v.amount)
			if v.amount > 0 {
				ratio = fmt.Sprintf("%.3f×", ours/v.amount)
			}
		}
		goal, verdict := f.judge()
		fmt.Fprintf(w, line, f.name, fmt.Sprintf(f.unit, ours), other, ratio, goal, verdict)
	}
}

// Samples are what each of several rigs measured.
type samples struct {
	rigs  []*rig
	taken [][]float64
}

// interleave measures the rigs in turn, for some rounds. The order rotates, so
// that none of them gains from drift or from what the one before left running.
func interleave(rigs []*rig, rounds int, measure func(*rig) ([]float64, error)) (samples, error) {
	s := samples{rigs, make([][]float64, len(rigs))}
	for round := range rounds {
		for turn := range rigs {
			i := (round + turn) % len(rigs)
			taken, err := measure(rigs[i])
			if err != nil {
				return s, fmt.Errorf("%s: %w", rigs[i].name, err)
			}
			s.taken[i] = append(s.taken[i], taken...)
		}
	}
	return s, nil
}

func (s samples) medians() []value { return s.quantiles(0.5) }

func (s samples) quantiles(q float64) (values []value) {
	for i, taken := range s.taken {
		values = append(values, value{s.rigs[i].name, quantile(taken, q)})
	}
	return values
}

func valuesOf(rigs []*rig, amount func(*rig) float64) (values []value) {
	for _, r := range rigs {
		values = append(values, value{r.name, amount(r)})
	}
	return values
}

// mediansOf returns the median of what was noted for each rig.
func mediansOf(rigs []*rig, noted map[*rig][]float64) []value {
	return valuesOf(rigs, func(r *rig) float64 { return quantile(noted[r], 0.5) })
}

// quantile returns the least sample that the share q of them do not exceed.
func quantile[T cmp.Ordered](taken []T, q float64) T {
	return slices.Sorted(slices.Values(taken))[int(math.Ceil(q*float64(len(taken))))-1]
}

func millis(times ...time.Duration) (taken []float64) {
	for _, t := range times {
		taken = append(taken, t.Seconds()*1000)
	}
	return taken
}
