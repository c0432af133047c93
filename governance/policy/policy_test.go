package policy_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/governance/internal/rig"
	"github.com/tuplegrid/tuplegrid/governance/policy"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

var platform = rig.Platform{
	Sections: []descriptor.Section{collection.Section(), policy.Section()},
	Services: map[string]grid.ServiceFunc{collection.Kind: collection.Run},
}

const shop = `
name: shop
types:
  Order: {extends: Request}
collections:
  debts:
    from: [Purchase, Payment]
    key: customer
    set: {debt: "(old.debt ?? 0) + (_type == 'Payment' ? -amount : amount)"}
  debtors: {parent: debts, where: debt > 150}
policies:
  too-soon: {for: Order, limit: {by: principal, every: 2s}}
  suspended: {for: Request, deny: "collection('debtors', principal) != nil", message: account suspended}
  large: {for: Order, when: principal != 'root', deny: total > 1000}
  broken: {for: Odd, deny: "collection('nowhere', principal) != nil"}
  vague: {for: Vague, deny: principal}
`

func start(t testing.TB) *rig.Rig {
	r := platform.Start(t, spacetest.New())
	r.Deploy(shop)
	return r
}

func verdict(d policy.Decision) string {
	if d.Allowed {
		return "allowed"
	}
	return d.Policy + ": " + d.Message
}

func TestADebtorIsSuspendedUntilAPayment(t *testing.T) {
	r := start(t)
	check := func(fields string) func() string {
		return func() string { return verdict(policy.Check(t.Context(), r, "Request", r.Fields(fields))) }
	}
	r.Write("Purchase", `{"customer":"ada","amount":100}`, `{"customer":"bob","amount":150}`, `{"customer":"ada","amount":51}`)
	rig.Await(r, "suspended: account suspended", check(`{"principal":"ada"}`))
	for _, fields := range []string{`{"principal":"bob"}`, `{"principal":"eve"}`, `{}`} {
		if got := check(fields)(); got != "allowed" {
			t.Errorf("%s: %s", fields, got)
		}
	}
	if d := policy.Check(t.Context(), r, "Order", r.Fields(`{"principal":"ada","total":1}`)); d.Policy != "suspended" {
		t.Errorf("a subtype escapes the policy: %+v", d)
	}
	r.Write("Payment", `{"customer":"ada","amount":1}`)
	rig.Await(r, "allowed", check(`{"principal":"ada"}`))
}

func TestALimitLetsOneThroughAndDenialsDoNotCount(t *testing.T) {
	r := start(t)
	order := func(fields string) policy.Decision { return policy.Check(t.Context(), r, "Order", r.Fields(fields)) }
	if d := order(`{"principal":"ada","total":2000}`); verdict(d) != "large: denied by policy large" {
		t.Errorf("a large order: %+v", d)
	}
	var allowed atomic.Int32
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			if d := order(`{"principal":"ada","total":1}`); d.Allowed {
				allowed.Add(1)
			} else if !d.Limited || d.Err != nil {
				t.Errorf("a caller got %+v", d)
			}
		})
	}
	if callers.Wait(); allowed.Load() != 1 {
		t.Errorf("%d of 20 callers were allowed", allowed.Load())
	}
	r.Advance(1999 * time.Millisecond)
	if ada, root := order(`{"principal":"ada","total":1}`), order(`{"principal":"root","total":2000}`); ada.Allowed || !root.Allowed {
		t.Errorf("within the interval, ada gets %+v and root %+v", ada, root)
	}
	r.Advance(time.Millisecond)
	if d := order(`{"principal":"ada","total":1}`); !d.Allowed {
		t.Errorf("after the interval: %+v", d)
	}
}

func TestWhatCannotBeEvaluatedIsDenied(t *testing.T) {
	r := start(t)
	token := func(name string, grants space.Grants) space.Space {
		return r.WithToken(t, space.Token{Name: name, Grants: grants})
	}
	down := space.Func(func(context.Context, space.Command) (space.Reply, error) {
		return space.Reply{}, space.ErrUnavailable.Errorf("no leader")
	})
	const ada = `{"principal":"ada","total":1}`
	for _, c := range []struct {
		s                      space.Space
		typeName, fields, want string
	}{
		{r, "Order", `{"principal":"ada"}`, "the field total is missing"},
		{r, "Order", `{"total":1}`, "the limit is by principal, which is missing"},
		{r, "Odd", ada, `no collection "nowhere"`},
		{r, "Vague", ada, "not true or false"},
		{r, "", ada, "needs a type"},
		{down, "Order", ada, "no leader"},
		{token("none", space.Grants{}), "Order", ada, "read:policy/*"},
		{token("checker", space.Grants{Read: []string{"policy/*"}}), "Order", ada, "read:collection/debts"},
		{token("reader", space.Grants{Read: []string{"policy/*", "collection/debts"}}), "Order", ada, "write:policy/too-soon"},
	} {
		if d := policy.Check(t.Context(), c.s, c.typeName, r.Fields(c.fields)); d.Allowed || d.Err == nil || !strings.Contains(d.Message, c.want) {
			t.Errorf("%s %s: %+v; want %q", c.typeName, c.fields, d, c.want)
		}
	}
	service := token("service", space.Grants{Read: []string{"policy/*", "collection/debts"}, Write: []string{"policy/too-soon"}})
	if d := policy.Check(t.Context(), service, "Order", r.Fields(ada)); !d.Allowed {
		t.Errorf("with the grants: %+v", d)
	}
}

func TestACheckerUsesNoPoliciesOlderThanItsRefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := platform.Start(t, spacetest.New())
		var failure error
		checker := policy.Checker{Refresh: time.Second, Space: space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
			reply, err := r.Do(ctx, cmd)
			return reply, errors.Join(err, failure)
		})}
		expect := func(want string) {
			t.Helper()
			if got := verdict(checker.Check(t.Context(), "Request", space.Fields{})); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		expect("allowed")
		r.Deploy("name: test\npolicies: {shut: {for: Request, deny: 'true', message: shut}}")
		expect("allowed")
		time.Sleep(time.Second)
		expect("shut: shut")
		failure = errors.New("no leader")
		time.Sleep(2 * time.Second)
		expect(": the check could not be evaluated: no leader")
	})
}

func TestMistakesInADescriptorNameTheirLine(t *testing.T) {
	for definition, want := range map[string]string{
		`{deny: "true"}`:                        `needs the key "for"`,
		`{for: [], deny: "true"}`:               "needs a type",
		`{for: Order}`:                          `"deny" or "limit"`,
		`{for: Order, deny: totl > 1}`:          "did you mean total?",
		`{for: Order, deny: "collection('a')"}`: "takes 2 arguments",
		`{for: Order, limit: {by: total}}`:      `needs the key "every"`,
	} {
		_, err := platform.Load("name: test\ntypes: {Order: {fields: {total: int}}}\npolicies:\n  p: " + definition)
		if err == nil || !strings.HasPrefix(err.Error(), "test.yaml:4: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %q", definition, err, want)
		}
	}
}

func BenchmarkCheckWithALookUp(b *testing.B) {
	r := start(b)
	checker, request := policy.Checker{Space: r, Refresh: time.Second}, r.Fields(`{"principal":"ada"}`)
	for b.Loop() {
		if d := checker.Check(b.Context(), "Request", request); !d.Allowed {
			b.Fatal(d)
		}
	}
}
