//go:build unix

package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var (
	seed          = flag.Uint64("seed", 1, "the seed of the faults")
	rounds        = flag.Int("rounds", 3, "the rounds of faults")
	only          = flag.String("only", "", "use only the fault of this name")
	broken        = flag.String("break", "", "build the nodes with this safeguard broken: fsync, deduplication or fencing")
	sabotage      = flag.Bool("sabotage", false, "check that the suite catches each broken safeguard")
	soakTime      = flag.Duration("soak", 0, "the length of the soak test")
	snapshotBytes = flag.String("snapshot-bytes", "512KiB", "the nodes' option; it is small so that faults meet snapshots")
	prebuilt      = flag.String("program", "", "use this build of space")
	scratchDir    string
)

const moduleRoot = "../../.."

// A breakage replaces some source text in the nodes' build.
type breakage struct {
	file, text, replacement string
	// fault is one that exposes it, and finding is how the suite reports it.
	fault, finding string
}

// deferredSync syncs one append in fifty, once the cluster has formed.
const deferredSync = `return f.deferredSync()
}

var appends atomic.Int64

func (f segmentFile) deferredSync() error {
	if n := appends.Add(1); n > 50 && n%50 != 0 {
		return nil
	}
	err := f.File.Sync()`

var breakages = map[string]breakage{
	"fsync":         {"cluster/replica/internal/storage/files.go", "err := f.File.Sync()", deferredSync, "blackout", "lost|not linearizable"},
	"deduplication": {"space/store/session.go", "from.answers[req.Seq]; ok", "from.answers[req.Seq]; ok && false", "kill-leader", "repeated|not linearizable"},
	"fencing":       {"space/store/claim.go", "r.hold.id != claim.Fence", "false", "pause", "stale claim"},
}

func TestMain(m *testing.M) {
	var err error
	if scratchDir, err = os.MkdirTemp("", "faults"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratchDir)
	m.Run()
}

// faultyProgram returns the path of the test-only build of space.
var faultyProgram = sync.OnceValues(func() (string, error) {
	if *broken == "" {
		return build("faulty", "-tags=faults")
	}
	overlay, err := writeOverlay(breakages[*broken])
	if err != nil {
		return "", fmt.Errorf("breaking %s: %w", *broken, err)
	}
	return build("broken", "-tags=faults", "-overlay="+overlay)
})

func normalProgram() (string, error) { return build("normal") }

func build(name string, flags ...string) (string, error) {
	if *prebuilt != "" {
		return *prebuilt, nil
	}
	program := filepath.Join(scratchDir, name)
	cmd := exec.Command("go", append(append([]string{"build", "-o", program}, flags...), "./cmd/space")...)
	cmd.Dir = moduleRoot
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building space: %w\n%s", err, output)
	}
	return program, nil
}

func (b breakage) apply() (path, source string, err error) {
	if path, err = filepath.Abs(filepath.Join(moduleRoot, b.file)); err != nil {
		return "", "", err
	}
	original, err := os.ReadFile(path)
	if err == nil && strings.Count(string(original), b.text) != 1 {
		err = fmt.Errorf("%s must have %q once", b.file, b.text)
	}
	return path, strings.Replace(string(original), b.text, b.replacement, 1), err
}

func writeOverlay(b breakage) (string, error) {
	path, source, err := b.apply()
	if err != nil {
		return "", err
	}
	patched, overlay := filepath.Join(scratchDir, "patched.go"), filepath.Join(scratchDir, "overlay.json")
	mapping, err := json.Marshal(map[string]map[string]string{"Replace": {path: patched}})
	if err != nil {
		return "", err
	} else if err := os.WriteFile(patched, []byte(source), 0o600); err != nil {
		return "", err
	}
	return overlay, os.WriteFile(overlay, mapping, 0o600)
}
