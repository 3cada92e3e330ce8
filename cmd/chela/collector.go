package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// largeHeap is the live heap from which Go's habit of letting it double would not fit a small board.
const largeHeap = 16 << 20

// paceCollector sets how far the heap may grow between collections, unless GOGC does.
//
// The first collection waits for 8 MB. The libraries' own tables take half of the
// usual 4 MB, and a collection would be a large part of a start or a one-shot run.
func paceCollector(getenv func(string) string) {
	if getenv("GOGC") == "" {
		debug.SetGCPercent(200)
		afterNextCollection(fitGrowthToHeap)
	}
}

func fitGrowthToHeap() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if live[0].Value.Uint64() < largeHeap {
		debug.SetGCPercent(100)
	} else {
		debug.SetGCPercent(40)
	}
	afterNextCollection(fitGrowthToHeap)
}

func afterNextCollection(do func()) {
	runtime.AddCleanup(new(*int), func(do func()) { do() }, do)
}
