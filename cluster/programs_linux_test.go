package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid/gridtest"
)

func TestProgramsCannotReadTheNodesSecrets(t *testing.T) {
	t.Parallel()
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno != 0 {
		t.Skip("the kernel has no Landlock:", errno)
	}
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
