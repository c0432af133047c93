//go:build unix

package grid_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
	"github.com/tuplegrid/tuplegrid/worker/grid/gridtest"
)

const pythonPipe = `
import json, sys
for line in sys.stdin:
    print(json.dumps({"twice": 2 * json.loads(line)["n"]}))
`

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for oneself
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkActions passes 200-byte entries through one worker on a durable
// node. The time includes writing them and taking the results.
func BenchmarkActions(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, `{"twice":2}`)
	}))
	defer server.Close()
	for _, action := range []worker.Action{
		{Set: []worker.Assignment{{Field: "twice", Expr: "2 * n"}}},
		{Pipe: []string{"python3", "-c", pythonPipe}},
		{HTTP: server.URL},
		{Exec: []string{"true"}},
	} {
		for _, instances := range []int{1, 2} {
			b.Run(fmt.Sprintf("%s/instances=%d", action.Kind(), instances), func(b *testing.B) {
				if command := action.Command(); command != nil {
					if _, err := exec.LookPath(command[0]); err != nil {
						b.Skip(err)
					}
				}
				node := clustertest.Start(b, cluster.Config{})
				gridtest.Deploy(b, node, planOf(worker.Spec{Action: action, Instances: instances}))
				passThrough(b, node, 100) // the programs start
				b.ResetTimer()
				began := cpuTime()
				passThrough(b, node, b.N)
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "entries/s")
				b.ReportMetric(float64((cpuTime()-began).Microseconds())/float64(b.N), "own-cpu-µs/entry")
			})
		}
	}
}

func passThrough(b *testing.B, s space.Space, n int) {
	const chunk = 500
	task := space.WriteOp{Type: "Task", Fields: space.NewFields(space.F("n", 1), space.F("padding", fmt.Sprintf("%180s", "")))}
	for written, done := 0, 0; done < n; {
		var ops []space.Op
		for ; written < min(n, done+4*chunk); written++ {
			ops = append(ops, task)
		}
		reply, err := s.Do(b.Context(), space.Command{Ops: append(ops, space.TakeOp{Search: space.Find(space.Match("Done"), chunk)}), Wait: time.Minute})
		if check(b, err); len(reply.Last().Entries) == 0 {
			b.Fatal("the worker is stuck")
		}
		done += len(reply.Last().Entries)
	}
}

// BenchmarkIdleWorkers watches a node that hosts different workers with nothing
// to do. Each iteration is a second.
func BenchmarkIdleWorkers(b *testing.B) {
	for _, n := range []int{1, 1000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			node := clustertest.Start(b, cluster.Config{})
			plan := &grid.Plan{Name: "d"}
			for i := range n {
				plan.Workers = append(plan.Workers, worker.Spec{Name: fmt.Sprint("w", i), Take: space.Match("Task", space.Eq("n", i)), Action: worker.Action{Pipe: []string{"cat"}}})
			}
			gridtest.Deploy(b, node, plan)
			time.Sleep(3 * time.Second)
			// The clock of a reply is that of the last logged command.
			clock := func() space.Instant {
				reply, err := space.Do(b.Context(), node, space.CountOp{Templates: []space.Template{space.Match("Task")}})
				check(b, err)
				return reply.Clock
			}
			began, last, logging := cpuTime(), clock(), 0
			for b.Loop() {
				time.Sleep(time.Second)
				if now := clock(); now != last {
					last, logging = now, logging+1
				}
			}
			b.ReportMetric(100*float64(cpuTime()-began)/float64(b.Elapsed()), "%-of-a-core")
			b.ReportMetric(float64(logging), "seconds-with-log-writes")
		})
	}
}
