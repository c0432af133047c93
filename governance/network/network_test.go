package network_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/internal/rig"
	"github.com/tuplegrid/tuplegrid/governance/network"
	"github.com/tuplegrid/tuplegrid/governance/rules"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

var platform = rig.Platform{
	Sections: []descriptor.Section{network.Section()},
	Finish:   []func(*descriptor.Doc){network.KeepReplaced},
	Services: map[string]grid.ServiceFunc{network.Kind: network.Run, rules.Kind: rules.Run},
}

type fixture struct {
	*rig.Rig
	t testing.TB
}

func start(t testing.TB, handlers map[string]worker.Handler) fixture {
	p := platform
	p.Handlers = handlers
	return fixture{p.Start(t, spacetest.NewLive(t)), t}
}

// net returns a descriptor with one network, named net.
func net(nodes ...string) string {
	return "name: test\nnetworks:\n  net:\n    " + strings.Join(nodes, "\n    ")
}

// await waits for the entries of a type to be those wanted, in any order.
func (f fixture) await(typeName string, want ...string) {
	f.t.Helper()
	rig.Await(f.Rig, strings.Join(slices.Sorted(slices.Values(want)), " "), func() string {
		var got []string
		for _, e := range f.Entries(space.Match(typeName), space.Ready) {
			got = append(got, e.Fields.String())
		}
		return strings.Join(slices.Sorted(slices.Values(got)), " ")
	})
}

// queues returns the network's subscriptions.
func (f fixture) queues() []space.QueueStats {
	reply, err := space.Do(f.t.Context(), f, space.StatsOp{})
	f.Must(err)
	return slices.DeleteFunc(reply.Last().Stats.Queues, func(q space.QueueStats) bool { return !strings.HasPrefix(q.Name, "test/net.") })
}

func (f fixture) awaitQueues(n int) {
	f.t.Helper()
	rig.Await(f.Rig, n, func() int { return len(f.queues()) })
}

func TestEntriesFlowAlongLinksAndSubjects(t *testing.T) {
	f := start(t, nil)
	deployer := f.WithToken(t, space.Token{Name: "deployer", Grants: space.Grants{
		Deploy: true, Take: []string{"Unit"}, Read: []string{"Big"}, Write: []string{"Big", "Seen", "Out"},
	}})
	plan, err := platform.Load(net(
		`split: {from: Unit, consume: true, set: {_results: "map(sizes, ({size: #}))"}}`,
		`big: {from: split, when: size > 10, set: {sizes: nil, big: "true"}, write: Big, processed: Seen}`,
		`small: {from: split, when: size < 3, set: {sizes: nil}}`,
		`join: {from: [big, small], write: Out}`,
	) + "\n  other:\n    huge: {from: {type: Big, match: {size: 30}}, set: {big: \"'very'\"}, write: Out}")
	f.Must(err)
	_, err = grid.Deploy(t.Context(), deployer, plan)
	f.Must(err)
	f.Write("Unit", `{"sizes":[1,5,30]}`, `{"sizes":[]}`)
	f.await("Out", `{"sizes":null,"size":1}`, `{"sizes":null,"size":30,"big":true}`, `{"sizes":null,"size":30,"big":"very"}`)
	f.await("Seen", `{"sizes":[1,5,30],"size":1}`, `{"sizes":[1,5,30],"size":5}`, `{"sizes":[1,5,30],"size":30}`)
	f.await("Unit")
}

func TestADeadEntryKeepsItsVersionUntilThatIsMended(t *testing.T) {
	var attempts atomic.Int32
	f := start(t, map[string]worker.Handler{"notify": func(context.Context, *worker.Job) (space.Fields, error) {
		attempts.Add(1)
		return space.Fields{}, errors.New("the chat is down")
	}})
	f.Deploy(net(`notify: {from: Tick, handler: notify, retry: {attempts: 3, backoff: 1ms}, write: Out}`))
	f.Write("Tick", `{"n":1}`)
	rig.Await(f.Rig, 1, func() int64 { return f.Status()["net.notify"].Dead })
	queue := f.queues()[0].Name
	dead := f.Entries(space.Template{Queue: queue}, space.Dead)[0]
	if attempts.Load() != 3 || dead.Type != "Tick" || dead.Trail[2].Error != "the chat is down" {
		t.Errorf("after %d attempts the dead entry is %+v", attempts.Load(), dead)
	}

	f.Deploy(net(`notify: {from: Tick, write: Out}`))
	f.Write("Tick", `{"n":2}`)
	f.await("Out", `{"n":2}`)
	rig.Await(f.Rig, true, func() bool {
		return strings.Contains(f.Status()["network.net"].Warning, "stays for its 1 dead entries")
	})

	_, version, _ := strings.Cut(queue, "@")
	f.Deploy(net(`notify: {from: Tick, write: Out, version: "` + version + `"}`))
	f.awaitQueues(1)
	_, err := space.Do(t.Context(), f, space.ReviveOp{ID: dead.ID})
	f.Must(err)
	f.await("Out", `{"n":1}`, `{"n":2}`)
}

func TestAnEntryFinishesInTheVersionThatItEntered(t *testing.T) {
	f := start(t, nil)
	version := func(v string) {
		f.Deploy(net(`a: {from: Tick, set: {a: `+v+`}}`, `b: {from: a}`, `c: {from: b, exec: [sh, c.sh], write: Out}`)+"\nfiles: [c.sh]",
			"c.sh", `cat >/dev/null; echo '{"c":`+v+`}'`)
	}
	f.Halt()
	for _, v := range []string{"1", "2", "3", "1"} {
		version(v)
		f.Write("Tick", `{"n":`+v+`}`)
	}
	networks, err := network.List(t.Context(), f)
	f.Must(err)
	var got []string
	for _, node := range networks[0].Nodes {
		got = append(got, fmt.Sprint(node.Name, node.Replaced, node.Backlog, len(node.From), len(node.After)))
	}
	if want := "afalse 2 1 0, bfalse 0 0 1, cfalse 0 0 1" + strings.Repeat(", atrue 1 0 0, btrue 0 0 1, ctrue 0 0 1", 2); strings.Join(got, ", ") != want {
		t.Errorf("the nodes are %s", strings.Join(got, ", "))
	}
	f.Resume()
	f.await("Out", `{"n":1,"a":1,"c":1}`, `{"n":2,"a":2,"c":2}`, `{"n":3,"a":3,"c":3}`, `{"n":1,"a":1,"c":1}`)
	f.awaitQueues(3)
	if names := slices.Sorted(maps.Keys(f.Status())); slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, "@") }) {
		t.Errorf("replaced workers remain: %v", names)
	}
}

func TestOnlyWhatANodeDoesMakesANewVersion(t *testing.T) {
	f := start(t, nil)
	f.Halt()
	f.Deploy(net(`a: {from: Tick}`, `b: {from: a, write: Out}`))
	if changes := f.Deploy(net(`a: {from: Tick}`, `b: {from: a, write: Out}`)); len(changes) > 0 {
		t.Errorf("deploying again changes %v", changes)
	}
	f.Deploy(net(`a: {from: [Tick, Tock], instances: 3}`, `b: {from: a, write: Out, retry: {attempts: 9}}`))
	f.awaitQueues(2)
	f.Deploy(net(`a: {from: Tick, when: n > 1}`, `b: {from: a, write: Out}`))
	f.awaitQueues(3)
	_, err := grid.Undeploy(t.Context(), f, "test")
	f.Must(err)
	f.awaitQueues(0)
}

func TestUpgradesUnderLoadLoseAndRepeatNothing(t *testing.T) {
	f := start(t, nil)
	deploy := func(v int) {
		f.Deploy(net(
			fmt.Sprintf(`a: {from: Tick, consume: true, set: {a: %d}, instances: 2}`, v),
			`b: {from: a, rules: {file: b.siddhi}}`,
			fmt.Sprintf(`c: {from: b, set: {c: %d}, write: Out}`, v),
		), "b.siddhi", fmt.Sprintf("define stream Tick (n long, a long);\nfrom Tick select n, a, %d as b insert into Row;", v))
	}
	const versions, perVersion = 8, 500
	deploy(0)
	var upgrading sync.WaitGroup
	for n := range versions * perVersion {
		switch n % perVersion {
		case 0:
			upgrading.Wait()
		case perVersion / 2:
			upgrading.Go(func() { deploy(n/perVersion + 1) })
		}
		f.Write("Tick", fmt.Sprintf(`{"n":%d}`, n))
	}
	upgrading.Wait()
	f.awaitQueues(3)
	rig.Await(f.Rig, true, func() bool { return len(f.Entries(space.Match("Out"), space.Ready)) >= versions*perVersion })
	seen, used := map[int64]bool{}, map[int64]bool{}
	for _, e := range f.Entries(space.Match("Out"), space.Ready) {
		n, a := e.Fields.Get("n").Int(), e.Fields.Get("a").Int()
		if seen[n] || e.Fields.Get("b").Int() != a || e.Fields.Get("c").Int() != a {
			t.Fatalf("%s is a repeat, or went through several versions", e.Fields)
		}
		seen[n], used[a] = true, true
	}
	if len(used) < versions {
		t.Errorf("entries went through only the versions %v", used)
	}
}

const pairs = `define stream Tick (n long);
from Tick#window.lengthBatch(2) select sum(n) as total insert into Pair;`

func TestARuleSeesWhatPassesItsConditionAndKeepsItsStateWhenLaterNodesChange(t *testing.T) {
	f := start(t, nil)
	deploy := func(label string) {
		f.Deploy(net(`pairs: {from: Tick, when: "!internal", rules: pairs.siddhi}`, `tag: {from: pairs, set: {tag: `+label+`}, write: Out}`), "pairs.siddhi", pairs)
	}
	deploy("1")
	f.Write("Tick", `{"n":1}`, `{"n":100,"internal":true}`, `{"n":2,"internal":false}`, `{"n":10}`)
	f.await("Out", `{"total":3,"tag":1}`)
	deploy("2")
	f.awaitQueues(2)
	f.Write("Tick", `{"n":20}`)
	f.await("Out", `{"total":3,"tag":1}`, `{"total":30,"tag":2}`)
	f.await("Pair", `{"total":3}`, `{"total":30}`)
}

func TestAnAbsenceThatSpansAChangeOfItsRuleIsJudgedOnAllEntries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := fixture{platform.Start(t, spacetest.New()), t}
		deploy := func(more string) {
			f.Deploy(net(`watch: {rules: watch.siddhi}`, `tell: {from: watch, write: Out}`), "watch.siddhi", `
define stream Asked (n long);
define stream Answered (n long);
from every a=Asked -> not Answered[n == a.n] for 10 sec select a.n as n insert into Late;`+more)
			synctest.Wait()
		}
		deploy("")
		f.Write("Asked", `{"n":1}`, `{"n":2}`)
		synctest.Wait()
		deploy("\nfrom Answered[n < 0] select n insert into Odd;")
		f.Write("Answered", `{"n":1}`)
		synctest.Wait()
		f.Advance(11 * time.Second)
		f.await("Out", `{"n":2}`)
	})
}

func TestTheNodesAfterARuleStayUntilItHasChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := fixture{platform.Start(t, spacetest.New()), t}
		deploy := func(label string) {
			f.Deploy(net(`pairs: {rules: pairs.siddhi}`, `tag: {from: pairs, set: {tag: `+label+`}}`), "pairs.siddhi", pairs)
			time.Sleep(5 * time.Second)
		}
		deploy("1")
		f.Must(grid.Pause(t.Context(), f, "test/net.pairs@state"))
		if deploy("2"); len(f.queues()) != 3 {
			t.Errorf("while the rule may still send to the old node, the queues are %v", f.queues())
		}
		f.Must(grid.Resume(t.Context(), f, "test"))
		f.awaitQueues(2)
	})
}

func TestARemovedNetworkFinishesItsBacklog(t *testing.T) {
	for name, rest := range map[string]string{"of two": "networks: {other: {a: {from: Tock}}}", "with its section": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, nil)
			f.Halt()
			f.Deploy(net(`a: {from: Tick, consume: true}`, `b: {from: a, rules: pairs.siddhi}`, `c: {from: b, write: Out}`), "pairs.siddhi", pairs)
			f.Write("Tick", `{"n":1}`, `{"n":2}`)
			f.Deploy("name: test\n" + rest)
			f.Write("Tick", `{"n":3}`)
			f.Resume()
			f.await("Out", `{"total":3}`)
			f.awaitQueues(0)
			f.await("Tick", `{"n":3}`)
			if status, stays := f.Status()["network.net"]; stays {
				t.Errorf("the network is still there: %+v", status)
			}
		})
	}
}

func TestMistakesInADescriptorNameTheirLine(t *testing.T) {
	for node, want := range map[string]string{
		`b: {write: Out}`:                            `needs the key "from"`,
		`b: {from: b}`:                               "circle of links",
		`b: {from: a, write: Tick}`:                  "forever",
		`b: {from: a, when: n > 1, processed: Tick}`: "forever",
		`b: {from: a, write: Artifact}`:              "belongs to the platform",
		`b: {from: a, when: m > 1}`:                  `Tick has no field "m"`,
		`b: {from: a, wen: n > 1}`:                   "did you mean when?",
		`b: {from: a, rules: r.siddhi, set: {}}`:     `unknown key "set"`,
	} {
		_, err := platform.Load(net(`a: {from: Tick}`, node)+"\ntypes: {Tick: {fields: {n: int}}}", "r.siddhi", pairs)
		if err == nil || !strings.HasPrefix(err.Error(), "test.yaml:5: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %q", node, err, want)
		}
	}
}

func TestAMisspeltNodeIsNoted(t *testing.T) {
	plan, err := platform.Load(net(`slow: {from: [Tick, {type: tock}]}`, `notify: {from: slwo}`))
	if err != nil {
		t.Fatal(err)
	} else if len(plan.Notes) != 1 || !strings.Contains(plan.Notes[0], "has no node slwo") {
		t.Errorf("the notes are %q", plan.Notes)
	}
}

func BenchmarkThreeNodes(b *testing.B) {
	f := start(b, nil)
	f.Deploy(net(`a: {from: Tick, consume: true, when: n >= 0, batch: 1000}`, `b: {from: a, set: {m: n + 1}, batch: 1000}`, `c: {from: b, write: Out, batch: 1000}`))
	writes := slices.Repeat([]space.WriteOp{{Type: "Tick", Fields: f.Fields(`{"n":1,"service":"orders"}`)}}, 5000)
	b.ResetTimer()
	for left := b.N; left > 0; left -= len(writes) {
		ids, err := space.WriteBatch(b.Context(), f, writes[:min(left, len(writes))])
		for waiting := len(ids); waiting > 0 && err == nil; {
			var reply space.Reply
			if reply, err = f.Do(b.Context(), space.Command{Ops: []space.Op{space.TakeOp{Search: space.Find(space.Match("Out"), waiting)}}, Wait: rig.Patience}); err == nil {
				waiting -= len(reply.Last().Entries)
			}
		}
		f.Must(err)
	}
}
