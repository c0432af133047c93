package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid/gridtest"
)

func needLandlock(t *testing.T) {
	if version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno != 0 || version < 2 {
		t.Skip("the kernel lacks version 2 of Landlock")
	}
}

func TestAFailureOfConfinementNamesTheFolder(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	home := must(filepath.EvalSymlinks(t.TempDir()))
	node := clustertest.Start(t, cluster.Config{Dir: filepath.Join(home, "data")})
	// This is all that SQLite says when it cannot read its new journal.
	gridtest.Deploy(t, node, programPlan(fmt.Sprintf(`cd '%s'; echo a >$$; cat $$ 2>/dev/null || echo unable to open database file >&2; exit 1`, home)))
	must(space.Do(t.Context(), node, space.WriteOp{Type: "Note"}))
	var failed []space.Entry
	clustertest.Await(t, "the attempt to fail", func() bool {
		read := space.ReadOp{Search: space.Find(space.Match("Note"), 1), Status: space.BackingOff | space.Dead, Trail: true}
		failed = must(space.Do(t.Context(), node, read)).Last().Entries
		return len(failed) > 0
	})
	if got := failed[0].Trail[0].Error; !strings.Contains(got, home+" or a folder above") || !strings.Contains(got, "--unconfined") {
		t.Errorf("the error is %q", got)
	}
}

func TestProgramsCannotReadTheNodesSecrets(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	home := t.TempDir()
	check(t, os.WriteFile(filepath.Join(home, "key"), []byte("private"), 0o600))
	check(t, os.Mkdir(filepath.Join(home, "own"), 0o700))
	node := clustertest.Start(t, cluster.Config{Dir: filepath.Join(home, "data"), Private: []string{filepath.Join(home, "key")}})
	// Each entry is a command, and the result says whether it worked.
	gridtest.Deploy(t, node, programPlan(fmt.Sprintf(`cd '%s'; (eval "$(cut -d'"' -f4)") >/dev/null && ok=true; echo "{\"ok\":${ok:-false}}"`, home)))
	type Report struct{ OK bool }
	for _, c := range []struct {
		command string
		works   bool
	}{
		{"cat data/admin.url", false},
		{"cat key", false},
		{"cat /proc/$PPID/environ", false},
		{"for thread in /proc/$PPID/task/*; do cat $thread/environ && exit; done", false},
		{"cat /proc/self/status /etc/passwd", true},
		{"echo a >own/file && cat own/file", true},
		{"file=$(mktemp) && echo a >$file && cat $file && rm $file", true},
		{"mkdir own/sub && ln own/file own/sub/file", true},
		{"echo a >new", true},
		{"cat new", true},
		{"ln data/node.json own/link", false},
		{"mv key renamed", true},
		{"cat renamed", false},
	} {
		must(space.Do(t.Context(), node, space.WriteOp{Type: "Note", Fields: space.NewFields(space.F("command", c.command))}))
		if got := must(space.Take[Report](t.Context(), node, space.Wait(clustertest.Patience))).Value.OK; got != c.works {
			t.Errorf("%s: worked is %t", c.command, got)
		}
	}
	must(os.ReadFile(filepath.Join(home, "data", cluster.AdminURLFile))) // the node's process keeps its rights
}
