package main

import (
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestEntryScripts is TestScripts with one more command:
//
//	save NAME PATTERN  sets $NAME to the group that PATTERN finds in the last output
func TestEntryScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/entries",
		Setup: func(env *testscript.Env) error {
			t, _ := env.T().(testing.TB)
			env.Values[scriptKey{}] = &scriptState{t: t}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": serveInScript, "exits": exitsInScript, "repeat": repeatInScript, "save": saveMatchInScript,
		},
	})
}

func saveMatchInScript(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("the output does not match %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}
