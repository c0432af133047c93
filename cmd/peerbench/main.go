// Command peerbench times Tuplegrid, on loopback, beside the systems that a user
// might pick instead. docs/performance.md gives the method.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tuplegrid/tuplegrid/cmd/internal/bench"
)

// A peer is one system in one configuration.
type peer struct {
	binary     string // looked up on PATH unless -bin is given
	durability string
	// start launches the servers and returns a client that implements
	// bench.Store, bench.Pipeline or both.
	start func(ctx context.Context, r *run) (any, error)
}

var peers = map[string]peer{} // filled by each peer's file

// A run is one measurement: its settings and the servers that it owns.
type run struct {
	peer, workload    string
	n, batch, workers int
	warmup, measure   time.Duration
	setupCPU          time.Duration
	*servers
}

type result struct {
	Peer       string   `json:"peer"`
	Workload   string   `json:"workload"`
	N          int      `json:"n"`
	Options    []string `json:"options,omitempty"`
	PerSecond  float64  `json:"per_s"`
	P50        float64  `json:"p50_ms"`
	P99        float64  `json:"p99_ms"`
	CPU        int64    `json:"cpu_us_per_op"`
	Samples    int      `json:"samples"`
	Seconds    float64  `json:"seconds"`
	Verified   int      `json:"verified_once"`
	Workers    int      `json:"workers,omitempty"`
	Version    string   `json:"version"`
	Durability string   `json:"durability"`
	Error      string   `json:"error,omitempty"`
}

func main() { os.Exit(measure()) }

// measure does the run that the flags ask for, and returns the exit status.
func measure() int {
	var r run
	flag.StringVar(&r.peer, "peer", "", strings.Join(slices.Sorted(maps.Keys(peers)), ", "))
	flag.StringVar(&r.workload, "workload", "pairs", "pairs or orders")
	flag.IntVar(&r.n, "n", 1, "concurrent callers (pairs) or orders in flight (orders)")
	flag.IntVar(&r.batch, "batch", 100, "most orders in one submit or claim")
	flag.IntVar(&r.workers, "workers", 4, "workers for each stage of orders (at most n)")
	flag.DurationVar(&r.warmup, "warmup", time.Second, "untimed load before measuring")
	seconds := flag.Float64("seconds", 3, "length of the measurement")
	grace := flag.Duration("grace", 30*time.Second, "time allowed for start-up and draining")
	bin := flag.String("bin", "", "server binary (default: found on PATH)")
	dir := flag.String("dir", "", "parent of the data directory; not a tmpfs (default: $TMPDIR)")
	flag.Parse()
	p, ok := peers[r.peer]
	if !ok || r.n < 1 || r.batch < 1 || r.workers < 1 || *seconds <= 0 || r.warmup < 0 {
		flag.Usage()
		return 2
	}
	if *bin != "" {
		p.binary = *bin
	}
	r.measure = time.Duration(*seconds * float64(time.Second))
	r.workers = min(r.workers, r.n)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, r.warmup+r.measure+*grace)
	defer cancel()
	res := result{Peer: r.peer, Workload: r.workload, N: r.n, Seconds: *seconds, Durability: p.durability}
	if err := r.execute(ctx, p, *dir, &res); err != nil {
		res.Error = err.Error()
	}
	if res.Verified > 0 {
		res.CPU = (cpuTime() - r.setupCPU).Microseconds() / int64(res.Verified)
	}
	flag.Visit(func(f *flag.Flag) {
		if strings.Contains(f.Name, "-") { // a peer's own flag, such as -pg-tx
			res.Options = append(res.Options, f.Name+"="+f.Value.String())
		}
	})
	if json.NewEncoder(os.Stdout).Encode(res) != nil || res.Error != "" {
		return 1
	}
	return 0
}

func (r *run) execute(ctx context.Context, p peer, dir string, res *result) (err error) {
	if r.servers, err = newServers(p.binary, dir); err != nil {
		return err
	}
	defer func() { r.shutdown(err != nil) }()
	res.Version = r.version(ctx)
	client, err := p.start(ctx, r)
	if err != nil {
		return fmt.Errorf("start: %w", err)
	}
	r.setupCPU = cpuTime()
	load := bench.Load{N: r.n, Workers: r.workers, Batch: r.batch, Warmup: r.warmup, Measure: r.measure}
	var measured bench.Result
	if s, ok := client.(bench.Store); ok && r.workload == "pairs" {
		measured, err = bench.Pairs(ctx, s, load)
	} else if q, ok := client.(bench.Pipeline); ok && r.workload == "orders" {
		res.Workers = r.workers
		measured, err = bench.Orders(ctx, q, load)
	} else {
		err = errors.New("this peer has no such workload")
	}
	res.PerSecond, res.P50, res.P99, res.Samples, res.Verified = measured.PerSecond, measured.P50, measured.P99, measured.Samples, measured.Verified
	return err
}

// cpuTime is the CPU used so far by the harness and its finished children.
func cpuTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var u syscall.Rusage
		_ = syscall.Getrusage(who, &u) // it fails only for a bad argument
		total += time.Duration(u.Utime.Nano() + u.Stime.Nano())
	}
	return total
}
