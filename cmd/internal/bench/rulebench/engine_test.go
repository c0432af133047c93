package rulebench

import "testing"

func TestWorkloadsGiveSiddhisCountsAndSums(t *testing.T) {
	t.Parallel()
	for i, w := range workloads {
		if _, err := w.pass(w.events(i%2 == 1)); err != nil {
			t.Error(err)
		}
	}
}

func BenchmarkEngine(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.want.Workload, func(b *testing.B) {
			events := w.events(false)
			for b.Loop() {
				if _, err := w.pass(events); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*len(events))/b.Elapsed().Seconds(), "events/s")
		})
	}
}
