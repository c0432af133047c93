package main

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
)

// TestAnalyticsCommands runs scripts as TestScripts does, with the condition
// [sql] for a build that has cgo.
func TestAnalyticsCommands(t *testing.T) {
	t.Parallel()
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/analytics",
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", examples)
			env.Setenv("HOME", env.WorkDir)
			t, _ := env.T().(testing.TB)
			env.Values[scriptKey{}] = &scriptState{t: t}
			return nil
		},
		Condition: func(string) (bool, error) { return analytics.Available(), nil },
		Cmds:      map[string]func(*testscript.TestScript, bool, []string){"serve": serveInScript, "exits": exitsInScript},
	})
}

func TestAScheduledScriptSurvivesTheLossOfTheLeader(t *testing.T) {
	if !analytics.Available() {
		t.Skip("SQL needs cgo")
	}
	t.Parallel()
	ctx, nodes := t.Context(), clustertest.Serve(t, 3)
	s := clustertest.Dial(t, nodes.URL())
	_, err := analytics.Save(ctx, s, analytics.Script{Name: "beat", Cron: "* * * * * ?", Write: "Beat", SQL: `
		CREATE TABLE IF NOT EXISTS ticks (tick TIMESTAMP_NS PRIMARY KEY);
		INSERT INTO ticks VALUES (scheduled_run());
		SELECT max(hash(range)) FROM range(20_000_000); -- long enough to be caught running
		SELECT scheduled_run() AS tick, last_run() AS since, this_run() AS until, count(*) AS n FROM ticks`})
	if err != nil {
		t.Fatal(err)
	}
	var runs []analytics.Run
	awaitRunAfter := func(number int64) int64 {
		clustertest.Await(t, "a later run", func() bool {
			runs, err = analytics.Runs(ctx, s, "beat")
			return err == nil && len(runs) > 0 && runs[0].Number > number && runs[0].Status == analytics.Running
		})
		return runs[0].Number
	}
	leader := nodes.Leader()
	running := awaitRunAfter(1)
	leader.Kill()
	awaitRunAfter(running + 2)

	slices.Reverse(runs)
	good, due := int64(0), runs[0].Tick
	for _, run := range runs[:len(runs)-1] {
		if !run.Tick.Equal(due) || run.Status != analytics.Succeeded && run.Status != analytics.Interrupted {
			t.Fatalf("at run %d the tick %s was due: %+v", run.Number, due, runs)
		} else if run.Status == analytics.Succeeded {
			good, due = good+1, due.Add(time.Duration(run.Missed+1)*time.Second)
		}
	}
	result, err := api.Query(ctx, s.URL(), analytics.Query{SQL: `
		SELECT count(*) AS beats, bool_and(n = place AND since = before) AS unbroken
		FROM (SELECT *, row_number() OVER w AS place, lag(until, 1, since) OVER w AS before FROM Beat WINDOW w AS (ORDER BY _id))`})
	if err != nil || result.Rows[0].Get("beats").Int() < good || !result.Rows[0].Get("unbroken").Bool() {
		t.Errorf("after %d good runs, got %v, %v", good, result.Rows, err)
	}
}
