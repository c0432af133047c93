package spacetest_test

import (
	"context"
	"fmt"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

// A day passes at once, and wakes the caller who waits for it.
func Example() {
	type Reminder struct{ Text string }
	ctx, s := context.Background(), spacetest.New()
	if _, err := space.Write(ctx, s, Reminder{"water the plants"}, space.Delay(24*time.Hour)); err != nil {
		panic(err)
	}
	go func() {
		s.AwaitBlocked(1)
		s.Advance(24 * time.Hour)
	}()
	reminder, err := space.Take[Reminder](ctx, s, space.Wait(space.Forever))
	fmt.Println(reminder.Value.Text, err)
	// Output: water the plants <nil>
}
