package archive_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

func ExampleFind() {
	ctx, s := context.Background(), spacetest.New()
	_ = space.Declare(ctx, s, activity.Types()...) // as a descriptor's activity section does
	_ = activity.Store(ctx, s, []activity.Unit{{Activities: []activity.Activity{
		{Type: activity.LogMessage, Message: "packed", Context: []activity.Context{{Value: "order-17"}}},
		{Type: activity.LogMessage, Message: "lost", Context: []activity.Context{{Value: "order-18"}}},
	}}})
	found, _ := archive.Find(ctx, s, archive.Query{Contexts: []activity.Context{{Value: "order-17"}}})
	fmt.Println(len(found), found[0].Message)
	// Output: 1 packed
}

func TestLookUpsGiveTheSameBeforeAndAfterPacking(t *testing.T) {
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		f.store(0, 3000)
		checkAll := func() {
			for want, q := range map[string]archive.Query{
				"u2500/0 u2500/1":         {Units: []string{"u2500"}},
				"u1400/0 u1401/0":         {Contexts: []activity.Context{{Type: activity.Conversation, Value: "c700"}}},
				"u1401/0":                 {Contexts: []activity.Context{{Value: "c700"}}, From: time.UnixMilli(15001)},
				"u7/0":                    {Contexts: []activity.Context{{Type: activity.Message, Value: "m7"}, {Type: activity.Endpoint, Value: "m8"}}},
				"u1/1 u2/0":               {From: time.UnixMilli(1011), To: time.UnixMilli(1020)},
				"u2998/1 u2999/1":         {Type: activity.ResponseSent, Max: 2},
				"u2998/1 u2999/0 u2999/1": {Max: 3},
				"u42/1":                   {Where: `type == "ResponseSent" && properties.n == "42"`},
				"u43/1":                   {Where: `responseTime > 0 && int(properties.n) == 43`},
				"":                        {Units: []string{"c700"}},
			} {
				if got := f.find(q); got != want {
					t.Errorf("%+v finds %q, want %q", q, got, want)
				}
			}
		}
		checkAll()
		f.start(f)
		if status := f.status(); status.Pending != 0 || status.Activities != 6000 {
			t.Fatalf("after packing the status is %+v", status)
		}
		checkAll()
	})
}

func TestBadQueriesAreRefused(t *testing.T) {
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		f.store(0, 1)
		for _, q := range []archive.Query{{Where: "1 +"}, {Where: "timestamp"}, {Max: -1}, {Contexts: []activity.Context{{Type: "Session"}}}} {
			if _, err := archive.Find(t.Context(), f, q); !errors.Is(err, space.ErrInvalid) {
				t.Errorf("%+v: got %v, want ErrInvalid", q, err)
			}
		}
	})
}

func TestAUnitThatIsStoredTwiceReadsBackOnce(t *testing.T) {
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		f.store(0, 1)
		f.start(f)
		f.store(0, 1)
		got, err := archive.Unit(t.Context(), f, "u0")
		if err != nil || len(got.Activities) != 2 || got.Origin.Host != "h" {
			t.Errorf("got %+v, %v", got, err)
		}
		if _, err := archive.Unit(t.Context(), f, "u1"); !errors.Is(err, space.ErrNotFound) {
			t.Errorf("an unknown unit gives %v", err)
		}
	})
}

func TestSubtypesOfAnyShapeAreTaken(t *testing.T) {
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		f.start(f)
		f.check(space.Declare(t.Context(), f, space.Type{Name: "ApiCall", Extends: activity.Entries}))
		fields := space.NewFields(space.F("api", "billing"), space.F("context", space.List(space.Int(17))))
		_, err := space.Do(t.Context(), f, space.WriteOp{Type: "ApiCall", Fields: fields}, space.WriteOp{Type: "Order", Fields: fields})
		f.check(err)
		time.Sleep(time.Second)
		found, err := archive.Find(t.Context(), f, archive.Query{Contexts: []activity.Context{{Value: "17"}}})
		if err != nil || len(found) != 1 || found[0].Other.Get("api").Text() != "billing" || found[0].Timestamp == 0 || f.status().Activities != 1 {
			t.Errorf("found %+v, %v", found, err)
		}
	})
}

func TestOnlyReadersOfActivityCanLookItUp(t *testing.T) {
	withFixture(t, archive.Settings{}, func(t *testing.T, f *fixture) {
		f.store(0, 1)
		f.start(f)
		reader := f.WithToken(t, space.Token{Name: "reader", Grants: space.Grants{Read: []string{activity.Entries}}})
		if got, err := archive.Unit(t.Context(), reader, "u0"); err != nil || len(got.Activities) != 2 {
			t.Errorf("a reader gets %+v, %v", got, err)
		}
		other := f.WithToken(t, space.Token{Name: "other", Grants: space.Grants{Write: []string{"*"}, Read: []string{"Order"}, Deploy: true, Host: true}})
		if _, err := archive.Unit(t.Context(), other, "u0"); !errors.Is(err, space.ErrDenied) {
			t.Errorf("another token gets %v", err)
		}
		if _, err := space.Do(t.Context(), other, space.ReadOp{Search: space.Find(space.Match("space.ActivityData"), 1)}); !errors.Is(err, space.ErrDenied) {
			t.Errorf("reading a segment directly gives %v", err)
		}
	})
}
