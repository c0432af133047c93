//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
	"github.com/tuplegrid/tuplegrid/worker/grid/gridtest"
)

// A hostedGrid is a space that a test deploys to.
type hostedGrid struct {
	*testing.T
	space.Space
}

func (g hostedGrid) check(err error) {
	if g.Helper(); err != nil {
		g.Fatal(err)
	}
}

func (g hostedGrid) deploy(text string) {
	g.Helper()
	files, err := descriptor.FS(map[string][]byte{"d.yaml": []byte(text)})
	g.check(err)
	plan, err := cluster.Loader().Load(descriptor.Source{Files: files, File: "d.yaml"})
	g.check(err)
	gridtest.Deploy(g.T, g.Space, plan)
}

// startHost starts `space host` with the label app, and waits until it is known.
func (g hostedGrid) startHost(url, name string, env ...string) *exec.Cmd {
	g.Helper()
	host := exec.Command("space", "host", "--label", "app", "--name", name)
	host.Env, host.Stderr = slices.Concat(os.Environ(), env, []string{"SPACE_URL=" + url, "TMPDIR=" + g.TempDir()}), new(bytes.Buffer)
	g.check(host.Start())
	g.Cleanup(func() { _, _ = host.Process.Kill(), host.Wait() }) // it may have ended
	clustertest.Await(g.T, "the host "+name, func() bool {
		hosts, _ := grid.Hosts(g.Context(), g.Space) // a failure is tried again
		return slices.ContainsFunc(hosts, func(h grid.HostStatus) bool { return h.Name == name })
	})
	return host
}

func (g hostedGrid) writeOrders(n int) {
	g.Helper()
	_, err := space.WriteBatch(g.Context(), g.Space, slices.Repeat([]space.WriteOp{{Type: "Order", Fields: space.NewFields(space.F("state", "NEW"))}}, n))
	g.check(err)
}

func (g hostedGrid) orders(state string, status space.Status) []space.Entry {
	g.Helper()
	reply, err := space.Do(g.Context(), g.Space, space.ReadOp{Search: space.Find(space.Match("Order", space.Eq("state", state)), 10_000), Status: status, Trail: true})
	g.check(err)
	return reply.Last().Entries
}

func (g hostedGrid) awaitOrders(n int, state string, status space.Status) (found []space.Entry) {
	g.Helper()
	clustertest.Await(g.T, fmt.Sprintf("%d orders to be %s and %s", n, state, status), func() bool {
		found = g.orders(state, status)
		return len(found) == n
	})
	return found
}

// A host with STALL set never finishes a job.
const stallingOrders = `name: d
workflows:
  Order:
    steps:
      NEW: {pipe: [sh, -c, 'while read -r line; do [ "$STALL" ] && read -r line; echo {}; done'], env: {STALL: "${secret:STALL}"},
            to: OPEN, hosts: [app], instances: 4, lease: 2s, grace: 200ms}
      OPEN: {set: {closings: (closings ?? 0) + 1}, to: CLOSED}
`

func TestAKilledHostsInstancesAndClaimsMove(t *testing.T) {
	t.Parallel()
	url := clustertest.Serve(t, 1).URL()
	g := hostedGrid{t, clustertest.Dial(t, url)}
	doomed := g.startHost(url, "doomed", "STALL=yes")
	g.startHost(url, "survivor", "STALL=")
	g.deploy(stallingOrders)
	g.writeOrders(500)
	g.awaitOrders(498, "CLOSED", space.Ready)
	g.check(doomed.Process.Kill())

	lapsed := 0
	for _, order := range g.awaitOrders(500, "CLOSED", space.Ready) {
		if order.Fields.Get("closings").Int() != 1 || order.Version != 3 {
			t.Errorf("an order did not close once: %s", order.Printed())
		} else if strings.Contains(order.Trail[0].Error, "lapsed") {
			lapsed++
		}
	}
	if lapsed < 2 {
		t.Errorf("%d claims moved, want the dead host's 2", lapsed)
	}
	clustertest.Await(t, "the instances to move", func() bool {
		status, err := grid.Status(t.Context(), g.Space, "d")
		return err == nil && status[0].Running == 4 && slices.Equal(status[0].Hosts, []string{"survivor"})
	})
}

func TestSIGTERMReleasesAHostsClaims(t *testing.T) {
	t.Parallel()
	url := clustertest.Serve(t, 1).URL()
	g := hostedGrid{t, clustertest.Dial(t, url)}
	host := g.startHost(url, "leaving", "STALL=yes")
	g.deploy(strings.Replace(stallingOrders, "lease: 2s", "lease: 1h", 1))
	g.writeOrders(10)
	g.awaitOrders(4, "NEW", space.Claimed)
	g.check(host.Process.Signal(syscall.SIGTERM))
	g.check(host.Wait())
	if ready := g.orders("NEW", space.Ready); len(ready) != 10 || slices.ContainsFunc(ready, func(e space.Entry) bool { return e.Attempt > 0 }) {
		t.Errorf("not all are ready with their attempts: %+v", ready)
	}
}

func TestASecretShowsNowhere(t *testing.T) {
	t.Parallel()
	const secret = "correct-horse-battery"
	nodes := clustertest.Serve(t, 1)
	g := hostedGrid{t, clustertest.Dial(t, nodes.URL())}
	host := g.startHost(nodes.URL(), "trusted", "KEY="+secret)
	g.deploy(`name: d
workflows: {Order: {steps: {NEW: {exec: [sh, -c, 'env >&2; echo $KEY >&2; exit 1'], env: {KEY: "${secret:KEY}"}, to: CLOSED, hosts: [app], retry: {attempts: 1}}}}}
workers: {lost: {take: Other, exec: ["${secret:KEY}"], hosts: [app]}}`)
	g.writeOrders(1)
	dead := g.awaitOrders(1, "NEW", space.Dead)[0]
	status, err := grid.Status(t.Context(), g.Space, "d")
	g.check(errors.Join(err, host.Process.Signal(syscall.SIGTERM), host.Wait()))
	logs, err := grid.Logs(t.Context(), g.Space, "d")
	g.check(err)
	for what, text := range map[string]string{"trail": fmt.Sprint(dead.Trail), "status": fmt.Sprint(status), "logs": fmt.Sprint(logs), "host's log": fmt.Sprint(host.Stderr)} {
		if strings.Contains(text, secret) || strings.Contains(text, "space://") || !strings.Contains(text, "[secret]") {
			t.Errorf("the %s: %s", what, text)
		}
	}
	nodes[0].Kill()
	g.check(filepath.WalkDir(nodes[0].Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.Contains(data, []byte(secret)) {
			t.Errorf("%s holds the secret", path)
		}
		return err
	}))
}

func TestALimitAndAPauseHoldThroughFailoverAndRedeploy(t *testing.T) {
	t.Parallel()
	nodes := clustertest.Serve(t, 5)
	g := hostedGrid{t, clustertest.Dial(t, nodes.URL())}
	var mu sync.Mutex
	var active, peak atomic.Int32
	count := func(context.Context, *worker.Job) (space.Fields, error) {
		defer active.Add(-1)
		mu.Lock()
		peak.Store(max(peak.Load(), active.Add(1)))
		mu.Unlock()
		time.Sleep(60 * time.Millisecond) // long enough to be claimed singly
		return space.Fields{}, nil
	}
	for range 5 {
		gridtest.AddHost(t, clustertest.Dial(t, nodes.URL()), grid.Host{Handlers: map[string]worker.Handler{"count": count}})
	}
	const text = "name: d\nworkflows: {Order: {steps: {NEW: {handler: count, to: OPEN, limit: 3, instances: 10, timeout: %s}, OPEN: {to: CLOSED}}}}"
	g.deploy(fmt.Sprintf(text, "1m"))
	g.check(grid.Pause(t.Context(), g.Space, "d/Order.OPEN"))
	_, err := grid.Await(t.Context(), g.Space, "d")
	g.check(err)
	g.writeOrders(30)
	nodes.Leader().Kill()
	g.writeOrders(30)
	g.deploy(fmt.Sprintf(text, "2m"))
	if held := g.awaitOrders(60, "OPEN", space.Ready); peak.Load() != 3 || slices.ContainsFunc(held, func(e space.Entry) bool { return e.Attempt > 0 }) {
		t.Errorf("%d ran at once, want 3; and no attempt should be spent on %+v", peak.Load(), held)
	}
	g.check(grid.Resume(t.Context(), g.Space, "d"))
	g.awaitOrders(60, "CLOSED", space.Ready)
}
