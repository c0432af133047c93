package clustertest

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// A Process is a `space serve` process. The program is found on PATH.
type Process struct {
	Dir, Address string
	t            testing.TB
	log          string
	cmd          *exec.Cmd
}

// Processes are the nodes of one cluster.
type Processes []*Process

// Serve starts a cluster of n voters that is killed with the test.
func Serve(t testing.TB, n int, flags ...string) Processes {
	t.Helper()
	all := make(Processes, n)
	for i := range all {
		root := t.TempDir()
		p := &Process{Dir: filepath.Join(root, "data"), Address: "127.0.0.1:0", t: t, log: filepath.Join(root, "log")}
		t.Cleanup(p.finish)
		if all[i] = p; i == 0 {
			p.Start(flags...)
		} else {
			p.Start(append(slices.Clip(flags), "--join", all[0].URL())...)
		}
		Await(t, "a node to write its URL", func() bool { return p.URL() != "" })
		url, err := client.ParseURL(p.URL())
		if err != nil {
			t.Fatal(err)
		}
		p.Address = url.Addresses[0]
	}
	Await(t, "all nodes to vote", func() bool { return voters(all[0].members()) == n })
	return all
}

// Start starts the process again, with its data and its address.
func (p *Process) Start(flags ...string) {
	p.t.Helper()
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		p.t.Fatal(err)
	}
	defer log.Close()
	p.cmd = exec.Command("space", append([]string{"serve", "--data", p.Dir, "--listen", p.Address}, flags...)...)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	if err := p.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
}

// Kill ends the process with SIGKILL.
func (p *Process) Kill() { p.Stop(os.Kill) }

// Stop signals the process, if it runs, and waits for it to end.
func (p *Process) Stop(signal os.Signal) {
	if p.cmd != nil {
		_ = p.cmd.Process.Signal(signal) // it may have ended already
		_ = p.cmd.Wait()                 // its status is the signal's
		p.cmd = nil
	}
}

// Log returns what the process has printed.
func (p *Process) Log() string {
	data, _ := os.ReadFile(p.log) // it is empty until the process starts
	return string(data)
}

func (p *Process) finish() {
	if p.Kill(); p.t.Failed() {
		p.t.Logf("the log of %s:\n%s", p.Address, p.Log())
	}
}

// URL returns the contents of the node's admin.url, or "" if it has none yet.
func (p *Process) URL() string {
	data, _ := os.ReadFile(filepath.Join(p.Dir, cluster.AdminURLFile))
	return strings.TrimSpace(string(data))
}

func (p *Process) members() (members []api.Member) {
	if url, err := client.ParseURL(p.URL()); err == nil && p.cmd != nil {
		_ = api.Call(p.t.Context(), url, http.MethodGet, "/v1/cluster", nil, &members) // the caller asks again
	}
	return members
}

// URL returns the admin URL with every node's address.
func (all Processes) URL() string {
	url := all[0].URL()
	for _, p := range all {
		if !strings.Contains(url, p.Address) {
			url = fmt.Sprintf("%s,%s", url, p.Address)
		}
	}
	return url
}

// Leader waits for a process that says that it leads.
func (all Processes) Leader() (leader *Process) {
	all[0].t.Helper()
	Await(all[0].t, "a leader", func() bool {
		return slices.ContainsFunc(all, func(p *Process) bool {
			leader = p
			return slices.ContainsFunc(p.members(), func(m api.Member) bool { return m.Role == api.Leader && m.Address == p.Address })
		})
	})
	return leader
}
