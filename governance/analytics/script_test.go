package analytics_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/analytics"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/blob"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const tally = `
CREATE TABLE IF NOT EXISTS totals (who VARCHAR PRIMARY KEY, total BIGINT);
CREATE TEMP TABLE fresh AS SELECT who, sum(n) AS n FROM Sale WHERE _time >= last_run() AND _time < this_run() GROUP BY who;
INSERT INTO totals FROM fresh ON CONFLICT DO UPDATE SET total = total + excluded.total;
SELECT who, CASE WHEN EXISTS (FROM Sale WHERE who = 'bad') THEN error('a bad sale') ELSE n END AS n FROM fresh ORDER BY who`

func TestRunsAddToResultTablesAndAFailedOneChangesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.lead(f)
	f.save(analytics.Script{Name: "sales", SQL: tally, Write: "Report"})
	f.write("Sale", `{"who":"ada","n":1}`, `{"who":"bob","n":2}`)
	first := f.run("sales", analytics.Succeeded)
	f.write("Sale", `{"who":"ada","n":10}`, `{"who":"bad","n":0}`)
	if run := f.run("sales", analytics.Failed); run.Error != "line 5: a bad sale" {
		t.Errorf("got %+v", run)
	}
	const before = `{"who":"ada","total":1} {"who":"bob","total":2}`
	f.expect("FROM totals ORDER BY who", before)
	f.await("status to warn", func() bool {
		status, _ := grid.Status(t.Context(), f, "sales")
		return len(status) == 1 && strings.Contains(status[0].Warning, "a bad sale")
	})

	// Now the SQL succeeds, and the space refuses its rows.
	_, err := space.Do(t.Context(), f, space.ClearOp{Templates: []space.Template{space.Match("Sale", space.Eq("who", "bad"))}})
	f.check(err)
	f.check(space.Declare(t.Context(), f, space.Type{Name: "Report", Required: []string{"absent"}}))
	chunks := f.count(blob.ChunkEntries)
	f.run("sales", analytics.Failed)
	f.expect("FROM sales.totals ORDER BY who", before)
	info, err := analytics.Show(t.Context(), f, "sales")
	if f.check(err); !info.LastGood.Equal(first.Started) || len(info.Runs) != 3 || !slices.Equal(info.Tables, []string{"totals"}) || f.count(blob.ChunkEntries) != chunks {
		t.Errorf("got %+v, with %d chunks", info, f.count(blob.ChunkEntries))
	}

	f.check(space.Declare(t.Context(), f, space.Type{Name: "Report"}))
	f.save(analytics.Script{Name: "sales", SQL: tally + " DESC", Write: "Report"})
	if run := f.run("sales", analytics.Succeeded); run.Number != 4 || run.Written != 1 {
		t.Errorf("got %+v", run)
	}
	f.expect("SELECT a.* FROM totals a JOIN sales.totals USING (who) ORDER BY who", `{"who":"ada","total":11} {"who":"bob","total":2}`)
	f.expect("SELECT list(n ORDER BY _id) AS n FROM Report", `{"n":[1,2,10]}`)

	_, err = analytics.Delete(t.Context(), f, "sales")
	if f.check(err); f.count(blob.ChunkEntries)+f.count(grid.StateEntries) != 0 {
		t.Error("deleting left state behind")
	}
	_, err = analytics.RunNow(t.Context(), f, "sales")
	f.refused(err, space.ErrNotFound, "there is no script")
}

func TestARunStoresOnlyWhatItChanged(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var pieces atomic.Int64
	f.lead(space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
		if writes(cmd, blob.ChunkEntries) {
			pieces.Add(1)
		}
		return f.Do(ctx, cmd)
	}))
	f.save(analytics.Script{Name: "s", SQL: "CREATE TABLE IF NOT EXISTS t AS SELECT hash(i) AS h FROM range(1_000_000) r(i); INSERT INTO t VALUES (1)"})
	f.run("s", analytics.Succeeded)
	all := pieces.Swap(0)
	if f.run("s", analytics.Succeeded); pieces.Load() > all/3 {
		t.Errorf("adding a row stored %d of %d pieces", pieces.Load(), all)
	}
	f.expect("SELECT count(*) AS n FROM s.t", `{"n":1000002}`)
}

func writes(cmd space.Command, typeName string) bool {
	return slices.ContainsFunc(cmd.Ops, func(op space.Op) bool {
		write, _ := op.(space.WriteOp)
		return write.Type == typeName
	})
}

func TestADeposedLeadersRunPublishesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	committing, resume, refused := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	stall := sync.OnceFunc(func() { close(committing) })
	f.lead(space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
		if !writes(cmd, "Report") {
			return f.Do(ctx, cmd)
		}
		stall()
		select {
		case <-resume:
		case <-ctx.Done():
		}
		reply, err := f.Do(ctx, cmd)
		refused <- err
		return reply, err
	}))
	f.write("Sale", `{"who":"ada","n":1}`)
	f.save(analytics.Script{Name: "sales", SQL: tally, Write: "Report"})
	go func() {
		<-committing
		f.lead(f)
	}()
	f.run("sales", analytics.Succeeded)
	close(resume)
	f.refused(<-refused, space.ErrConflict, "")
	if runs := f.runs("sales"); len(runs) != 2 || runs[1].Status != analytics.Interrupted || f.count("Report") != 1 {
		t.Errorf("got %+v", runs)
	}
	f.expect("FROM totals", `{"who":"ada","total":1}`)
}

func TestOneRunCatchesUpAfterDowntime(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.save(analytics.Script{Name: "s", Cron: "* * * * * ?", Write: "Tick", SQL: "SELECT scheduled_run() AS tick"})
	saved := time.Now()
	time.Sleep(3 * time.Second) // with no leader
	stop := f.lead(f)
	f.await("three runs", func() bool { return f.count("Tick") >= 3 })
	stop()
	runs := slices.DeleteFunc(f.runs("s"), func(r analytics.Run) bool { return r.Status == analytics.Running })
	slices.Reverse(runs)
	if first := runs[0]; first.Missed < 2 || first.Tick.After(saved.Add(time.Second)) {
		t.Errorf("saved at %s, the first run is %+v", saved, first)
	}
	var ticks []string
	for i, run := range runs {
		ticks = append(ticks, fmt.Sprintf(`{"tick":%s}`, space.Time(run.Tick)))
		if before := runs[max(i-1, 0)]; i > 0 && (run.Tick.Sub(before.Tick) != time.Duration(before.Missed+1)*time.Second || run.Started.Before(run.Tick)) {
			t.Errorf("%+v follows %+v", run, before)
		}
	}
	f.expect("SELECT tick FROM Tick ORDER BY _id", strings.Join(ticks, " "))
}

func TestAScriptHasItsDeployersRights(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.lead(f)
	f.write("Sale", `{"n":1}`)
	f.write("Salary", `{"n":1}`)
	deployer := f.WithToken(t, space.Token{Name: "dev", Grants: space.Grants{Deploy: true, Read: []string{"Sale"}, Write: []string{"Report"}}})
	for _, c := range []struct{ from, to, want string }{{"Salary", "Report", "read:Salary"}, {"Sale", "Salary", "write:Salary"}, {"Sale", "Report", ""}} {
		_, err := analytics.Save(t.Context(), deployer, analytics.Script{Name: "s", SQL: "SELECT n FROM " + c.from, Write: c.to})
		f.check(err)
		run, err := analytics.RunNow(t.Context(), deployer, "s")
		if f.check(err); !strings.Contains(run.Error, c.want) || (run.Error == "") != (c.want == "") {
			t.Errorf("%v: got %+v", c, run)
		}
	}
	f.expect("SELECT _writer FROM Report", `{"_writer":"dev"}`)
	reader := f.WithToken(t, space.Token{Name: "reader", Grants: space.Grants{Read: []string{"*"}}})
	_, err := analytics.Save(t.Context(), reader, analytics.Script{Name: "other", SQL: "SELECT 1"})
	f.refused(err, space.ErrDenied, "deploy grant")
	_, err = analytics.RunNow(t.Context(), reader, "s")
	f.refused(err, space.ErrDenied, "deploy grant")
}

func TestSavingChecksFirst(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.save(analytics.Script{Name: "s", SQL: "INSERT INTO later SELECT unknown(a) FROM Unknown"})
	for want, script := range map[string]analytics.Script{
		"line 3: syntax error":   {Name: "s", SQL: "SELECT 1 FROM Unknown;\nSELECT\n1 +* FROM"},
		"is not allowed":         {Name: "s", SQL: "COPY t TO 'f'"},
		"no statement":           {Name: "s"},
		"hour must be":           {Name: "s", SQL: "SELECT 1", Cron: "0 0 24 * * ?"},
		"never fires":            {Name: "s", SQL: "SELECT 1", Cron: "0 0 30 2 *", Zone: "Europe/Paris"},
		"not a time zone":        {Name: "s", SQL: "SELECT 1", Cron: "0 0 * * *", Zone: "Nowhere"},
		"must end with a SELECT": {Name: "s", SQL: "DROP TABLE t", Write: "Report"},
		"belongs to the":         {Name: "s", SQL: "SELECT 1", Write: "space.Token"},
		"is not a name":          {Name: "a/b", SQL: "SELECT 1"},
		"SQL reserves":           {Name: "Main", SQL: "SELECT 1"},
		"time limit":             {Name: "s", SQL: "SELECT 1", Limits: analytics.Limits{Timeout: -1}},
	} {
		_, err := analytics.Save(t.Context(), f, script)
		f.refused(err, space.ErrInvalid, want)
	}
	if all, err := analytics.List(t.Context(), f); len(all) != 1 || !strings.Contains(all[0].SQL, "later") {
		t.Errorf("got %+v, %v", all, err)
	}
}

func TestScriptsInDescriptors(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	load := func(yaml string) (*grid.Plan, error) {
		loader := descriptor.Loader{Sections: []descriptor.Section{analytics.Section()}}
		return loader.Load(descriptor.Source{File: "d.yaml", Files: fstest.MapFS{
			"d.yaml": {Data: []byte("name: shop\nscripts:\n  " + yaml)}, "good.sql": {Data: []byte("\uFEFFSELECT\r\n1")}, "bad.sql": {Data: []byte("\nSELECT FROM")},
		}})
	}
	for yaml, want := range map[string]string{
		"a: bad.sql":                        "d.yaml:3: bad.sql: line 2: syntax error",
		"a: {sql: good.sql, corn: x}":       "did you mean cron?",
		"a: {sql: good.sql, cron: '* * *'}": "d.yaml:3: \"* * *\" is not a schedule",
		"a: {sql: good.sql, memory: lots}":  "is not a size",
		"a: {cron: '* * * * *'}":            `needs the key "sql"`,
		"a: absent.sql":                     "absent.sql",
	} {
		_, err := load(yaml)
		f.refused(err, space.ErrInvalid, want)
	}
	plan, err := load(`usage: {sql: good.sql, cron: "0 0 1 * * ? *", zone: Asia/Tokyo, write: Report, timeout: 1h, memory: 1GiB}`)
	f.check(err)
	_, err = grid.Deploy(t.Context(), f, plan)
	f.check(err)
	info, err := analytics.Show(t.Context(), f, "usage")
	if f.check(err); info.SQL != "SELECT\n1" || info.Next.UTC().Hour() != 16 || info.Memory != "1024MiB" || info.Timeout != "1h0m0s" {
		t.Errorf("got %+v", info)
	}
	_, err = analytics.Delete(t.Context(), f, "usage")
	f.refused(err, space.ErrConflict, "belongs to deployment shop")
	_, err = analytics.Save(t.Context(), f, analytics.Script{Name: "shop", SQL: "SELECT 1"})
	f.refused(err, space.ErrConflict, "deployment shop is more than")
}

func TestRunsTakeTurnsAndTheHistoryIsCapped(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.lead(f)
	f.save(analytics.Script{Name: "s", SQL: "CREATE TABLE IF NOT EXISTS t (n INT); INSERT INTO t SELECT count(*) FROM t"})
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			for range analytics.KeptRuns/3 + 1 {
				if run, err := analytics.RunNow(t.Context(), f, "s"); err != nil || run.Status != analytics.Succeeded {
					t.Errorf("got %+v, %v", run, err)
				}
			}
		})
	}
	callers.Wait()
	if runs := f.runs("s"); len(runs) != analytics.KeptRuns || runs[0].Number != 102 {
		t.Errorf("got %d runs, up to %+v", len(runs), runs[0])
	}
	f.expect("SELECT count(DISTINCT n) AS n FROM t", `{"n":102}`)
}
