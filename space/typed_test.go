package space_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestLikeSkipsZeroFieldsUnlessTheyArePointers(t *testing.T) {
	type Lamp struct {
		Room string
		On   *bool
	}
	ctx, s := t.Context(), spacetest.New()
	must(space.WriteMany(ctx, s, []Lamp{{"hall", new(true)}, {"hall", new(false)}, {"attic", new(false)}}))
	for want, like := range map[int64]Lamp{3: {}, 2: {Room: "hall"}, 1: {Room: "hall", On: new(false)}} {
		if got := must(space.Count[Lamp](ctx, s, space.Like(like))); got != want {
			t.Errorf("%+v matches %d, want %d", like, got, want)
		}
	}
}

func TestAsErrorKeepsTheCodeOfAWrappedError(t *testing.T) {
	for want, err := range map[space.Code]error{
		space.ErrFull: fmt.Errorf("line 3: %w", space.ErrFull.Errorf("no room")), space.ErrGap: space.ErrGap, space.ErrInvalid: errors.New("other"),
	} {
		if got := space.AsError(err); got.Code != want || got.Message != err.Error() {
			t.Errorf("%v becomes %+v", err, got)
		}
	}
}

func TestValidate(t *testing.T) {
	all := space.Find(space.Template{}, 1)
	for problem, cmd := range map[string]space.Command{
		"needs an operation": {},
		"is nil":             {Ops: []space.Op{nil}},
		"not an operation":   {Ops: []space.Op{&space.TickOp{}}},
		"needs a type":       {Ops: []space.Op{space.WriteOp{}}},
		"not a type name":    {Ops: []space.Op{space.WriteOp{Type: "1 2"}}},
		"must be UTF-8":      {Ops: []space.Op{space.WriteOp{Type: "A", Key: "\xff"}}},
		"ends in a read":     {Ops: []space.Op{space.TickOp{}}, Wait: 1},
		"one operation":      {Ops: []space.Op{space.TickOp{}, space.TakeOp{Search: all}}, Wait: 1, IdempotencyKey: "k"},
		"no valid operator":  {Ops: []space.Op{space.CountOp{Templates: []space.Template{space.Match("A", space.Cond{Op: space.OpIn})}}}},
		"worker's name":      {Ops: []space.Op{space.ClaimOp{Search: all, Limit: 1}}},
		"status":             {Ops: []space.Op{space.ReadOp{Search: all, Status: space.Uncommitted}}},
	} {
		_, err := spacetest.New().Do(t.Context(), cmd)
		wantError(t, err, space.ErrInvalid, problem)
	}
}

func TestTransactRenewsAndThenCommitsOrAborts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := t.Context(), spacetest.NewLive(t)
		for _, outcome := range []error{errors.New("changed my mind"), nil} {
			err := space.Transact(ctx, s, time.Second, func(txn space.Space) error {
				must(space.Write(ctx, txn, Order{}))
				time.Sleep(time.Minute)
				return outcome
			})
			if n := must(space.Count[Order](ctx, s)); !errors.Is(err, outcome) || (n == 1) != (outcome == nil) {
				t.Errorf("after %v there are %d orders, and the error is %v", outcome, n, err)
			}
		}
	})
}

func TestTransactAbortsWhenItsContextEnds(t *testing.T) {
	s := spacetest.New()
	must(space.Write(t.Context(), s, Order{}))
	ctx, cancel := context.WithCancel(t.Context())
	err := space.Transact(ctx, s, time.Hour, func(txn space.Space) error {
		defer cancel()
		_, err := space.Take[Order](ctx, txn)
		return err
	})
	if n := must(space.Count[Order](t.Context(), s)); n != 1 || !errors.Is(err, context.Canceled) {
		t.Errorf("there are %d orders, and the error is %v", n, err)
	}
}

func TestConformConvertsEveryField(t *testing.T) {
	declared := space.Type{Fields: []space.FieldType{{Name: "a", Kind: space.KindInt}, {Name: "c", Kind: space.KindBytes}}}
	got := must(declared.Conform(space.NewFields(space.F("a", 1.0), space.F("b", 2.0), space.F("c", "aGk="))))
	if want := space.NewFields(space.F("a", 1), space.F("b", 2.0), space.F("c", []byte("hi"))); got != want {
		t.Errorf("the fields are %q, want %q", got.Encoded(), want.Encoded())
	}
}

func TestKeepTellsWhenAClaimIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := t.Context(), spacetest.NewLive(t)
		must(space.Write(ctx, s, Order{}))
		order := must(space.ClaimOne[Order](ctx, s))
		held, stop := space.Keep(ctx, s, space.DefaultLease, space.RenewOp{Claim: order.Claim()})
		defer stop()
		if time.Sleep(100 * space.DefaultLease); held.Err() != nil {
			t.Fatal(context.Cause(held))
		}
		must(space.Do(ctx, s, space.CancelOp{ID: order.ID}))
		<-held.Done()
		wantError(t, context.Cause(held), space.ErrClaimLost, "lost")
	})
}

func TestOnChangeFollowsWritesAndRemovals(t *testing.T) {
	ctx, s := t.Context(), spacetest.New()
	counts, done := make(chan int64), errors.New("done")
	go func() {
		<-counts
		must(space.Write(ctx, s, Order{}))
		<-counts
		must(space.Take[Order](ctx, s))
		<-counts
	}()
	var seen []int64
	err := space.OnChange(ctx, s, []space.Template{space.Match("Order")}, func() error {
		seen = append(seen, must(space.Count[Order](ctx, s)))
		if counts <- 0; len(seen) == 3 {
			return done
		}
		return nil
	})
	if queues := must(space.Do(ctx, s, space.StatsOp{})).Last().Stats.Queues; !errors.Is(err, done) || fmt.Sprint(seen) != "[0 1 0]" || len(queues) > 0 {
		t.Errorf("it saw %v, left %v and returned %v", seen, queues, err)
	}
}

func TestLookupTypeInherits(t *testing.T) {
	ctx, s := t.Context(), spacetest.New()
	if err := space.Declare(ctx, s, *declaredOrder, space.Type{Name: "Rush", Extends: "Order"}); err != nil {
		t.Fatal(err)
	}
	if rush := must(space.LookupType(ctx, s, "Rush")); rush.Name != "Rush" || rush.Field("price").Kind != space.KindFloat {
		t.Errorf("got %+v", rush)
	}
	if other := must(space.LookupType(ctx, s, "Other")); other != nil {
		t.Errorf("got %+v", other)
	}
	wantError(t, space.Declare(ctx, s, space.Type{Name: "Order", Extends: "Rush"}), space.ErrInvalid, "which extends it")
}

func TestATakeNeverWidensToEveryEntry(t *testing.T) {
	ctx, s := t.Context(), spacetest.New()
	must(space.Write(ctx, s, Order{}))
	_, err := space.Take[Order](ctx, s, space.WithID(0))
	wantError(t, err, space.ErrInvalid, "never 0")
	_, err = space.Take[struct{ State string }](ctx, s)
	wantError(t, err, space.ErrInvalid, "names no entry type")
}

func TestHalfABatchCannotBeCommitted(t *testing.T) {
	ctx, s := t.Context(), spacetest.New()
	large := space.WriteOp{Type: "Order", Fields: space.NewFields(space.F("data", make([]byte, 900<<10)))}
	txn := must(space.Begin(ctx, s, 0))
	_, err := space.WriteBatch(ctx, txn, []space.WriteOp{large, large, large, {}})
	if wantError(t, err, space.ErrInvalid, "needs a type"); space.AsError(err).Op != 3 {
		t.Errorf("write %d is blamed", space.AsError(err).Op)
	}
	wantError(t, txn.Commit(ctx), space.ErrTxnEnded, "not open")
}
