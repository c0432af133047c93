package feed_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/feed"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

type Note struct{ Text string }

func Example() {
	ctx, s := context.Background(), spacetest.New()
	options := feed.Options{Template: space.Match("Note")}
	f, _ := feed.Open(ctx, s, options)
	_, _ = space.WriteMany(ctx, s, []Note{{"seen"}, {"lost on the way"}})
	changes, _ := f.Next(ctx)

	options.Resume = changes[0].Cursor
	f, _ = feed.Open(ctx, s, options)
	changes, _ = f.Next(ctx)
	fmt.Println(len(changes), changes[0].Fields)
	// Output: 1 {"text":"lost on the way"}
}

func TestAFeedOutlastsItsQueueAndThenLapses(t *testing.T) {
	ctx, s := t.Context(), spacetest.New()
	f, err := feed.Open(ctx, s, feed.Options{})
	if err != nil {
		t.Fatal(err)
	}
	note := Note{strings.Repeat("x", 1_000_000)}
	for range 50 {
		if _, err := space.Write(ctx, s, note); err != nil {
			t.Fatal(err)
		} else if changes, err := f.Next(ctx); len(changes) != 1 {
			t.Fatalf("got %d changes: %v", len(changes), err)
		}
		s.Advance(feed.DefaultKeep / 2)
	}
	s.Advance(feed.DefaultKeep)
	if _, err := feed.Open(ctx, s, feed.Options{Resume: f.Cursor()}); !errors.Is(err, space.ErrGap) {
		t.Errorf("resuming a lapsed feed: %v", err)
	}
}
