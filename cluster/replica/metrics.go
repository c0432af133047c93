package replica

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tuplegrid/tuplegrid/space"
)

var operationNames = [...]string{"write", "read", "take", "claim", "complete", "advance", "fail", "other"}

// A tally counts operations by operationNames. It is plain numbers under the
// machine's lock, which the hot path holds anyway.
type tally [len(operationNames)]uint64

func (t *tally) count(requests ...request) {
	for _, r := range requests {
		for _, op := range r.Command.Ops {
			t[operationIndex(op)]++
		}
	}
}

func operationIndex(op space.Op) int {
	switch op.(type) {
	case space.WriteOp:
		return 0
	case space.ReadOp, space.CountOp:
		return 1
	case space.TakeOp:
		return 2
	case space.ClaimOp:
		return 3
	case space.CompleteOp:
		return 4
	case space.AdvanceOp:
		return 5
	case space.FailOp:
		return 6
	default:
		return 7
	}
}

// meters are a replica's figures that are not read from its state.
type meters struct {
	commitSeconds       prometheus.Histogram
	snapshots, installs prometheus.Counter
}

func newMeters() meters {
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return meters{
		commitSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "space_commit_seconds", Help: "Time from a batch's first request to its answers, on the leader.",
			Buckets: prometheus.ExponentialBuckets(125e-6, 2, 16),
		}),
		snapshots: counter("space_snapshots_total", "Snapshots that this node has taken."),
		installs:  counter("space_snapshot_installs_total", "Snapshots that this node has been sent, because it was behind the leader's log."),
	}
}

// Metrics returns the collector of the replica's figures.
func (r *Replica) Metrics() prometheus.Collector { return collector{r} }

type collector struct{ *Replica }

// Describe declares nothing, because the figures on followers come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	m := c.machine
	out <- m.meters.commitSeconds
	out <- m.meters.snapshots
	out <- m.meters.installs
	c.collectGauges(out)
	m.mu.Lock()
	served := m.served
	m.mu.Unlock()
	operations := prometheus.NewDesc("space_operations_total", "Operations that this node has served as leader.", []string{"op"}, nil)
	for i, name := range operationNames {
		out <- prometheus.MustNewConstMetric(operations, prometheus.CounterValue, float64(served[i]), name)
	}
}

func (c collector) collectGauges(out chan<- prometheus.Metric) {
	gauge := func(name, help string, labels prometheus.Labels, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
	}
	full := 0.0
	if c.diskFull.Load() || c.Trouble() != nil {
		full = 1
	}
	gauge("space_disk_free_bytes", "Free space on the data directory's disk.", nil, float64(c.diskFree.Load()))
	gauge("space_disk_full", "1 if the disk lacks room for the next snapshot, or the log cannot be written.", nil, full)
	gauge("space_voters", "Members that vote.", nil, float64(len(c.Voters())))
	for _, m := range c.Members() {
		if lag, known := c.Lag(m.ID); known {
			gauge("space_follower_lag_entries", "Entries of the leader's log that a member lacks.", prometheus.Labels{"member": m.Address}, float64(lag))
		}
	}
}
