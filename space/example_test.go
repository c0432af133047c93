package space_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

type Order struct {
	Customer string
	Total    float64
	State    string
}

type Invoice struct{ Amount float64 }

// These examples use must, which panics on an error, and an in-memory space.
// A program would use client.Dial.
func Example() {
	ctx, s := context.Background(), spacetest.New()
	must(space.Write(ctx, s, Order{Customer: "ada", Total: 28.5, State: "NEW"}))
	must(space.Write(ctx, s, Order{Customer: "grace", Total: 140, State: "NEW"}, space.TTL(time.Hour)))

	large := must(space.Read[Order](ctx, s, space.Gt("total", 100)))
	fmt.Println(large.Value.Customer)

	taken := must(space.Take[Order](ctx, s, space.Like(Order{State: "NEW"}), space.Wait(5*time.Second)))
	fmt.Println(taken.Value.Customer)

	_, err := space.Take[Order](ctx, s, space.Eq("customer", "ada"))
	fmt.Println(errors.Is(err, space.ErrNotFound))
	// Output:
	// grace
	// ada
	// true
}

func ExampleWrite_options() {
	ctx, s := context.Background(), spacetest.New()
	must(space.Write(ctx, s, Order{Customer: "later"}, space.Delay(time.Minute)))
	must(space.Write(ctx, s, Order{Customer: "usual"}, space.Unique("order-17")))
	must(space.Write(ctx, s, Order{Customer: "urgent"}, space.Priority(1)))
	_, err := space.Write(ctx, s, Order{Customer: "again"}, space.Unique("order-17"))
	fmt.Println(err)

	for range 2 {
		for _, order := range must(space.TakeMany[Order](ctx, s, 10)) {
			fmt.Println(order.Value.Customer)
		}
		s.Advance(time.Minute)
	}
	// Output:
	// Order 2 already has the unique value "order-17"
	// urgent
	// usual
	// later
}

// A claim that is not settled in time returns its entry. Settling it and writing
// the result in one command makes the result appear exactly once.
func ExampleClaimOne() {
	ctx, s := context.Background(), spacetest.New()
	must(space.Write(ctx, s, Order{Total: 28.5}))

	crashed := must(space.ClaimOne[Order](ctx, s))
	s.Advance(space.DefaultLease)
	retried := must(space.ClaimOne[Order](ctx, s))

	for _, order := range []space.Item[Order]{crashed, retried} {
		invoice := must(space.NewWrite(Invoice{Amount: order.Value.Total}))
		_, err := space.Do(ctx, s, space.CompleteOp{Claim: order.Claim()}, invoice)
		fmt.Println("attempt", order.Attempt, "lost its claim:", errors.Is(err, space.ErrClaimLost))
	}
	fmt.Println(must(space.Count[Invoice](ctx, s)), "invoice")
	// Output:
	// attempt 1 lost its claim: true
	// attempt 2 lost its claim: false
	// 1 invoice
}

func ExampleKey() {
	ctx, s := context.Background(), spacetest.New()
	for i, customer := range []string{"ada", "ada", "grace"} {
		must(space.Write(ctx, s, Order{Customer: customer, Total: float64(i)}, space.Key(customer)))
	}
	for _, order := range must(space.ClaimMany[Order](ctx, s, 10)) {
		fmt.Println(order.Value.Customer, order.Value.Total)
	}
	// Output:
	// ada 0
	// grace 2
}

func ExampleUpdateOp() {
	ctx, s := context.Background(), spacetest.New()
	must(space.Write(ctx, s, Order{State: "NEW"}))
	order := must(space.Read[Order](ctx, s))

	update := space.UpdateOp{ID: order.ID, Version: order.Version, Set: space.NewFields(space.F("state", "OPEN"))}
	fmt.Println("version", must(space.Do(ctx, s, update)).Last().Version)
	_, err := space.Do(ctx, s, update)
	fmt.Println(err)
	// Output:
	// version 2
	// Order 1 is at version 2, not 1
}

func ExampleTransact() {
	ctx, s := context.Background(), spacetest.New()
	must(space.Write(ctx, s, Order{Total: 28.5}))

	err := space.Transact(ctx, s, time.Minute, func(txn space.Space) error {
		order, err := space.Take[Order](ctx, txn)
		if err != nil {
			return err
		}
		_, err = space.Write(ctx, txn, Invoice{Amount: order.Value.Total})
		fmt.Println("before the commit:", must(space.Count[Invoice](ctx, s)))
		return err
	})
	fmt.Println("after it:", must(space.Count[Invoice](ctx, s)), err)
	// Output:
	// before the commit: 0
	// after it: 1 <nil>
}

func ExampleWatch() {
	ctx, s := context.Background(), spacetest.New()
	large := space.Match("Order", space.Gt("total", 100))
	watcher := must(space.Watch(ctx, s, space.SubscribeOp{Templates: []space.Template{large}, On: space.Arrivals | space.Removals}))
	defer watcher.Close(ctx)

	must(space.WriteMany(ctx, s, []Order{{Customer: "ada", Total: 28.5}, {Customer: "grace", Total: 140}}))
	must(space.TakeMany[Order](ctx, s, 2))

	for _, e := range must(watcher.Next(ctx, time.Minute)) {
		fmt.Println(e.Change.Seq, e.Change.Kind, e.Fields.Get("customer").Text())
	}
	// Output:
	// 1 written grace
	// 2 taken grace
}

func ExampleDeclare() {
	ctx, s := context.Background(), spacetest.New()
	type RushOrder struct {
		Order
		Hours int
	}
	err := space.Declare(ctx, s,
		space.Type{Name: "Order", Fields: []space.FieldType{{Name: "state", Kind: space.KindString, Enum: []string{"NEW", "OPEN"}}}},
		space.Type{Name: "RushOrder", Extends: "Order"})
	if err != nil {
		panic(err)
	}
	_, err = space.Write(ctx, s, RushOrder{Order{State: "LOST"}, 2})
	fmt.Println(err)

	must(space.Write(ctx, s, RushOrder{Order{State: "NEW"}, 2}))
	order := must(space.Take[Order](ctx, s))
	fmt.Println(order.Type, order.Fields.Get("hours"))
	// Output:
	// field state of RushOrder must be one of NEW, OPEN, not "LOST"
	// RushOrder 2
}

func ExampleScan() {
	ctx, s := context.Background(), spacetest.New()
	must(space.Write(ctx, s, Invoice{Amount: 1}))
	must(space.Write(ctx, s, Order{Customer: "ada"}, space.Delay(time.Hour)))

	everything := space.ReadOp{Search: space.Find(space.Template{}, 100), Status: space.AnyStatus}
	for e, err := range space.Scan(ctx, s, everything) {
		if err != nil {
			panic(err)
		}
		fmt.Println(e.Type, e.Status)
	}
	// Output:
	// Invoice ready
	// Order delayed
}
