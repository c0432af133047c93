package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneGarbageCollector lets the heap grow by a fixed amount while it is small,
// where Go's default would collect hundreds of times a second, and by a modest
// share once it is large. GOGC overrides it.
func tuneGarbageCollector() {
	const minGrowth, minPercent, minHeap = 96 << 20, 20, 4 << 20
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(minPercent, int(100*minGrowth/max(live[0].Value.Uint64(), minHeap))))
	// The cleanup runs after the next collection.
	runtime.AddCleanup(new(*byte), func(struct{}) { tuneGarbageCollector() }, struct{}{})
}
