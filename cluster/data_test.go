package cluster_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
)

func TestDamageStopsANodeAndNothingIsDeleted(t *testing.T) {
	t.Parallel()
	original := t.TempDir()
	node := clustertest.Start(t, cluster.Config{Dir: original, SnapshotBytes: 256 << 10})
	writeNotes(t, node, 300)
	clustertest.Await(t, "a snapshot", func() bool { return len(must(filepath.Glob(original+"/raft/snapshots/*.snapshot"))) > 0 })
	writeNotes(t, node, 50)
	check(t, node.Close())

	flip := func(at func(size int) int) func(string) error {
		return func(path string) error {
			data := must(os.ReadFile(path))
			data[at(len(bytes.TrimRight(data, "\x00")))] ^= 4
			return os.WriteFile(path, data, 0o600)
		}
	}
	middle := flip(func(size int) int { return size / 2 })
	halve := func(path string) error {
		return os.Truncate(path, int64(len(bytes.TrimRight(must(os.ReadFile(path)), "\x00"))/2))
	}
	newer := func(path string) error {
		return os.WriteFile(path, bytes.Replace(must(os.ReadFile(path)), []byte(`"format": 1`), []byte(`"format": 99`), 1), 0o600)
	}
	for name, test := range map[string]struct {
		files string
		harm  func(path string) error
		want  string
	}{
		"a bit of each segment":   {"raft/log/*.wal", middle, "damaged data"},
		"cut segments":            {"raft/log/*.wal", halve, "damaged data"},
		"no segments":             {"raft/log/*.wal", os.Remove, "damaged data"},
		"a bit of the snapshot":   {"raft/snapshots/*", middle, "checksum"},
		"the snapshot's metadata": {"raft/snapshots/*", flip(func(int) int { return 30 }), "damaged data"},
		"a cut snapshot":          {"raft/snapshots/*", halve, "checksum"},
		"no snapshot":             {"raft/snapshots/*", os.Remove, "missing"},
		"both states":             {"raft/state.*", middle, "checksums"},
		"no states":               {"raft/state.*", os.Remove, "missing"},
		"the mark":                {"raft/synced", middle, "checksum"},
		"no log":                  {"raft", os.RemoveAll, "log is missing"},
		"a bit of the identity":   {"node.json", middle, "node.json"},
		"no identity":             {"node.json", os.Remove, "no node.json"},
		"a newer format":          {"node.json", newer, "run a newer release"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			check(t, os.CopyFS(dir, os.DirFS(original)))
			for _, path := range must(filepath.Glob(filepath.Join(dir, test.files))) {
				if len(bytes.TrimRight(readIfFile(path), "\x00")) > 0 || test.files != "raft/log/*.wal" {
					check(t, test.harm(path))
				}
			}
			before := filesIn(t, dir)
			_, err := cluster.Start(t.Context(), cluster.Config{Dir: dir})
			if wantError(t, err, dir, test.want); name != "a newer format" {
				wantError(t, err, "--join", "space restore")
			}
			if !maps.Equal(before, filesIn(t, dir)) {
				t.Error("the node changed its files")
			}
		})
	}
}

func TestADirectoryOfOtherFilesIsLeftAlone(t *testing.T) {
	t.Parallel()
	var backup bytes.Buffer
	check(t, clustertest.Start(t, cluster.Config{}).Backup(t.Context(), &backup))
	saved, dir := filepath.Join(t.TempDir(), "backup"), t.TempDir()
	must(cluster.SaveBackup(saved, &backup))
	check(t, os.CopyFS(dir, fstest.MapFS{"sql/mine.sql": {Data: []byte("mine")}}))
	for path, want := range map[string]string{dir: "holds other files, such as sql", filepath.Join(dir, "sql", "mine.sql"): "is a file"} {
		_, err := cluster.Start(t.Context(), cluster.Config{Dir: path})
		wantError(t, err, path, want, "--data")
		wantError(t, cluster.Restore(saved, path, ""), want)
	}
	if files := filesIn(t, dir); !maps.Equal(files, map[string]string{"sql/mine.sql": "mine"}) {
		t.Errorf("the directory now has %q", files)
	}

	volume := t.TempDir()
	check(t, os.CopyFS(volume, fstest.MapFS{"lost+found/1": {}, ".DS_Store": {}, "lock": {}}))
	clustertest.Start(t, cluster.Config{Dir: volume})
}

func readIfFile(path string) []byte {
	data, _ := os.ReadFile(path) // a directory has no bytes
	return data
}

func TestSnapshotsBoundTheDisk(t *testing.T) {
	t.Parallel()
	config := cluster.Config{Dir: t.TempDir(), SnapshotBytes: 256 << 10}
	node := clustertest.Start(t, config)
	for range 40 {
		writeNotes(t, node, 100)
		must(space.TakeMany[Note](t.Context(), node, 99))
	}
	clustertest.Await(t, "4 MB of log to shrink to 1.5", func() bool {
		return len(strings.Join(slices.Collect(maps.Values(filesIn(t, config.Dir))), "")) < 1500<<10
	})
	check(t, node.Close())
	wantNotes(t, clustertest.Start(t, config), 40)
}

func TestBackupOfAFollowerRestoresAsANewCluster(t *testing.T) {
	t.Parallel()
	nodes := startAll(t, peerConfigs(t))
	leader := leaderOf(t, nodes)
	writeNotes(t, nodes[leader], 100)
	var backup bytes.Buffer
	check(t, nodes[(leader+1)%3].Backup(t.Context(), &backup))
	writeNotes(t, nodes[leader], 1)
	if token := strings.FieldsFunc(nodes[0].URL(), func(r rune) bool { return r == '/' || r == '@' })[1]; bytes.Contains(backup.Bytes(), []byte(token)) ||
		bytes.Contains(backup.Bytes(), []byte(testSecret)) {
		t.Error("the backup holds a credential")
	}
	file, dir := filepath.Join(t.TempDir(), "backup"), t.TempDir()
	must(cluster.SaveBackup(file, &backup))
	check(t, cluster.Restore(file, dir, ""))
	wantError(t, cluster.Restore(file, dir, ""), "already holds")

	restored := clustertest.Start(t, cluster.Config{Dir: dir, Name: "anew"})
	joined := clustertest.Start(t, cluster.Config{Join: string(must(os.ReadFile(filepath.Join(dir, cluster.AdminURLFile))))})
	awaitVoters(t, restored, joined)
	writeNotes(t, joined, 10)
	wantNotes(t, joined, 110)
	wantNotes(t, nodes[0], 101)
}

func TestBadBackupsAreRefused(t *testing.T) {
	t.Parallel()
	var good bytes.Buffer
	check(t, clustertest.Start(t, cluster.Config{}).Backup(t.Context(), &good))
	flipped := bytes.Clone(good.Bytes())
	flipped[len(flipped)/2] ^= 1
	for _, test := range []struct{ backup, want string }{
		{string(flipped), "fails its checksum"},
		{good.String()[:good.Len()-1], "fails its checksum"},
		{good.String()[:20], "fails its checksum"},
		{"", "not a Tuplegrid backup"},
		{strings.Replace(good.String(), "backup 1", "backup 99", 1), "run a newer release"},
	} {
		root := t.TempDir()
		file := filepath.Join(root, "backup")
		check(t, os.WriteFile(file, []byte(test.backup), 0o600))
		wantError(t, cluster.Restore(file, filepath.Join(root, "data"), ""), test.want)

		check(t, os.WriteFile(file, []byte("yesterday's"), 0o600))
		_, err := cluster.SaveBackup(file, strings.NewReader(test.backup))
		if wantError(t, err, test.want); !maps.Equal(filesIn(t, root), map[string]string{"backup": "yesterday's"}) {
			t.Errorf("a bad backup left %q", slices.Collect(maps.Keys(filesIn(t, root))))
		}
	}
}
