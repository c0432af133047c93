package main

import (
	"os"
	"slices"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/cmd/internal/bench"
	"github.com/tuplegrid/tuplegrid/space"
)

// BenchmarkMillionEntries fills a real node in one transaction, as `space write
// --file` does, and times its restart after a kill, up to the answer to a take
// by field. It reports the node's peak resident memory before and after, which
// it reads from Linux's /proc.
func BenchmarkMillionEntries(b *testing.B) {
	node := clustertest.Serve(b, 1)[0]
	s := clustertest.Dial(b, node.URL())
	writes := make([]space.WriteOp, 1_000_000)
	for i := range writes {
		writes[i] = space.WriteOp{Type: "Job", Fields: space.NewFields(space.F("n", i), space.F("payload", bench.NewPayload(0)))}
	}
	if _, err := space.WriteBatch(b.Context(), s, writes); err != nil {
		b.Fatal(err)
	}
	type Job struct{ N int }
	taken := 0
	takeOne := func() {
		if _, err := space.Take[Job](b.Context(), s, space.Eq("n", taken)); err != nil {
			b.Fatal(err)
		}
		taken++
	}
	takeOne()
	loaded := peakResidentMB(b, node)
	for b.Loop() {
		node.Kill()
		node.Start()
		takeOne()
	}
	b.ReportMetric(loaded, "peak-MB-loading")
	b.ReportMetric(peakResidentMB(b, node), "peak-MB-restarted")
}

func peakResidentMB(b *testing.B, node *clustertest.Process) float64 {
	all, err := procfs.AllProcs()
	if err != nil {
		b.Skipf("resident memory cannot be read here: %v", err)
	}
	i := slices.IndexFunc(all, func(p procfs.Proc) bool {
		stat, err := p.Stat()
		return err == nil && stat.PPID == os.Getpid() && stat.Comm == "space"
	})
	if i < 0 {
		b.Fatalf("the node at %s is not running", node.Address)
	}
	status, err := all[i].NewStatus()
	if err != nil {
		b.Fatal(err)
	}
	return float64(status.VmHWM) / 1e6
}
