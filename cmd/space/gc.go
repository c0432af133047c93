package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneGarbageCollector lets the heap grow by a fixed amount while it is small,
// where Go's default would collect hundreds of times a second. It may then double
// up to roomy, and past that grows by a modest share. GOGC overrides it.
func tuneGarbageCollector() {
	const minHeap, minGrowth, roomy = 4 << 20, 96 << 20, 512 << 20
	if os.Getenv("GOGC") != "" {
		return
	}
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := max(int64(sample[0].Value.Uint64()), minHeap)
	debug.SetGCPercent(int(100 * max(minGrowth, min(live, roomy-live), live/5) / live))
	// The cleanup runs after the next collection.
	runtime.AddCleanup(new(*byte), func(struct{}) { tuneGarbageCollector() }, struct{}{})
}
