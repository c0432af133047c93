// Package clustertest starts clusters for tests, on loopback: as nodes in the
// test's own process, or as real `space serve` processes.
package clustertest

import (
	"context"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// Patience bounds each wait. It is long, so that a busy machine fails no test.
const Patience = 2 * time.Minute

// Start starts a node that stops with the test, and waits until it is ready.
// Config.Dir defaults to a temporary directory.
func Start(t testing.TB, config cluster.Config) *cluster.Node {
	t.Helper()
	if config.Dir == "" {
		config.Dir = t.TempDir()
	}
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	node, err := cluster.Start(ctx, config)
	if err != nil {
		t.Fatalf("starting a node: %v", err)
	}
	t.Cleanup(func() {
		if err := node.Close(); err != nil {
			t.Errorf("closing a node: %v", err)
		}
	})
	if err := node.Ready(ctx); err != nil {
		t.Fatalf("waiting for a node: %v", err)
	}
	return node
}

// StartMany starts a cluster of n voters, each with config.
func StartMany(t testing.TB, n int, config cluster.Config) []*cluster.Node {
	t.Helper()
	nodes := make([]*cluster.Node, n)
	for i := range nodes {
		nodes[i] = Start(t, config)
		config.Join = nodes[0].URL()
	}
	AwaitVoters(t, nodes[0], n)
	return nodes
}

// AwaitVoters waits until a node's cluster has n voters.
func AwaitVoters(t testing.TB, node *cluster.Node, n int) {
	t.Helper()
	Await(t, "all nodes to vote", func() bool {
		members, err := node.Members(t.Context())
		return err == nil && voters(members) == n
	})
}

func voters(members []api.Member) (n int) {
	for _, m := range members {
		if m.Role != api.Learner {
			n++
		}
	}
	return n
}

// Dial returns a client that closes with the test, and that outlasts elections
// on a busy machine.
func Dial(t testing.TB, url string) *client.Client {
	t.Helper()
	parsed, err := client.ParseURL(url)
	if err != nil {
		t.Fatal(err)
	}
	c := client.New(client.Config{URL: parsed, Patience: Patience})
	t.Cleanup(c.Close)
	if err := c.Await(t.Context()); err != nil {
		t.Fatal(err)
	}
	return c
}

// Await polls until done reports true, for what no entry signals.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
