//go:build unix

package faults

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/auth"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/cluster/internal/loopback"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// A rig is a cluster of three processes. Only the test's goroutine uses it.
type rig struct {
	t       testing.TB
	program string
	flags   []string
	token   string
	nodes   []*node
}

// A node is one `space serve` process, across its restarts.
type node struct {
	rig                *rig
	name, dir, address string
	skew               time.Duration

	cmd    *exec.Cmd
	orders io.Writer     // see the package system for what it obeys
	exited chan struct{} // closed when the latest process has ended
}

func newRig(t testing.TB) *rig { return startRig(t, faultyProgram, "--snapshot-bytes="+*snapshotBytes) }

func startRig(t testing.TB, build func() (string, error), flags ...string) *rig {
	t.Helper()
	if testing.Short() {
		t.Skip("it builds and runs real nodes")
	}
	root, secret := t.TempDir(), auth.NewSecret()
	r := &rig{t: t, flags: append(flags, "--secret-file="+filepath.Join(root, "secret"))}
	var err error
	r.program, err = build()
	r.check(err)
	identity, err := auth.NewIdentity(secret)
	r.check(err)
	r.check(os.WriteFile(filepath.Join(root, "secret"), []byte(secret), 0o600))
	r.token = identity.AdminToken(0)
	for _, name := range []string{"a", "b", "c"} {
		r.nodes = append(r.nodes, &node{rig: r, name: name, dir: filepath.Join(root, name), address: loopback.Address(t)})
	}
	for _, n := range r.nodes {
		n.start()
		t.Cleanup(n.finish)
	}
	r.settle()
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) url(nodes ...*node) client.URL {
	url := client.URL{Token: r.token}
	for _, n := range nodes {
		url.Addresses = append(url.Addresses, n.address)
	}
	return url
}

func (r *rig) dial() *client.Client { return clustertest.Dial(r.t, r.url(r.nodes...).String()) }

// space runs a command of the CLI.
func (r *rig) space(args ...string) {
	r.t.Helper()
	cmd := exec.Command(r.program, args...)
	cmd.Env = append(os.Environ(), "SPACE_URL="+r.url(r.nodes...).String())
	if output, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("space %s: %v\n%s", args, err, output)
	}
}

// await is clustertest.Await, and also fails if a node that should run has stopped.
func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	clustertest.Await(r.t, what, func() bool {
		for _, n := range r.nodes {
			if n.cmd != nil && n.hasExited() {
				r.t.Fatalf("node %s stopped by itself: %v", n.name, n.cmd.ProcessState)
			}
		}
		return done()
	})
}

// leader waits for a node that leads.
func (r *rig) leader() (leader *node) {
	r.t.Helper()
	r.await("a leader", func() bool {
		return slices.ContainsFunc(r.nodes, func(n *node) bool {
			leader = n
			return n.isReady() && slices.ContainsFunc(n.members(), func(m api.Member) bool { return m.Role == api.Leader && m.Address == n.address })
		})
	})
	return leader
}

func (r *rig) others(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(other *node) bool { return other == n })
}

// settle waits until each node is ready, and sees three voters where they are.
func (r *rig) settle() {
	r.t.Helper()
	for _, n := range r.nodes {
		r.await("node "+n.name+" to be ready among three voters", func() bool {
			if !n.isReady() {
				return false
			}
			members := n.members()
			return len(members) == len(r.nodes) && !slices.ContainsFunc(members, func(m api.Member) bool {
				return m.Role == api.Learner || !slices.ContainsFunc(r.nodes, func(n *node) bool { return n.address == m.Address })
			})
		})
	}
}

// heal ends every fault, and starts the nodes that are down.
func (r *rig) heal() {
	for _, n := range r.nodes {
		if n.cmd == nil {
			n.start()
		}
		n.tell("heal")
	}
}

func (n *node) start() {
	r := n.rig
	log, err := os.OpenFile(n.dir+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	r.check(err)
	defer log.Close()
	peers := strings.Join(r.url(r.nodes...).Addresses, ",")
	cmd := exec.Command(r.program, append([]string{"serve", "--data", n.dir, "--name", n.name, "--listen", n.address, "--peers", peers}, r.flags...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), fmt.Sprint("SPACE_FAULTS=clock ", n.skew)), log
	n.orders, err = cmd.StdinPipe()
	r.check(err)
	r.check(cmd.Start())
	exited := make(chan struct{})
	n.cmd, n.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // the status is in cmd.ProcessState
		close(exited)
	}()
}

func (n *node) tell(words ...any) { fmt.Fprintln(n.orders, words...) }

func (n *node) setClock(skew time.Duration) {
	n.skew = skew
	n.tell("clock", skew)
}

func (n *node) signal(s syscall.Signal) { n.rig.check(n.cmd.Process.Signal(s)) }

func (n *node) stop(s syscall.Signal) {
	n.signal(s)
	n.awaitExit()
}

func (n *node) awaitExit() {
	clustertest.Await(n.rig.t, "node "+n.name+" to stop", n.hasExited)
	n.cmd = nil
}

func (n *node) hasExited() bool {
	select {
	case <-n.exited:
		return true
	default:
		return false
	}
}

func (n *node) log() string {
	data, _ := os.ReadFile(n.dir + ".log") // start has made it
	return string(data)
}

func (n *node) finish() {
	if n.cmd != nil {
		_ = n.cmd.Process.Kill() // it may have ended
		<-n.exited
	}
	if log := n.log(); n.rig.t.Failed() {
		n.rig.t.Logf("the end of the log of %s at %s:\n%s", n.name, n.address, log[max(0, len(log)-5000):])
	}
}

// get returns the body of a successful response, or "".
func (n *node) get(path string) string {
	if n.cmd == nil {
		return ""
	}
	web := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := web.Get("http://:" + n.rig.token + "@" + n.address + path)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}

func (n *node) isReady() bool { return n.get("/readyz") != "" }

func (n *node) members() (members []api.Member) {
	ctx, cancel := context.WithTimeout(n.rig.t.Context(), 5*time.Second)
	defer cancel()
	_ = api.Call(ctx, n.rig.url(n), http.MethodGet, "/v1/cluster", nil, &members) // the caller asks again
	return members
}
