package cluster_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/cluster/internal/loopback"
	"github.com/tuplegrid/tuplegrid/space"
)

// wantNotReady gives a node more time than founding or joining takes.
func wantNotReady(t *testing.T, node *cluster.Node) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
	defer cancel()
	if err := node.Ready(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("the node should go on waiting, and got %v", err)
	}
}

func TestWipedFounderRejoinsAndNeverFoundsAgain(t *testing.T) {
	t.Parallel()
	configs := peerConfigs(t)
	nodes := startAll(t, configs)
	writeNotes(t, nodes[0], 10)
	former := must(nodes[0].Members(t.Context()))
	for _, node := range nodes {
		check(t, node.Close())
	}
	check(t, os.RemoveAll(configs[0].Dir))

	// With its former vote, the wiped node could elect a peer that lags.
	nodes[0], nodes[1] = launch(t, configs[0]), launch(t, configs[1])
	wantNotReady(t, nodes[0])

	nodes[2] = launch(t, configs[2])
	awaitVoters(t, nodes...)
	wantNotes(t, nodes[0], 10)
	for _, m := range must(nodes[0].Members(t.Context())) {
		if kept := slices.ContainsFunc(former, func(f api.Member) bool { return f.ID == m.ID }); kept != (m.Name != "a") {
			t.Errorf("node %s kept its id: %t", m.Name, kept)
		}
	}
}

func TestJoinerCatchesUpBySnapshotAndThenVotes(t *testing.T) {
	t.Parallel()
	first := clustertest.Start(t, cluster.Config{SnapshotBytes: 64 << 10})
	writeNotes(t, first, 2000)
	second := clustertest.Start(t, cluster.Config{Join: first.URL()})
	awaitVoters(t, first, second)
	check(t, second.Remove(t.Context(), first.Address()))
	wantNotes(t, second, 2000)

	want := []string{"create token", "set", "hand over the secret", "add learner", "promote to voter", "remove node"}
	var got []string
	for _, act := range must(api.Audit(t.Context(), second)) {
		got = append(got, act.Action)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the acts are %q, not %q", got, want)
	}
}

func TestRemovedNodesStop(t *testing.T) {
	t.Parallel()
	configs := peerConfigs(t)
	nodes := startAll(t, configs)
	writeNotes(t, nodes[0], 10)
	wantError(t, nodes[0].Remove(t.Context(), "nobody"), "no node", "space cluster status")

	check(t, nodes[2].Close())
	wantError(t, nodes[0].Remove(t.Context(), "b"), "no majority")
	check(t, nodes[0].Remove(t.Context(), "c"))
	returned := launch(t, configs[2])
	if <-returned.Done(); !errors.Is(returned.Err(), cluster.ErrRemoved) {
		t.Errorf("a node that was removed while down stopped with %v", returned.Err())
	}

	leader := leaderOf(t, nodes[:2])
	check(t, nodes[1-leader].Remove(t.Context(), configs[leader].Name))
	if <-nodes[leader].Done(); !errors.Is(nodes[leader].Err(), cluster.ErrRemoved) {
		t.Errorf("the removed leader stopped with %v", nodes[leader].Err())
	}
	last := nodes[1-leader]
	awaitVoters(t, last)
	wantNotes(t, last, 10)
	wantError(t, last.Remove(t.Context(), last.Address()), "last voter")
}

func TestEveryNodeMayChangeItsAddressAtOnce(t *testing.T) {
	t.Parallel()
	configs := peerConfigs(t)
	nodes := startAll(t, configs)
	writeNotes(t, nodes[0], 10)
	moved := peerConfigs(t)
	for i, node := range nodes {
		check(t, node.Close())
		moved[i].Dir, moved[i].Secret = configs[i].Dir, ""
	}
	nodes = startAll(t, moved)
	wantNotes(t, clustertest.Dial(t, nodes[1].URL()), 10)
}

func TestRecoverOutlivesAMajorityAndIgnoresItsReturn(t *testing.T) {
	t.Parallel()
	configs := peerConfigs(t)
	nodes := startAll(t, configs)
	survivor := leaderOf(t, nodes)
	writeNotes(t, nodes[survivor], 10)
	wantError(t, cluster.Recover(configs[survivor].Dir), "in use")
	wantError(t, cluster.Recover(t.TempDir()), "no node's data")
	for _, node := range nodes {
		check(t, node.Close())
	}
	check(t, cluster.Recover(configs[survivor].Dir))
	check(t, cluster.Recover(configs[survivor].Dir))
	alone := launch(t, configs[survivor])
	awaitVoters(t, alone)
	writeNotes(t, alone, 5)

	others := slices.Delete(slices.Clone(configs), survivor, survivor+1)
	returned := []*cluster.Node{launch(t, others[0]), launch(t, others[1])}
	clustertest.Await(t, "the old majority to elect a leader", func() bool { return returned[0].Ready(t.Context()) == nil })
	awaitVoters(t, alone)
	wantNotes(t, alone, 15)
}

func TestNodeOfAnotherClusterCannotJoin(t *testing.T) {
	t.Parallel()
	own := clustertest.Start(t, cluster.Config{Secret: testSecret})
	address := loopback.Address(t)
	stranger := launch(t, cluster.Config{Dir: t.TempDir(), Listen: address, Peers: []string{own.Address(), address}, Secret: "another cluster's secret"})
	wantNotReady(t, stranger)
	awaitVoters(t, own)

	other := clustertest.Start(t, cluster.Config{})
	url := other.URL()[:len(other.URL())-len(other.Address())] + own.Address()
	if _, err := cluster.Start(t.Context(), cluster.Config{Dir: t.TempDir(), Join: url}); !errors.Is(err, space.ErrUnauthenticated) {
		t.Errorf("joining with another cluster's token gave %v", err)
	}
}

func TestBadConfigurationsAreRefused(t *testing.T) {
	t.Parallel()
	used, self := t.TempDir(), loopback.Address(t)
	check(t, clustertest.Start(t, cluster.Config{Dir: used}).Close())
	for want, config := range map[string]cluster.Config{
		"needs --secret-file":      {Peers: []string{self}},
		"either --peers or --join": {Peers: []string{self}, Secret: testSecret, Join: "space://token@" + self},
		"different HOST:PORTs":     {Peers: []string{self, self}, Secret: testSecret},
		"which is its own":         {Peers: []string{self, loopback.Address(t)}, Secret: testSecret},
		"at least 16":              {Secret: "short"},
		"not that of the cluster":  {Dir: used, Secret: testSecret},
		"at least 64 KiB":          {SnapshotBytes: 1},
	} {
		if config.Dir == "" {
			config.Dir = t.TempDir()
		}
		_, err := cluster.Start(t.Context(), config)
		wantError(t, err, want)
	}
}

func TestAFounderRemovesItself(t *testing.T) {
	t.Parallel()
	founder := clustertest.StartMany(t, 3, cluster.Config{})[0]
	check(t, founder.Remove(t.Context(), founder.Address()))
	clustertest.Await(t, "the founder to stop", func() bool { return errors.Is(founder.Err(), cluster.ErrRemoved) })
}
