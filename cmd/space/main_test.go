package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
)

// TestMain puts this test binary on PATH as space, for the scripts and for
// clustertest.Serve.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"space": main}) }

// TestScripts runs the files in testdata. Besides testscript's commands:
//
//	serve [N]          starts N nodes, and sets $SPACE_URL, and $DATA and $ADDRESS of the first
//	exits STATUS CMD…  runs a program that must end with that status
//
// $EXAMPLES is the examples folder.
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", examples)
			env.Setenv("HOME", env.WorkDir)
			env.Values[testKey{}] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"serve": serveInScript, "exits": exitsInScript},
	})
}

type testKey struct{}

func serveInScript(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(append(args, "1")[0])
	ts.Check(err)
	t, _ := ts.Value(testKey{}).(testing.TB)
	nodes := clustertest.Serve(t, n)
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
