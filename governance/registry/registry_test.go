package registry_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/internal/rig"
	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/governance/rules"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

var platform = rig.Platform{
	Sections: []descriptor.Section{registry.Section(), rules.Section()},
	Services: map[string]grid.ServiceFunc{registry.Kind: registry.Run, rules.Kind: rules.Run},
}

const lifecycles = `
name: test
lifecycles:
  api:
    initial: Testing
    states:
      Testing:
        Promote:
          to: Production
          roles: [manager]
          checks: [Docs, {name: Tests, roles: qa}]
          votes: {count: 2, roles: [qa, manager]}
          after: 1h
          require: version >= 2
        Retest: Testing
        Retire: {to: Retired, during: stale}
      Production: {Demote: {to: Testing, roles: manager}}
      Retired:
    checkpoints:
      Testing: {fresh: {max: 1d, colour: green}, stale: {min: 7d, max: 30d, colour: red}, forgotten: {min: 30d}}
  endpoint:
    initial: Active
    states:
      Active: {Deactivate: "Off", Retest: Active}
      "Off": {Activate: Active}
`

type fixture struct {
	*rig.Rig
	t testing.TB
}

// start deploys the lifecycles, and creates the artifact billing.
func start(t testing.TB) fixture {
	f := fixture{platform.Start(t, spacetest.New()), t}
	f.Deploy(lifecycles)
	f.ok(registry.Create(t.Context(), f, "billing", "api", f.Fields(`{"version":1}`)))
	return f
}

func (f fixture) ok(_ registry.Event, err error) {
	f.t.Helper()
	f.Must(err)
}

func (f fixture) person(name string, roles ...string) space.Space {
	return f.WithToken(f.t, space.Token{Name: name, Roles: roles, Grants: space.Grants{Read: []string{"Artifact"}, Write: []string{"LifecycleChange"}}})
}

// refuses submits a change to billing, and checks how its refusal is recorded.
func (f fixture) refuses(s space.Space, change registry.LifecycleChange, gate registry.Gate, reason string) {
	f.t.Helper()
	change.Artifact = "billing"
	_, err := registry.Submit(f.t.Context(), s, change)
	if last := f.last(); err == nil || last.Gate != gate || last.Refused != err.Error() || !strings.Contains(last.Refused, reason) {
		f.t.Fatalf("%+v: %v, recorded as %#v; want the gate %s with %q", change, err, last, gate, reason)
	}
}

func (f fixture) history() []registry.Event {
	f.t.Helper()
	events, err := registry.History(f.t.Context(), f, "billing")
	f.Must(err)
	return events
}

func (f fixture) last() registry.Event {
	events := f.history()
	return events[len(events)-1]
}

func (f fixture) billing() registry.Report {
	f.t.Helper()
	report, err := registry.Describe(f.t.Context(), f, "billing", f.Now())
	f.Must(err)
	return report
}

var promote = registry.LifecycleChange{Action: "promote"}

func TestEachGateHoldsUntilItIsMet(t *testing.T) {
	f, ctx := start(t), t.Context()
	dev, qa, manager := f.person("dev"), f.person("qa", "qa"), f.person("manager", "manager")

	f.refuses(dev, promote, registry.GateRoles, `token "dev" has: none`)
	f.refuses(f, promote, registry.GateRoles, "one of the roles manager")
	f.refuses(manager, promote, registry.GateChecks, `"Docs", "Tests"`)
	f.refuses(dev, registry.LifecycleChange{Check: "Tests"}, registry.GateRoles, "ticking Tests")
	f.refuses(dev, registry.LifecycleChange{Check: "Lint"}, registry.GateState, "it has: Docs, Tests")
	f.ok(registry.Check(ctx, dev, "billing", "docs"))
	f.ok(registry.Check(ctx, qa, "billing", "Tests"))
	f.ok(registry.Submit(ctx, dev, registry.LifecycleChange{Artifact: "billing", Check: "Tests", Undo: true}))
	f.refuses(manager, promote, registry.GateChecks, `ticked: "Tests"`)
	f.ok(registry.Check(ctx, qa, "billing", "Tests"))

	f.refuses(dev, registry.LifecycleChange{Action: "Promote", Vote: true}, registry.GateRoles, "voting for Promote")
	f.refuses(qa, registry.LifecycleChange{Action: "Retest", Vote: true}, registry.GateState, "takes no votes")
	f.ok(registry.Vote(ctx, qa, "billing", "Promote"))
	f.ok(registry.Vote(ctx, qa, "billing", "promote"))
	f.refuses(manager, promote, registry.GateVotes, "1 of the 2")
	f.ok(registry.Submit(ctx, qa, registry.LifecycleChange{Artifact: "billing", Action: "Promote", Vote: true, Undo: true}))
	f.ok(registry.Vote(ctx, manager, "billing", "Promote"))
	f.refuses(manager, promote, registry.GateVotes, "1 of the 2")
	f.ok(registry.Vote(ctx, qa, "billing", "Promote"))

	// A transition to the same state restarts the clock, and keeps the rest.
	f.Advance(time.Hour)
	f.ok(registry.Do(ctx, dev, "billing", "Retest"))
	f.refuses(manager, promote, registry.GateTime, "needs 1h0m0s in Testing")
	f.Advance(time.Hour)
	f.refuses(manager, promote, registry.GateRequire, "requires version >= 2")
	f.ok(registry.Update(ctx, f, "billing", f.Fields(`{"version":null}`)))
	f.refuses(manager, promote, registry.GateRequire, "the field version is missing")
	if blocked := f.billing().Actions[0].Blocked; len(blocked) != 1 || blocked[0].Gate != registry.GateRequire {
		t.Errorf("Promote is shown as blocked by %v", blocked)
	}
	f.ok(registry.Update(ctx, f, "billing", f.Fields(`{"version":2}`)))
	f.ok(registry.Do(ctx, manager, "billing", "Promote"))
	f.ok(registry.Do(ctx, manager, "billing", "Demote"))
	if a := f.billing(); a.State != "Testing" || len(a.Checked)+len(a.Votes) > 0 {
		t.Errorf("a new stay begins as %+v", a.Stay)
	}
}

func TestAChangeIsForOneStateAndStay(t *testing.T) {
	f := start(t)
	since := f.billing().Since
	f.refuses(f, registry.LifecycleChange{Action: "Retest", FromState: "Production"}, registry.GateState, "not Production")
	f.refuses(f, registry.LifecycleChange{Action: "Demote"}, registry.GateState, "it has: Promote, Retest, Retire")
	f.ok(registry.Submit(t.Context(), f, registry.LifecycleChange{Artifact: "billing", Action: "Retest", Since: since}))
	f.refuses(f, registry.LifecycleChange{Action: "Retest", Since: since}, registry.GateState, "an earlier stay")
}

func TestOnlyTheWritersStampGivesAuthority(t *testing.T) {
	f, ctx := start(t), t.Context()
	dev := f.person("dev")
	write := func(s space.Space, fields string) {
		_, err := space.Do(ctx, s, space.WriteOp{Type: "LifecycleChange", Fields: f.Fields(fields)})
		f.Must(err)
	}
	write(dev, `{"artifact":"billing","check":"Tests","by":"qa","roles":["qa"],"operation":"delete"}`)
	rig.Await(f.Rig, "dev roles", func() string { return f.last().By + " " + string(f.last().Gate) })
	if _, err := registry.Delete(ctx, dev, "billing"); !errors.Is(err, space.ErrDenied) {
		t.Errorf("deleting without the grant: %v", err)
	}

	f.Halt()
	write(f.person("qa", "qa"), `{"artifact":"billing","check":"Docs"}`)
	meddler := f.WithToken(t, space.Token{Name: "meddler", Grants: space.Grants{Take: []string{"LifecycleChange"}, Write: []string{"LifecycleChange"}}})
	claimed, err := space.ClaimOne[registry.LifecycleChange](ctx, meddler)
	f.Must(err)
	_, err = space.Do(ctx, meddler, space.AdvanceOp{Claim: claimed.Claim(), Set: f.Fields(`{"check":"Tests"}`)})
	f.Must(err)
	write(dev, `{"artifact":7}`)
	f.Resume()
	rig.Await(f.Rig, 2, func() int { return len(f.Entries(space.Match("LifecycleChange"), space.Dead)) })
	if checked := f.billing().Checked; len(checked) > 0 {
		t.Errorf("an altered request has ticked %v", checked)
	}
}

func TestARulePassesTheSameGatesAndIsNamedInTheHistory(t *testing.T) {
	f, ctx := start(t), t.Context()
	plan, err := platform.Load("name: bots\nrules: {tick: tick.siddhi}", "tick.siddhi",
		"define stream TestRun (artifact string);\nfrom TestRun select artifact, 'Tests' as check insert into LifecycleChange;")
	f.Must(err)
	for _, c := range []struct{ role, want string }{
		{"dev", `refused: ticking Tests takes one of the roles qa, and token "dev" has: dev (rule bots/tick)`},
		{"qa", "ticked Tests (rule bots/tick)"},
	} {
		deployer := f.WithToken(t, space.Token{Name: c.role, Roles: []string{c.role}, Grants: space.Grants{Deploy: true, Read: []string{"*"}, Write: []string{"*"}}})
		_, err = grid.Deploy(ctx, deployer, plan)
		f.Must(err)
		_, err = grid.Await(ctx, f, "bots")
		f.Must(err)
		f.Write("TestRun", `{"artifact":"billing"}`)
		rig.Await(f.Rig, c.want, func() string { return f.last().String() })
	}
}

func TestCheckpointsAreReachedOnceAndGateTransitions(t *testing.T) {
	const day = 24 * time.Hour
	f := start(t)
	reached := func() (items string) {
		for _, e := range f.Entries(space.Match("RegistryActivity", space.Eq("operation", "checkpoint")), space.Ready) {
			items += e.Fields.Get("item").Text() + " "
		}
		return items
	}
	if current := f.billing().Checkpoints; len(current) != 1 || current[0].Colour != "green" {
		t.Errorf("the checkpoints of a new artifact are %v", current)
	}
	f.Advance(6 * day)
	f.ok(registry.Do(t.Context(), f, "billing", "Retest"))
	f.Advance(6 * day)
	f.refuses(f, registry.LifecycleChange{Action: "Retire"}, registry.GateTime, "only during stale")
	f.Advance(day)
	rig.Await(f.Rig, "stale ", reached)
	f.Advance(23 * day)
	rig.Await(f.Rig, "stale forgotten ", reached)
	f.refuses(f, registry.LifecycleChange{Action: "Retire"}, registry.GateTime, "only during stale")
	f.ok(registry.Do(t.Context(), f, "billing", "Retest"))
	f.Advance(7*day + time.Second)
	rig.Await(f.Rig, "stale forgotten stale ", reached)
	f.ok(registry.Do(t.Context(), f, "billing", "Retire"))
	if timers := f.Entries(space.Match("space.ArtifactTimer"), space.AnyStatus); len(timers) > 0 {
		t.Errorf("a stay that has ended keeps its timer: %v", timers)
	}
}

func TestACheckpointThatIsDeployedLaterReachesTheStaysUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		f := start(t)
		f.ok(registry.Attach(t.Context(), f, "billing", "endpoint"))
		f.Advance(2 * day)
		f.ok(registry.Update(t.Context(), f, "billing", f.Fields(`{"version":2}`))) // which leaves its stays as old as they were
		f.Deploy(strings.Replace(lifecycles, "stale: {", "past: {min: 1d}, ageing: {min: 3d}, stale: {", 1) + "    checkpoints: {Active: {old: {min: 4d}}}")
		for _, want := range []string{"", "ageing ", "ageing old ", "ageing old ", "ageing old ", "ageing old stale "} {
			time.Sleep(11 * time.Second)
			var reached string
			for _, e := range f.Entries(space.Match("RegistryActivity", space.Eq("operation", "checkpoint")), space.Ready) {
				reached += e.Fields.Get("item").Text() + " "
			}
			if reached != want {
				t.Fatalf("reached %q, want %q", reached, want)
			}
			f.Advance(day + time.Minute)
		}
	})
}

func TestLifecyclesAreAttachedLaterAndSideBySide(t *testing.T) {
	f, ctx := start(t), t.Context()
	f.ok(registry.Create(ctx, f, "bare", "", f.Fields(`{"team":"ops"}`)))
	f.ok(registry.Attach(ctx, f, "billing", "endpoint"))
	f.ok(registry.Do(ctx, f, "billing", "Deactivate"))
	f.ok(registry.Do(ctx, f, "billing", "Activate"))
	f.refuses(f, registry.LifecycleChange{Action: "Retest"}, registry.GateState, "fits both api and endpoint")
	f.ok(registry.Submit(ctx, f, registry.LifecycleChange{Artifact: "billing", Action: "Retest", Lifecycle: "endpoint"}))
	for _, c := range []struct {
		filter registry.Filter
		want   string
	}{
		{registry.Filter{}, "bare billing "},
		{registry.Filter{Lifecycle: "endpoint", State: "Active"}, "billing "},
		{registry.Filter{Lifecycle: "api", State: "Active"}, ""},
		{registry.Filter{Where: []space.Cond{space.Eq("team", "ops")}}, "bare "},
	} {
		artifacts, err := registry.List(ctx, f, c.filter)
		got := ""
		for _, a := range artifacts {
			got += a.Name + " "
		}
		if err != nil || got != c.want {
			t.Errorf("%+v lists %q, %v; want %q", c.filter, got, err, c.want)
		}
	}
	f.ok(registry.Detach(ctx, f, "billing", "api"))
	if a := f.billing(); a.Lifecycle != "endpoint" || len(a.Others) > 0 {
		t.Errorf("after detaching: %+v", a)
	}
	f.ok(registry.Delete(ctx, f, "billing"))
	if _, err := registry.Get(ctx, f, "billing"); !errors.Is(err, space.ErrNotFound) || f.last().String() != "deleted" {
		t.Errorf("after deleting: %v, and the history ends with %s", err, f.last())
	}
}

func TestBadRequestsAreRefusedWithTheCause(t *testing.T) {
	f, ctx := start(t), t.Context()
	half := space.NewFields(space.F("a", strings.Repeat("x", 300_000)))
	f.ok(registry.Update(ctx, f, "billing", half))
	for want, change := range map[string]registry.ArtifactChange{
		"already exists":            {Operation: registry.OpCreate, Artifact: "billing"},
		`that has it; did you mean`: {Operation: registry.OpCreate, Artifact: "new", Lifecycle: "apii"},
		`no lifecycle "apj"`:        {Operation: registry.OpCreate, Artifact: "new", Lifecycle: "apj"},
		"on one line":               {Operation: registry.OpCreate, Artifact: "a\nb"},
		"needs the name":            {Operation: registry.OpCreate},
		`no artifact "new"`:         {Operation: registry.OpUpdate, Artifact: "new"},
		"already has the lifecycle": {Operation: registry.OpAttach, Artifact: "billing", Lifecycle: "api"},
		"does not have":             {Operation: registry.OpDetach, Artifact: "billing", Lifecycle: "endpoint"},
		`not "transition"`:          {Operation: registry.OpTransition, Artifact: "billing"},
		"limit of 512 KiB":          {Operation: registry.OpUpdate, Artifact: "billing", Fields: space.NewFields(space.F("b", half.Get("a")))},
	} {
		if _, err := registry.Submit(ctx, f, change); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
	if _, err := registry.Create(ctx, spacetest.New(), "billing", "api", space.Fields{}); err == nil || !strings.Contains(err.Error(), "not running") {
		t.Errorf("without a deployment: %v", err)
	}
}

func TestHistoryIsKeptUntilPrunedAndItsSizeIsShown(t *testing.T) {
	f, ctx := start(t), t.Context()
	f.refuses(f, promote, registry.GateRoles, "")
	f.Advance(91 * 24 * time.Hour)
	rig.Await(f.Rig, "create checkpoint ", func() (operations string) {
		for _, e := range f.history() {
			operations += string(e.Operation) + " "
		}
		return operations
	})
	for i := range 12 {
		f.ok(registry.Update(ctx, f, "billing", space.NewFields(space.F("text", fmt.Sprint(i, strings.Repeat("x", 100_000))))))
	}
	quota, err := space.Put(space.QuotaSetting, space.Setting{Name: space.QuotaSetting, Value: 10 << 20})
	f.Must(err)
	_, err = space.Do(ctx, space.OnPlatform(f), quota)
	f.Must(err)
	f.Halt()
	f.Resume()
	rig.Await(f.Rig, true, func() bool { return strings.Contains(f.Status()["registry"].Warning, "space registry prune") })

	editor := f.WithToken(t, space.Token{Name: "editor", Grants: space.Grants{Read: []string{"*"}, Write: []string{"*"}}})
	if _, err := registry.Prune(ctx, editor, f.Now()); !errors.Is(err, space.ErrDenied) {
		t.Errorf("pruning without the admin grant: %v", err)
	}
	f.ok(registry.Prune(ctx, f, f.Now()))
	if events := f.history(); len(events) != 12 {
		t.Errorf("pruning left %d events, not the 12 that are not older", len(events))
	}
}

func TestMistakesInADescriptorNameTheirLine(t *testing.T) {
	for transition, want := range map[string]string{
		`Production`:                    `no state "Production"`,
		`{roles: a}`:                    `needs the key "to"`,
		`{to: A, role: a}`:              "did you mean roles?",
		`{to: A, roles: []}`:            "roles needs a role",
		`{to: A, votes: 0}`:             "from 1 to 1000",
		`{to: A, require: "a >"}`:       "unexpected token",
		`{to: A, during: late}`:         `no checkpoint "late"`,
		`{to: A, checks: [{roles: a}]}`: `needs the key "name"`,
	} {
		_, err := platform.Load("name: test\nlifecycles:\n  l: {initial: A, states: {A: {Go: " + transition + "}}}")
		if err == nil || !strings.HasPrefix(err.Error(), "test.yaml:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %q", transition, err, want)
		}
	}
}

func TestADelayedChangeDoesNotBackdateTheStay(t *testing.T) {
	f := start(t)
	_, err := space.Write(t.Context(), f, registry.LifecycleChange{Artifact: "billing", Action: "Retest"}, space.Delay(time.Hour))
	f.Must(err)
	f.Advance(time.Hour)
	rig.Await(f.Rig, registry.OpTransition, func() registry.Operation { return f.last().Operation })
	if since := f.billing().Since; since != f.Now().UnixMilli() {
		t.Errorf("the stay began %s ago", f.Now().Sub(time.UnixMilli(since)))
	}
}
