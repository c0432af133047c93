//go:build unix

package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
)

var (
	shellBlock  = regexp.MustCompile("(?s)```sh\n(.*?)```")
	quotedField = regexp.MustCompile("`(\"\\w+\":[^`]+)`")
	fixedPort   = regexp.MustCompile(`127\.0\.0\.1:74\d\d`)
	localLink   = regexp.MustCompile(`\]\(([\w./-]+)(#[^)]*)?\)`)
)

func readDoc(t *testing.T, path string) string {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// runShell runs a script that stops at its first failure, and ends its own jobs.
func runShell(t *testing.T, dir, script string, env ...string) string {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the docs' commands need bash")
	}
	shell := exec.Command("bash", "-ec", "trap 'kill -9 $(jobs -p) 2>/dev/null || true' EXIT\n"+script)
	shell.Dir, shell.Env = dir, append(os.Environ(), env...)
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return string(output)
}

// TestTheTutorial runs its commands, on free ports, and looks for the fields
// that its text quotes.
func TestTheTutorial(t *testing.T) {
	t.Parallel()
	page := readDoc(t, "../../docs/tutorial.md")
	var script strings.Builder
	for _, block := range shellBlock.FindAllStringSubmatch(page, -1) {
		script.WriteString(block[1])
	}
	output := runShell(t, t.TempDir(), fixedPort.ReplaceAllString(script.String(), "127.0.0.1:0"))
	for _, field := range quotedField.FindAllStringSubmatch(page, -1) {
		if !strings.Contains(output, field[1]) {
			t.Errorf("%s is not in:\n%s", field[1], output)
		}
	}
}

func TestTheReadmesCommands(t *testing.T) {
	t.Parallel()
	blocks := shellBlock.FindAllStringSubmatch(readDoc(t, "../../README.md"), -1)
	script := strings.Replace(blocks[1][1], "--wait 10s", "--wait 2m", 1)
	if output := runShell(t, "../..", script, "SPACE_URL="+clustertest.Serve(t, 1).URL()); !strings.Contains(output, `"state":"CLOSED"`) {
		t.Errorf("no order closed:\n%s", output)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".md" {
			return err
		}
		for _, link := range localLink.FindAllStringSubmatch(readDoc(t, path), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil {
				t.Errorf("%s links to %s, which is not there", path, link[1])
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
