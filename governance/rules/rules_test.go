package rules_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/internal/rig"
	"github.com/tuplegrid/tuplegrid/governance/rules"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const streams = "define stream A (k string, v int); define stream B (k string, v int);\n"

var platform = rig.Platform{Sections: []descriptor.Section{rules.Section()}, Services: map[string]grid.ServiceFunc{rules.Kind: rules.Run}}

type fixture struct {
	*rig.Rig
	t *testing.T
}

// inBubble runs a test on a platform whose time passes only while all is idle.
func inBubble(t *testing.T, p rig.Platform, test func(fixture)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(fixture{p.Start(t, spacetest.NewLive(t)), t}) })
}

// deploy deploys queries as the rule r, with the options of its long form.
func (f fixture) deploy(options, queries string) {
	f.t.Helper()
	f.Deploy("name: test\nrules: {r: {file: r.siddhi, "+options+"}}", "r.siddhi", streams+queries)
	synctest.Wait()
}

func (f fixture) all(typeName string) (objects []string) {
	for _, e := range f.Entries(space.Match(typeName), space.Ready) {
		objects = append(objects, e.Fields.String())
	}
	return objects
}

// expect checks a type's entries, once all is idle.
func (f fixture) expect(typeName, want string) {
	f.t.Helper()
	if synctest.Wait(); strings.Join(f.all(typeName), " ") != want {
		f.t.Fatalf("%s is %.500v, not %s; %+v", typeName, f.all(typeName), want, f.Status())
	}
}

// expectStatus checks for parts of a rule's figures and warning.
func (f fixture) expectStatus(name string, parts ...string) {
	f.t.Helper()
	time.Sleep(3 * time.Second) // for the coordinator's report
	status := f.Status()[name]
	for _, part := range parts {
		if !strings.Contains(status.Figures.String()+status.Warning, part) {
			f.t.Fatalf("%s is not in %+v", part, status)
		}
	}
}

const unanswered = "from every a=A -> not B[k == a.k] for 5 sec select a.k insert into Late"

func TestAnAbsenceFiresOnceOnAnIdleSpaceAcrossAFailover(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		f.deploy("", unanswered)
		f.Write("A", `{"k":"x"}`)
		time.Sleep(3 * time.Second)
		f.Halt()
		f.Resume()
		time.Sleep(1990 * time.Millisecond)
		f.expect("Late", "")
		time.Sleep(20 * time.Millisecond)
		f.expect("Late", `{"k":"x"}`)
		f.Halt()
		f.Resume()
		f.expectStatus("r", `"clock":"commit"`, `"firings":1`, `"lag_ms":0`, `"state_bytes":0`)
		f.expect("Late", `{"k":"x"}`)
	})
}

func TestABacklogDoesNotChangeWhatFires(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		f.deploy("", unanswered)
		f.Halt()
		f.Write("A", `{"k":"x"}`, `{"k":"y"}`)
		time.Sleep(4 * time.Second)
		f.Write("B", `{"k":"x"}`)
		time.Sleep(4 * time.Second)
		f.Write("B", `{"k":"y"}`)
		if n, err := rules.Backlog(f.t.Context(), f, "test/r"); n != 4 || err != nil {
			f.t.Errorf("the backlog is %d: %v", n, err)
		}
		f.Resume()
		f.expect("Late", `{"k":"y"}`)
	})
}

func TestTimersFireUnderEventTimeWhenEntriesStop(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		f.deploy("clock: {field: v, lateness: 2s}", unanswered)
		f.Write("B", `{"k":"x","v":2000}`)
		f.Write("A", `{"k":"x","v":1000}`, `{"k":"y","v":1500}`)
		time.Sleep(time.Minute)
		f.expect("Late", `{"k":"y"}`)
		f.Write("B", `{"k":"y","v":1600}`)
		f.expectStatus("r", `"clock":"event:v"`, `"late":1`, `"events":4`)
	})
}

func TestRedeployingKeepsUnchangedQueriesAndReportsTheOthers(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		const third, counter = "from a=A<3> select a[2].v insert into Third;", "@info(name='counter') from A select count() %s as n insert into Count;"
		f.deploy("", third+fmt.Sprintf(counter, ""))
		f.Write("A", `{"v":1}`, `{"v":2}`)
		f.expect("Count", `{"n":1} {"n":2}`)
		f.deploy("", fmt.Sprintf(counter, "* 10")+"\n-- moved\n"+third)
		f.Write("A", `{"v":3}`)
		f.expect("Third", `{"v":3}`)
		f.expect("Count", `{"n":1} {"n":2} {"n":10}`)
		f.expectStatus("r", `"reset":"query counter"`)
	})
}

func TestNothingIsLostOrRepeatedWhenCommandsFail(t *testing.T) {
	var calls atomic.Uint64
	flaky := platform
	flaky.Services = map[string]grid.ServiceFunc{rules.Kind: func(ctx context.Context, env grid.ServiceEnv) error {
		inner := env.Space
		env.Space = space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
			luck := rand.New(rand.NewPCG(calls.Add(1), 0)).IntN(24)
			if luck == 0 {
				return space.Reply{}, space.ErrUnavailable
			}
			reply, err := inner.Do(ctx, cmd)
			if luck == 1 { // it was applied, but the reply is lost
				return space.Reply{}, space.ErrUnavailable
			}
			return reply, err
		})
		return rules.Run(ctx, env)
	}}
	inBubble(t, flaky, func(f fixture) {
		// The batch gives more rows at once than one command holds.
		f.deploy("", "from A select count() as n insert into Count; from A#window.lengthBatch(20000) select v insert into Row")
		const total = 20_000
		for i := 0; i < total; i += 500 {
			objects := make([]string, 500)
			for j := range objects {
				objects[j] = fmt.Sprintf(`{"v":%d}`, i+j+1)
			}
			f.Write("A", objects...)
			time.Sleep(700 * time.Millisecond)
		}
		time.Sleep(10 * time.Minute)
		for typeName, format := range map[string]string{"Count": `{"n":%d}`, "Row": `{"v":%d}`} {
			got := f.all(typeName)
			for i := range total {
				if len(got) != total || got[i] != fmt.Sprintf(format, i+1) {
					f.t.Fatalf("of %d %s entries, number %d is wrong", len(got), typeName, i+1)
				}
			}
		}
	})
}

func TestRefusedRowsAreKeptAndTheRuleGoesOn(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		f.Deploy("name: types\ntypes: {Out: {fields: {k: [a, b, c]}, unique: k}}")
		plan, err := platform.Load("name: test\nrules: {r: r.siddhi}", "r.siddhi", streams+"from A select k insert into Out; from B select k insert into Secret")
		f.Must(err)
		deployer := f.WithToken(f.t, space.Token{Name: "dev", Grants: space.Grants{Deploy: true, Read: []string{"A", "B"}, Write: []string{"Out"}}})
		_, err = grid.Deploy(f.t.Context(), deployer, plan)
		f.Must(err)
		f.Write("A", `{"k":"a"}`, `{"k":"bad"}`, `{"k":"a"}`, `{"k":"b"}`, `{"k":"worse"}`)
		f.Write("B", `{"k":"denied"}`)
		f.Write("A", `{"k":"c"}`)
		f.expect("Out", `{"k":"a"} {"k":"b"} {"k":"c"}`)
		var kept []string
		for _, e := range f.Entries(space.Match(rules.RefusalEntries), space.Ready) {
			kept = append(kept, e.Fields.Get("type").Text()+" "+e.Fields.Get("fields.k").Text())
		}
		if got := strings.Join(kept, ", "); got != "Out bad, Out worse, Secret denied" {
			f.t.Errorf("the refusals are %s", got)
		}
		f.expectStatus("r", `"refused":3`, `"duplicates":1`, rules.RefusalEntries)
	})
}

func TestARuleThatFeedsItselfIsStoppedAndHarmsNoOther(t *testing.T) {
	for name, files := range map[string][2]string{
		"within the engine":       {"from A insert into A", "from B insert into Unused"},
		"through another rule":    {"from A insert into B", "from B insert into A"},
		"multiplying as it turns": {"from A insert into B; from A insert into B", "from B insert into A"},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, platform, func(f fixture) {
				f.Deploy("name: test\nrules: {r: {file: r.siddhi, consume: A}, back: {file: back.siddhi, consume: B}, other: other.siddhi}",
					"r.siddhi", streams+files[0], "back.siddhi", streams+files[1], "other.siddhi", "define stream C (v int); from C insert into D")
				f.Write("A", `{}`)
				time.Sleep(3 * time.Second)
				if status := f.Status(); !strings.Contains(status["r"].Warning+status["back"].Warning, "stopped: the rule feeds itself") {
					f.t.Fatalf("%+v", status)
				}
				f.Write("C", `{"v":1}`)
				f.expect("D", `{"v":1}`)
			})
		})
	}
}

func TestARuleAtItsCapStopsAndResumesWithAHigherOne(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		const query = "from A select k, count() as n group by k having n > 1 insert into Again"
		f.deploy("max_state: 1KiB", query)
		for i := range 20 {
			f.Write("A", fmt.Sprintf(`{"k":"%d"}`, i))
		}
		f.Write("A", `{"k":"0"}`, `{"k":"19"}`)
		f.expectStatus("r", "stopped: the rule's state is over its cap", `"events":6`)
		f.Halt()
		f.Resume()
		f.expectStatus("r", "stopped: the rule's state is over its cap", `"events":6`)
		f.deploy("max_state: 1MiB", query)
		f.expect("Again", `{"k":"0","n":2} {"k":"19","n":2}`)
	})
}

func TestAStoppedRuleDropsNothingAndItsFullQueueRefusesWrites(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		const query = "from A select v, count() as n group by v insert into Seen"
		f.deploy("consume: A, max_state: 1KiB", query)
		write := space.WriteOp{Type: "A"}
		padding, written := strings.Repeat("x", space.MaxEntrySize-1024), 0
		for ; ; written++ {
			write.Fields = space.NewFields(space.F("v", written), space.F("padding", padding))
			if _, err := space.Do(f.t.Context(), f, write); err != nil {
				if !errors.Is(err, space.ErrFull) || !strings.Contains(err.Error(), "test/r") {
					f.t.Fatal(err)
				}
				break
			} else if synctest.Wait(); written*len(padding) > 300<<20 {
				f.t.Fatal("the queue never fills")
			}
		}
		if n, err := rules.Backlog(f.t.Context(), f, "test/r"); int(n) != written-len(f.all("Seen")) || err != nil {
			f.t.Errorf("of %d entries, the backlog is %d: %v", written, n, err)
		}
		f.deploy("consume: A", query)
		if time.Sleep(3 * time.Second); len(f.all("Seen")) != written {
			f.t.Errorf("the rule has seen %d of %d entries", len(f.all("Seen")), written)
		}
	})
}

func TestACircleThroughSeveralDeploymentsIsStopped(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		for _, hop := range [][2]string{{"A", "B"}, {"B", "C"}, {"C", "A"}} {
			f.Deploy(fmt.Sprintf("name: from%s\nrules: {r: {file: r.siddhi, consume: [%[1]s]}}", hop[0]),
				"r.siddhi", fmt.Sprintf("define stream %s (v int); from %[1]s insert into %s", hop[0], hop[1]))
			synctest.Wait()
		}
		f.Write("A", `{"v":1}`)
		time.Sleep(3 * time.Second)
		status, err := grid.Status(f.t.Context(), f, "")
		if !strings.Contains(fmt.Sprint(status), "stopped: the rule feeds itself") {
			f.t.Fatalf("no rule has stopped: %+v, %v", status, err)
		}
	})
}

func TestARuleStoppedInACircleGoesOnOnceItIsMended(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		f.deploy("", "from A insert into Out")
		f.Write("A", `{"v":1,"_hops":201}`, `{"v":2}`)
		f.expectStatus("r", "stopped: the rule feeds itself")
		f.deploy("", "from A select count() as n insert into Out")
		if time.Sleep(3 * time.Second); len(f.all("Out")) != 2 || f.Status()["r"].Warning != "" {
			f.t.Fatalf("%v; %+v", f.all("Out"), f.Status())
		}
		f.Write("A", `{"v":3,"_hops":201}`)
		f.expectStatus("r", "stopped: the rule feeds itself")
	})
}

func TestTheJournalIsNoPartOfTheBacklog(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		f.deploy("", "from A select count() as n insert into Count")
		f.Write("A", `{}`, `{}`)
		f.expect("Count", `{"n":1} {"n":2}`)
		f.Halt()
		f.Write("A", `{}`)
		if backlog := f.Status()["r"].Backlog; backlog != 1 {
			f.t.Errorf("the backlog is %d", backlog)
		}
		f.Resume()
		if time.Sleep(3 * time.Second); f.Status()["r"].Backlog != 0 {
			f.t.Errorf("after a checkpoint: %+v", f.Status())
		}
	})
}

func TestASmallStateKeepsASmallJournal(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		const entries = 2000 // of 2 KiB
		f.deploy("", fmt.Sprintf("from A select count() as n having n == %d insert into Count", entries))
		f.Write("A", slices.Repeat([]string{fmt.Sprintf(`{"k":"%2048d"}`, 0)}, entries)...)
		f.expect("Count", fmt.Sprintf(`{"n":%d}`, entries))
		if kept := f.Entries(space.Template{Queue: "test/r"}, space.Ready); len(kept) > entries/4 {
			f.t.Errorf("the journal has %d entries", len(kept))
		}
	})
}

func TestSubtypesConsumeAndPublish(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		f.Deploy("name: types\ntypes: {A: {}, Special: {extends: A}}")
		f.deploy("consume: [A], publish: [Mid]", "from A select v insert into Mid; from B select v insert into Mid; from Mid select sum(v) as total insert into Total")
		f.Write("Special", `{"v":1}`)
		f.Write("B", `{"v":2}`)
		f.expect("Total", `{"total":1} {"total":3}`)
		f.expect("Mid", `{"v":1} {"v":2}`)
		f.expect("A", "")
		f.expect("B", `{"v":2}`)
	})
}

func TestAPublishedInputIsNotReadTwice(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		f.deploy("publish: A", "from A[v < 2] select k, v + 1 as v insert into A; from A select count() as n insert into Count")
		f.Write("A", `{"v":1}`)
		f.expect("Count", `{"n":1} {"n":2}`)
	})
}

func TestAQueryEventSeesEntriesComeAndGo(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		f.Write("Job", `{"name":"old","size":9}`)
		f.Deploy("name: test\nrules: {r: {file: r.vepl, context: chronicle}}", "r.vepl", `
			queryEvent big(name: String) as Job(name, size > 5) found
			queryEvent gone(name: String) as Job(name, size > 5) lost
			complexEvent passed(name: String) { as big(name) -> gone(name) }
			rule Handled on passed { }`)
		f.Write("Job", `{"name":"small","size":1}`, `{"name":"new","size":7}`)
		_, err := space.Do(f.t.Context(), f, space.TakeOp{Search: space.Find(space.Match("Job"), 10)})
		f.Must(err)
		f.expect("Handled", `{"name":"old"} {"name":"new"}`)
	})
}

func TestExistingEntriesAreFoundButAreNoAtomicEvents(t *testing.T) {
	inBubble(t, platform, func(f fixture) {
		f.Write("Job", `{"name":"first","size":9}`, `{"name":"second","size":9}`)
		f.Write("Alarm", `{"name":"first"}`)
		f.Deploy("name: test\nrules: {r: {file: r.vepl, context: chronicle}}", "r.vepl", `
			atomicEvent Alarm(name: String)
			queryEvent big(name: String) as Job(name, size > 5) found
			complexEvent alarmed(name: String) { as big(name) -> Alarm(name) }
			rule Handled on alarmed { }`)
		f.Write("Alarm", `{"name":"second"}`)
		f.expect("Handled", `{"name":"second"}`)
	})
}

func TestBadOptionsAreRefused(t *testing.T) {
	for options, want := range map[string]string{
		"publish: Nope": `no query writes "Nope"`, "consume: B": `cannot consume "B"`, "clock: wall": "the clock is commit",
		"context: immediate": "only a .vepl file has a context", "max_state: lots": "expected a size", "files: x": "files",
	} {
		_, err := platform.Load("name: test\nrules: {r: {file: r.siddhi, "+options+"}}", "r.siddhi", streams+"from A insert into Out")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", options, err)
		}
	}
}
