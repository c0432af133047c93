package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
)

var newFixture = flag.String("write-fixture", "", "write testdata/stored/`NAME`.zip; a released one must never be replaced")

// A fixture is a zip file of a data directory, a backup of it, and this.
type fixtureContents struct {
	// Entries describes every entry that time does not change.
	Entries []string
	Token   string
	// Held has what was open before the directory's snapshot, and after it.
	Held []held
}

func checked[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (o operator) lastingEntries() (entries []string) {
	templates := []space.Template{{}}
	for _, name := range []string{"Artifact", "space.ArtifactEvent", "space.Lifecycle", "space.Type", "space.Deployment", "space.Collection", "space.Policy", "space.Script", "space.Pause"} {
		templates = append(templates, space.Template{Type: name})
	}
	for _, e := range o.ops(space.ReadOp{Search: space.Search{Templates: templates, Max: 10_000}, Status: space.AnyStatus}).Entries {
		// Activity moves to its store, and built-in workers declare their types anew.
		if !strings.HasSuffix(e.Type, "Activity") && (e.Type != space.TypeEntries || e.Writer != space.System) {
			entries = append(entries, fmt.Sprint(e.ID, " ", e.Type, " ", uint8(e.Status), " ", e.Version, e.Priority, e.Time.UnixNano(), " ",
				e.Key, "/", e.Unique, "/", e.Writer, " ", string(checked(json.Marshal(e.Fields)))))
		}
	}
	return entries
}

// writeFixture returns a new fixture, from this build.
func writeFixture(t *testing.T) []byte {
	root := t.TempDir()
	node := clustertest.Start(t, cluster.Config{Dir: filepath.Join(root, "data"), SnapshotBytes: 512 << 10})
	o := newOperator(t, node.URL())
	o.run("deploy testdata/everything.yaml")
	if _, said, err := o.try("analytics", "save", "usage", "testdata/everything.sql"); err != nil {
		t.Logf("the fixture has no script: %s", said)
	}
	token := regexp.MustCompile(`space://\w+`).FindString(o.run("token create reader --allow read:Plain"))
	contents := fixtureContents{Token: token, Held: []held{o.populate("early")}}
	o.ops(space.CancelOp{ID: o.ops(space.WriteOp{Type: "Padding", Fields: space.NewFields(space.F("zeros", space.Bytes(make([]byte, 600<<10))))}).ID})
	clustertest.Await(t, "a snapshot", func() bool { return len(checked(filepath.Glob(root+"/data/raft/snapshots/*.snapshot"))) > 0 })
	contents.Held = append(contents.Held, o.populate("late"))
	o.run("read Tally seen=2 --wait 2m")
	o.run("pause everything/notify")
	contents.Entries = o.lastingEntries()
	o.run("backup " + filepath.Join(root, "backup"))
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, err := range []error{
		node.Close(), os.WriteFile(filepath.Join(root, "contents.json"), checked(json.Marshal(contents)), 0o600), w.AddFS(os.DirFS(root)), w.Close(),
	} {
		checked(0, err)
	}
	return archive.Bytes()
}

func TestStoredDataOpensWhole(t *testing.T) {
	t.Setenv("FIXTURE_KEY", hostSecret)
	fixtures := map[string][]byte{"this build": writeFixture(t)}
	if *newFixture != "" {
		checked(0, os.WriteFile("testdata/stored/"+*newFixture+".zip", fixtures["this build"], 0o644))
	}
	for _, path := range checked(filepath.Glob("testdata/stored/*.zip")) {
		fixtures[filepath.Base(path)] = checked(os.ReadFile(path))
	}
	if len(fixtures) < 2 {
		t.Error("testdata/stored has no fixture")
	}
	for name, fixture := range fixtures {
		root, archive := t.TempDir(), checked(zip.NewReader(bytes.NewReader(fixture), int64(len(fixture))))
		checked(0, os.CopyFS(root, archive))
		for _, file := range archive.File {
			if data, _ := fs.ReadFile(archive, file.Name); bytes.Contains(data, []byte(hostSecret)) {
				t.Errorf("%s of %s holds a secret's value", file.Name, name)
			}
		}
		var contents fixtureContents
		checked(0, json.Unmarshal(checked(fs.ReadFile(archive, "contents.json")), &contents))
		t.Run(name+"/directory", func(t *testing.T) { contents.check(t, filepath.Join(root, "data")) })
		t.Run(name+"/backup", func(t *testing.T) {
			dir := t.TempDir()
			checked(0, cluster.Restore(filepath.Join(root, "backup"), dir, ""))
			contents.check(t, dir)
		})
	}
}

// check serves a directory, and checks that its state is there and still works.
func (c fixtureContents) check(t *testing.T, dir string) {
	node := clustertest.Start(t, cluster.Config{Dir: dir})
	o := newOperator(t, node.URL())
	if got := o.lastingEntries(); !slices.Equal(got, c.Entries) {
		t.Fatalf("the entries are\n%s\nand were\n%s", strings.Join(got, "\n"), strings.Join(c.Entries, "\n"))
	}
	for _, h := range c.Held {
		o.ops(space.CompleteOp{Claim: h.Claim}, space.ReviveOp{ID: h.Dead}, space.CommitOp{Txn: h.Txn})
		o.ops(space.TakeOp{Search: space.Search{Templates: []space.Template{{Queue: h.Queue}}, Required: true}})
	}
	o.run("write Payment ref=early")
	o.run("write Tick n=2")
	for _, test := range [][2]string{
		{"count Staged", "2"},
		{"count Plain --url " + c.Token + "@" + node.Address(), "2"},
		{"read Order state=CLOSED --wait 2m", `"steps":1`},
		{"read Tally n=2 --wait 2m", `"seen":3`},
		{"collection show tallies", `"seen":1`},
		{"activity find Activity", `"early"`},
		{"registry promote early", "Production"},
	} {
		if got := o.run(test[0]); !strings.Contains(got, test[1]) {
			t.Errorf("space %s printed %s, without %s", test[0], got, test[1])
		}
	}
}
