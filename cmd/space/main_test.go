package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
)

// TestMain puts this test binary on PATH as space, for the scripts and for
// clustertest.Serve.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"space": main}) }

// TestScripts runs the files in testdata. Besides testscript's commands:
//
//	serve [N]          starts N nodes, and sets $SPACE_URL, and $DATA and $ADDRESS of the first
//	stop-nodes         kills them
//	exits STATUS CMD…  runs a program that must end with that status
//	repeat FILE HEAD TEXT N TAIL  writes a file with N copies of TEXT
//	save NAME PATTERN  sets $NAME to the group that PATTERN finds in the last output
//
// $EXAMPLES is the examples folder, and [sql] holds in a build that has cgo.
func TestScripts(t *testing.T) {
	t.Parallel()
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", examples)
			env.Setenv("HOME", env.WorkDir)
			t, _ := env.T().(testing.TB)
			env.Values[scriptKey{}] = &scriptState{t: t}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": serveInScript, "stop-nodes": stopInScript, "exits": exitsInScript, "repeat": repeatInScript, "save": saveInScript,
		},
		Condition: func(name string) (bool, error) {
			if name != "sql" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return analytics.Available(), nil
		},
	})
}

type scriptKey struct{}

type scriptState struct {
	t     testing.TB
	nodes clustertest.Processes
}

func stateOf(ts *testscript.TestScript) *scriptState {
	state, _ := ts.Value(scriptKey{}).(*scriptState)
	return state
}

func stopInScript(ts *testscript.TestScript, _ bool, _ []string) {
	for _, p := range stateOf(ts).nodes {
		p.Kill()
	}
}

func repeatInScript(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[3])
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(args[1]+strings.Repeat(args[2], n)+args[4]), 0o600))
}

func saveInScript(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("the output does not match %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func serveInScript(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(append(args, "1")[0])
	ts.Check(err)
	nodes := clustertest.Serve(stateOf(ts).t, n)
	stateOf(ts).nodes = nodes
	ts.Setenv("SPACE_URL", nodes.URL())
	ts.Setenv("DATA", nodes[0].Dir)
	ts.Setenv("ADDRESS", nodes[0].Address)
}

func exitsInScript(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(status) != args[0] {
		ts.Fatalf("the exit status is %d, not %s", status, args[0])
	}
}
