package main

import (
	"slices"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
)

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
