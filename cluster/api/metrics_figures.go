package api

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// The bounds on labels whose values users choose.
const (
	mostTypeLabels   = 100
	mostWorkerLabels = 500
	mostFigureLabels = 32
	// otherLabel is not a type's name, so it cannot clash with one.
	otherLabel = "(other)"
)

// metricsOut sends the figures that are read at each scrape.
type metricsOut chan<- prometheus.Metric

// send takes labels as names and values in turn.
func (out metricsOut) send(kind prometheus.ValueType, name, help string, value float64, labels ...string) {
	var names, values []string
	for pair := range slices.Chunk(labels, 2) {
		names, values = append(names, pair[0]), append(values, pair[1])
	}
	if metric, err := prometheus.NewConstMetric(prometheus.NewDesc(name, help, names, nil), kind, value, values...); err == nil {
		out <- metric // else a label is not UTF-8
	}
}

func (out metricsOut) gauge(name, help string, value int64, labels ...string) {
	out.send(prometheus.GaugeValue, name, help, float64(value), labels...)
}

func (out metricsOut) flag(name, help string, set bool, labels ...string) {
	var value int64
	if set {
		value = 1
	}
	out.gauge(name, help, value, labels...)
}

func (out metricsOut) space(stats *space.Stats) {
	out.gauge("space_used_bytes", "What counts against the quota.", stats.Bytes)
	out.gauge("space_quota_bytes", "The quota, or 0 if there is none.", stats.Quota)
	out.gauge("space_waiting_calls", "Reads, takes and claims that wait for a match.", stats.Waiting)
	for event, n := range map[string]int64{"written": stats.Written, "taken": stats.Taken, "expired": stats.Expired, "cancelled": stats.Cancelled} {
		out.send(prometheus.CounterValue, "space_entry_events_total", "What has happened to users' entries.", float64(n), "event", event)
	}
	var claims int64
	for _, t := range largest(stats.Types) {
		claims += t.Claimed
		out.gauge("space_type_bytes", "What the entries of a type hold.", t.Bytes, "type", t.Name)
		for status, n := range map[space.Status]int64{
			space.Ready: t.Ready, space.Claimed: t.Claimed, space.Delayed: t.Delayed, space.BackingOff: t.BackingOff, space.Dead: t.Dead,
		} {
			out.gauge("space_entries", "Entries by type and status. The ready ones are the backlog.", n, "type", t.Name, "status", status.String())
		}
	}
	out.gauge("space_claims", "Entries that a claim or a transaction holds.", claims)
	var queues []space.TypeStats
	for _, q := range stats.Queues {
		queues = append(queues, q.TypeStats)
	}
	all := totalOf(queues)
	out.gauge("space_subscriptions", "Subscriptions, with those of watches and rules.", int64(len(queues)))
	out.gauge("space_subscription_entries", "Changes in subscriptions' queues.", all.Ready+all.Claimed+all.BackingOff+all.Dead)
	out.gauge("space_subscription_bytes", "What subscriptions' queues hold.", all.Bytes)
}

// largest returns the types that hold the most, and the total of the rest.
func largest(types []space.TypeStats) []space.TypeStats {
	if len(types) <= mostTypeLabels {
		return types
	}
	slices.SortStableFunc(types, func(a, b space.TypeStats) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return append(types[:mostTypeLabels], totalOf(types[mostTypeLabels:]))
}

func totalOf(types []space.TypeStats) space.TypeStats {
	sum := space.TypeStats{Name: otherLabel}
	for _, t := range types {
		sum.Ready, sum.Claimed, sum.Delayed = sum.Ready+t.Ready, sum.Claimed+t.Claimed, sum.Delayed+t.Delayed
		sum.BackingOff, sum.Dead, sum.Bytes = sum.BackingOff+t.BackingOff, sum.Dead+t.Dead, sum.Bytes+t.Bytes
	}
	return sum
}

func (out metricsOut) raft(stats map[string]string, ready bool) {
	out.flag("space_ready", "Whether the node has caught up and knows a leader.", ready)
	out.flag("space_raft_leader", "Whether the node leads.", stats["state"] == "Leader")
	for _, name := range []string{"term", "last_log_index", "commit_index", "applied_index", "last_snapshot_index"} {
		if n, err := strconv.ParseInt(stats[name], 10, 64); err == nil {
			out.gauge("space_raft_"+name, "Raft's "+name+" on this node.", n)
		}
	}
}

func (out metricsOut) workers(all []grid.WorkerStatus) {
	for _, w := range all[:min(len(all), mostWorkerLabels)] {
		labels := []string{"deployment", w.Deployment, "worker", w.Name, "kind", w.Kind}
		out.gauge("space_worker_desired", "Instances that a worker is to have.", int64(w.Desired), labels...)
		out.gauge("space_worker_running", "Instances that run.", int64(w.Running), labels...)
		out.gauge("space_worker_backlog", "Entries that wait for a worker.", w.Backlog, labels...)
		out.gauge("space_worker_dead", "Entries that a worker has given up on.", w.Dead, labels...)
		out.flag("space_worker_problem", "Whether status says why a worker does not run.", w.Problem != "", labels...)
		out.flag("space_worker_warning", "Whether status has a warning for a service that runs.", w.Warning != "", labels...)
		sent := 0
		for name, value := range w.Figures.All() {
			if value.IsNumber() && sent < mostFigureLabels {
				out.send(prometheus.GaugeValue, "space_worker_figure", "A number that a service reports.", value.Float(), append(labels, "figure", name)...)
				sent++
			}
		}
	}
}
