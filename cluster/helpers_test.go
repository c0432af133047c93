package cluster_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/cluster/internal/loopback"
	"github.com/tuplegrid/tuplegrid/space"
)

const testSecret = "a secret that the test's nodes share"

type Note struct {
	Number int
	Text   string
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("the error is %v, and should say %q", err, part)
		}
	}
}

// launch starts a node, and does not wait for it to be ready.
func launch(t *testing.T, config cluster.Config) *cluster.Node {
	t.Helper()
	node, err := cluster.Start(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { _ = node.Close() })
	return node
}

// peerConfigs describes three nodes that find each other with Peers.
func peerConfigs(t *testing.T) []cluster.Config {
	peers := []string{loopback.Address(t), loopback.Address(t), loopback.Address(t)}
	slices.Sort(peers)
	configs := make([]cluster.Config, len(peers))
	for i, address := range peers {
		configs[i] = cluster.Config{Dir: t.TempDir(), Name: string(rune('a' + i)), Listen: address, Peers: peers, Secret: testSecret}
	}
	return configs
}

func startAll(t *testing.T, configs []cluster.Config) (nodes []*cluster.Node) {
	t.Helper()
	for _, config := range configs {
		nodes = append(nodes, launch(t, config))
	}
	awaitVoters(t, nodes...)
	return nodes
}

// awaitVoters waits until the nodes are ready, and each sees just them, as voters.
func awaitVoters(t *testing.T, nodes ...*cluster.Node) {
	t.Helper()
	for _, node := range nodes {
		check(t, node.Ready(t.Context()))
		clustertest.Await(t, "the nodes to vote", func() bool {
			members, err := node.Members(t.Context())
			return err == nil && len(members) == len(nodes) && !slices.ContainsFunc(members, func(m api.Member) bool {
				return m.Role == api.Learner || !slices.ContainsFunc(nodes, func(n *cluster.Node) bool { return n.Address() == m.Address })
			})
		})
	}
}

func leaderOf(t *testing.T, nodes []*cluster.Node) (index int) {
	t.Helper()
	clustertest.Await(t, "a leader", func() bool {
		members, _ := nodes[0].Members(t.Context())
		index = slices.IndexFunc(nodes, func(n *cluster.Node) bool {
			return slices.ContainsFunc(members, func(m api.Member) bool { return m.Role == api.Leader && m.Address == n.Address() })
		})
		return index >= 0
	})
	return index
}

// writeNotes writes n notes of a kilobyte, ten to a command.
func writeNotes(t *testing.T, s space.Space, n int) {
	t.Helper()
	notes := make([]Note, n)
	for i := range notes {
		notes[i] = Note{i, strings.Repeat("x", 1000)}
	}
	for batch := range slices.Chunk(notes, 10) {
		_, err := space.WriteMany(t.Context(), s, batch)
		check(t, err)
	}
}

func wantNotes(t *testing.T, s space.Space, want int64) {
	t.Helper()
	if n, err := space.Count[Note](t.Context(), s); n != want || err != nil {
		t.Fatalf("the space has %d notes, not %d: %v", n, want, err)
	}
}

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, _ := os.ReadFile(filepath.Join(dir, path)) // a running node may have removed it
			files[path] = string(data)
		}
		return err
	}))
	return files
}
