package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
	"github.com/tuplegrid/tuplegrid/worker/grid/gridtest"
	"github.com/tuplegrid/tuplegrid/workflow"
)

const shop = `name: shop
workflows:
  Order:
    steps:
      NEW:
        set: {total: quantity * 10}
        to: [{state: REJECTED, when: total > 100}, {state: PENDING}]
      PENDING:
        await: {type: Payment, by: ref}
        to: [{state: SHORT, when: paid < total}, CLOSED]
        expire: {after: 24h, to: EXPIRED}
        instances: 3
`

func load(text string) (*grid.Plan, error) {
	loader := descriptor.Loader{Sections: []descriptor.Section{workflow.Section()}}
	return loader.Load(descriptor.Source{Files: fstest.MapFS{"d.yaml": {Data: []byte(text)}, "price.py": {}}, File: "d.yaml"})
}

// A rig is a grid on a space in memory, in a bubble of fake time.
type rig struct {
	*testing.T
	space *spacetest.Space
}

func withRig(t *testing.T, host grid.Host, test func(rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := rig{t, spacetest.NewLive(t)}
		gridtest.Start(t, r.space, host)
		test(r)
	})
}

func (r rig) check(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r rig) deploy(text string) {
	r.Helper()
	plan, err := load(text)
	r.check(err)
	gridtest.Deploy(r.T, r.space, plan)
}

func (r rig) write(typeName, json string, options ...space.WriteOption) {
	r.Helper()
	op := space.WriteOp{Type: typeName}
	r.check(op.Fields.UnmarshalJSON([]byte(json)))
	for _, option := range options {
		option(&op)
	}
	_, err := space.Do(r.Context(), r.space, op)
	r.check(err)
}

func (r rig) all(typeName string) (entries []space.Entry) {
	for e, err := range space.Scan(r.Context(), r.space, space.ReadOp{Search: space.Find(space.Match(typeName), 0), Status: space.AnyStatus, Trail: true}) {
		r.check(err)
		entries = append(entries, e)
	}
	return entries
}

// expect lets time pass, and compares the orders' states and the payments left.
func (r rig) expect(after time.Duration, states string, payments int) {
	r.Helper()
	time.Sleep(after)
	synctest.Wait()
	var got []string
	for _, e := range r.all("Order") {
		if got = append(got, e.Fields.Get("state").Text()); e.Status == space.Dead {
			got[len(got)-1] += "(dead)"
		}
	}
	if left := len(r.all("Payment")); strings.Join(got, " ") != states || left != payments {
		r.Fatalf("the orders are %s with %d payments left, want %s with %d", got, left, states, payments)
	}
}

func TestAwaitPairsWhicheverCameFirst(t *testing.T) {
	withRig(t, grid.Host{}, func(r rig) {
		r.write("Payment", `{"ref":"before the deploy","paid":10}`)
		r.write("Order", `{"ref":"before the deploy","total":10,"state":"PENDING"}`)
		r.deploy(shop)
		r.write("Payment", `{"ref":123,"paid":5,"state":"PAID"}`)
		r.write("Payment", `{"paid":5}`)
		for _, fields := range []string{`"ref":"123","quantity":1`, `"ref":"late","quantity":2`, `"ref":"big","quantity":11`, `"quantity":1`} {
			r.write("Order", `{`+fields+`,"state":"NEW"}`)
		}
		r.expect(time.Hour, "CLOSED SHORT PENDING REJECTED PENDING(dead)", 1)
		r.write("Payment", `{"ref":"late","paid":20}`)
		r.write("Payment", `{"ref":"late","paid":20}`)
		r.expect(0, "CLOSED SHORT CLOSED REJECTED PENDING(dead)", 2)
		late := r.all("Order")[2]
		if got := fmt.Sprint(late.Fields, len(late.Trail), late.Trail[1].Worker); got != `{"ref":"late","quantity":2,"state":"CLOSED","total":20,"paid":20} 2shop/Order.PENDING` {
			r.Errorf("the order and its trail are %s", got)
		}
	})
}

func TestManyOrdersOfOneKeyAndRefEachTakeOnePayment(t *testing.T) {
	withRig(t, grid.Host{}, func(r rig) {
		r.deploy(shop)
		r.check(grid.Pause(r.Context(), r.space, "shop/Order.PENDING"))
		synctest.Wait()
		const n = 300
		for i := range n {
			r.write("Order", fmt.Sprintf(`{"ref":%d,"quantity":1,"state":"NEW"}`, i%7), space.Key(fmt.Sprint(i%50)))
			r.write("Payment", fmt.Sprintf(`{"ref":%d,"paid":10}`, i%7))
		}
		r.check(grid.Resume(r.Context(), r.space, "shop"))
		r.expect(time.Minute, strings.TrimSpace(strings.Repeat("CLOSED ", n)), 0)
	})
}

func TestEntriesExpireOnTime(t *testing.T) {
	withRig(t, grid.Host{}, func(r rig) {
		r.deploy(shop)
		r.expect(100*time.Hour, "", 0)
		r.write("Order", `{"ref":"a","quantity":1,"state":"NEW"}`)
		r.expect(90*time.Minute, "PENDING", 0)
		r.write("Order", `{"ref":"b","quantity":1,"state":"NEW"}`)
		r.expect(24*time.Hour-90*time.Minute-time.Second, "PENDING PENDING", 0)
		r.expect(2*time.Second, "EXPIRED PENDING", 0)
		r.write("Payment", `{"ref":"a","paid":10}`)
		r.expect(90*time.Minute, "EXPIRED EXPIRED", 1)
	})
}

func TestExpiryCountsFromEnteringTheState(t *testing.T) {
	withRig(t, grid.Host{}, func(r rig) {
		r.deploy(shop)
		r.write("Order", `{"ref":"annotated","total":1,"state":"PENDING"}`)
		r.write("Order", `{"ref":"resumed","total":1,"state":"HELD"}`)
		r.expect(23*time.Hour, "PENDING HELD", 0)
		for i, change := range []space.Field{space.F("note", "called"), space.F("state", "PENDING")} {
			_, err := space.Do(r.Context(), r.space, space.UpdateOp{ID: r.all("Order")[i].ID, Set: space.NewFields(change)})
			r.check(err)
		}
		r.expect(time.Hour+time.Second, "EXPIRED PENDING", 0)
		r.expect(23*time.Hour, "EXPIRED EXPIRED", 0)
	})
}

func TestAPaymentInTimeCountsHoweverLateItIsSeen(t *testing.T) {
	withRig(t, grid.Host{}, func(r rig) {
		r.deploy(shop)
		r.check(grid.Pause(r.Context(), r.space, "shop"))
		synctest.Wait()
		r.write("Order", `{"ref":"prompt","total":1,"state":"PENDING"}`)
		r.write("Order", `{"ref":"tardy","total":1,"state":"PENDING"}`)
		r.write("Payment", `{"ref":"prompt","paid":1}`)
		r.expect(48*time.Hour, "PENDING PENDING", 1)
		r.write("Payment", `{"ref":"tardy","paid":1}`)
		r.check(grid.Resume(r.Context(), r.space, "shop/Order.PENDING.expire"))
		r.expect(time.Hour, "PENDING EXPIRED", 2)
		r.check(grid.Resume(r.Context(), r.space, "shop"))
		r.expect(time.Second, "CLOSED EXPIRED", 1)
	})
}

func TestAFailedStepKeepsItsPaymentAndStillExpires(t *testing.T) {
	wf := &workflow.Workflow{Type: "Order", Steps: []workflow.Step{{
		State: "PENDING", Await: &worker.Await{Type: "Payment", By: "ref"}, To: workflow.To("OPEN"),
		Do: func(_ context.Context, job *worker.Job) (space.Fields, error) {
			if time.Sleep(time.Minute); job.Attempt < 3 {
				return space.Fields{}, errors.New("the bank is down")
			}
			return space.Fields{}, nil
		},
	}, {
		State: "OPEN", To: workflow.To("CLOSED"), Expire: &worker.Expiry{After: time.Hour, To: "EXPIRED"},
		Do:     func(context.Context, *worker.Job) (space.Fields, error) { return space.Fields{}, errors.New("never") },
		Worker: worker.Spec{Options: worker.Options{Attempts: 100}},
	}}}
	withRig(t, grid.Host{Handlers: wf.Handlers()}, func(r rig) {
		_, err := workflow.Deploy(r.Context(), r.space, "shop", wf)
		r.check(err)
		r.write("Order", `{"ref":"a","state":"PENDING"}`)
		r.write("Payment", `{"ref":"a"}`)
		r.expect(150*time.Second, "PENDING", 1)
		r.expect(time.Minute, "OPEN", 0)
		r.expect(2*time.Hour, "EXPIRED", 0)
	})
}

func TestRedeployingKeepsEntriesGoingAndNamesStrandedStates(t *testing.T) {
	withRig(t, grid.Host{}, func(r rig) {
		r.deploy(shop)
		r.write("Order", `{"ref":"a","quantity":1,"state":"NEW"}`)
		r.write("Order", `{"ref":"b","quantity":1,"state":"NEW"}`)
		r.expect(time.Second, "PENDING PENDING", 0)
		r.deploy(strings.ReplaceAll(shop, "CLOSED", "PAID"))
		r.write("Payment", `{"ref":"a","paid":10}`)
		r.expect(time.Second, "PAID PENDING", 0)

		r.deploy(strings.NewReplacer("CLOSED", "PAID", "PENDING", "WAITING").Replace(shop))
		status, err := grid.Status(r.Context(), r.space, "shop")
		r.check(err)
		final, stranded := status[len(status)-2], status[len(status)-1]
		if final.Name != "Order.PAID" || final.Problem != "" || stranded.Name != "Order.PENDING" || stranded.Backlog != 1 || !strings.Contains(stranded.Problem, "no worker takes") {
			r.Errorf("the status ends with %+v and %+v", final, stranded)
		}
	})
}

func TestFaultyWorkflowsAreRefusedWithTheirLine(t *testing.T) {
	const head = "name: d\ntypes:\n  Order: {fields: {ref: string, state: [NEW, OPEN, CLOSED]}}\n  Payment: {fields: {ref: string, paid: int}}\nworkflows:\n  Order:\n    steps:\n"
	for steps, want := range map[string]string{
		"NEW: {to: OPNE}": `8: unknown state "OPNE" of Order; did you mean OPEN?`,
		"NEW: {to: CLOSED}\n      OPEN: {to: CLOSED}": "9: step OPEN is unreachable from NEW",
		"NEW: {}":                   "8: step NEW needs a state to go to",
		"NEW: {to: NEW}":            "would run forever",
		"NEW: {to: [OPEN, CLOSED]}": "never reaches its branch to CLOSED",
		"NEW: {to: [{state: OPEN, when: paid > 1}]}":                                          `Order has no field "paid"`,
		"NEW: {await: {type: Payment, by: paid}, to: OPEN}":                                   `Order has no field "paid"`,
		"NEW: {await: {type: Order, by: ref}, to: OPEN}":                                      "cannot await Order",
		"NEW: {await: {type: Payment}, to: OPEN}":                                             `needs the key "by"`,
		"NEW: {expire: {after: soon, to: OPEN}}":                                              "must be a duration",
		"NEW: {to: CLOSED}\n    start: OPEN":                                                  "the start state OPEN has no step",
		"OPEN: {to: CLOSED}\n      NEW: {to: OPEN}":                                           "<nil>",
		"NEW: {expire: {after: 1h, to: CLOSED}}":                                              "<nil>",
		"NEW: {await: {type: Payment, by: ref}, to: [{state: OPEN, when: paid > 1}, CLOSED]}": "<nil>",
		"NEW: {to: CLOSED}\n      OPEN: {to: CLOSED}\n    start: [NEW, OPEN]":                 "<nil>",
	} {
		if _, err := load(head + "      " + steps + "\n"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", steps, err, want)
		}
	}
}

func TestTheManualsDescriptorCompiles(t *testing.T) {
	page, err := os.ReadFile("../docs/descriptors.md")
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(page), "```yaml\n")
	text, _, _ = strings.Cut(text, "```")
	if plan, err := load(text); err != nil || len(plan.Workers) != 5 || len(plan.Notes) > 0 {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestAPairThatItsStepGivesBackDoesNotExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig{t, spacetest.NewLive(t)}
		var releases []space.Op
		gridtest.Start(t, space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
			reply, err := r.space.Do(ctx, cmd)
			// Just after the sweeper has looked for the payment, and before it claims.
			if read, ok := cmd.Ops[0].(space.ReadOp); ok && cmd.As != "" && cmd.Wait == 0 && (read.Templates[0].Type == "Payment" || read.Templates[0].ID > 1<<40) {
				_, _ = space.Do(ctx, r.space, releases...) // only the first time succeeds
			}
			return reply, err
		}), grid.Host{})
		r.write("Order", `{"ref":"a","total":1,"state":"PENDING"}`)
		r.write("Payment", `{"ref":"a","paid":1}`)
		pair, err := space.Do(t.Context(), r.space, space.ClaimOp{Search: space.Find(space.Template{}, 2), Lease: 100 * time.Hour})
		r.check(err)
		for _, e := range pair.Last().Entries {
			releases = append(releases, space.ReleaseOp{Claim: e.Claim()})
		}
		r.deploy(strings.Replace(shop, "instances: 3", "instances: 0", 1))
		r.expect(25*time.Hour, "PENDING", 1)
		r.deploy(shop)
		r.expect(time.Second, "CLOSED", 0)
	})
}

func TestLargeEntriesPairAndExpireWithoutDelay(t *testing.T) {
	withRig(t, grid.Host{}, func(r rig) {
		const n = 40 // batches grow 1, 4, 16, and a reply holds 13
		bulk := strings.Repeat("x", 900<<10)
		for i := range n {
			r.write("Order", fmt.Sprintf(`{"ref":%d,"total":1,"state":"PENDING"}`, i))
		}
		for i := range n {
			r.write("Order", `{"ref":"none","bulk":"`+bulk+`","state":"PENDING"}`)
			r.write("Payment", fmt.Sprintf(`{"ref":%d,"bulk":"%s","paid":1}`, i, bulk))
		}
		r.deploy(strings.Replace(shop, "instances: 3", "instances: 1", 1))
		r.expect(time.Millisecond, strings.TrimSpace(strings.Repeat("CLOSED ", n)+strings.Repeat("PENDING ", n)), 0)
		r.expect(24*time.Hour+100*time.Millisecond, strings.TrimSpace(strings.Repeat("CLOSED ", n)+strings.Repeat("EXPIRED ", n)), 0)
	})
}

func TestStatusWarnsOfAWorkflowThatIsDeployedTwice(t *testing.T) {
	withRig(t, grid.Host{}, func(r rig) {
		for _, step := range [][2]string{{"shop", ""}, {"store", "shop/Order.NEW takes the same entries; undeploy one of them"}} {
			r.deploy(strings.Replace(shop, "shop", step[0], 1))
			status, err := grid.Status(r.Context(), r.space, step[0])
			if r.check(err); status[0].Warning != step[1] {
				r.Errorf("%s has the warning %q", step[0], status[0].Warning)
			}
		}
	})
}

func TestATypeThatIsNearlyADeclaredOneIsNoted(t *testing.T) {
	plan, err := load(`name: d
types: {Order: {}, Payment: {}}
workers: {w: {take: Oredr, write: OrderLine}}
workflows: {Ordr: {steps: {NEW: {await: {type: payment, by: ref}, to: DONE}}}}`)
	if err != nil {
		t.Fatal(err)
	}
	const want = `d.yaml:3: Oredr is not declared here; did you mean Order?
d.yaml:4: Ordr is not declared here; did you mean Order?
d.yaml:4: payment is not declared here; did you mean Payment?`
	if got := strings.Join(plan.Notes, "\n"); got != want {
		t.Errorf("the notes are:\n%s", got)
	}
}
