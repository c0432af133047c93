package activity_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

func ExampleStore() {
	ctx, s := context.Background(), spacetest.New()
	_ = space.Declare(ctx, s, activity.Types()...) // as a descriptor's activity section does
	_ = activity.Store(ctx, s, []activity.Unit{{ID: "u1", Activities: []activity.Activity{
		{Type: activity.RequestReceived, ServiceType: "orders", Operation: "submit", Timestamp: 1000},
		{Type: activity.ResponseSent, ServiceType: "orders", Operation: "submit", Timestamp: 1042},
	}}})
	reply, _ := space.Do(ctx, s, space.ReadOp{Search: space.Find(space.Match(activity.ResponseSent), 1)})
	fmt.Println(reply.Last().Entries[0].Fields)
	// Output: {"unitId":"u1","timestamp":1042,"serviceType":"orders","operation":"submit","unitIndex":1,"internal":false,"responseTime":42}
}

func declared(t *testing.T) space.Space {
	t.Helper()
	s := spacetest.New()
	if err := space.Declare(t.Context(), s, activity.Types()...); err != nil {
		t.Fatal(err)
	}
	return s
}

func storeJSON(ctx context.Context, s space.Space, text string) ([]activity.Unit, error) {
	units, err := activity.ReadUnits(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return units, activity.Store(ctx, s, units)
}

func stored(t *testing.T, s space.Space) []space.Entry {
	t.Helper()
	reply, err := space.Do(t.Context(), s, space.ReadOp{Search: space.Find(space.Match(activity.Entries), 100)})
	if err != nil {
		t.Fatal(err)
	}
	return reply.Last().Entries
}

func TestStoreMakesIDsConsistent(t *testing.T) {
	s := declared(t)
	units, err := storeJSON(t.Context(), s, "\uFEFF[{\"activityTypes\":[\r\n"+`{"type":"LogMessage","unitId":"other","unitIndex":7},{"type":"LogMessage"}]}]`)
	if err != nil || len(units[0].ID) != 36 {
		t.Fatalf("got %+v, %v; want a unit with a UUID", units, err)
	}
	entries := stored(t, s)
	for i, e := range entries {
		if e.Fields.Get("unitId").Text() != units[0].ID || e.Fields.Get("unitIndex") != space.Int(int64(i)) {
			t.Errorf("activity %d is %s", i, e.Fields)
		}
	}
	if len(entries) != 2 {
		t.Errorf("%d activities were stored, want 2", len(entries))
	}
}

func TestResponsesAreTimedFromTheirOwnRequests(t *testing.T) {
	s := declared(t)
	_, err := storeJSON(t.Context(), s, `{"activityTypes":[
		{"type":"RequestReceived","operation":"o","timestamp":100,"context":[{"type":"Message","value":"a"}]},
		{"type":"RequestSent","operation":"o","timestamp":110,"context":[{"type":"Message","value":"b"}]},
		{"type":"RequestSent","operation":"o","timestamp":120,"context":[{"type":"Message","value":"c"}]},
		{"type":"ResponseReceived","operation":"o","timestamp":150,"replyToId":"b"},
		{"type":"ResponseReceived","operation":"o","timestamp":160,"replyToId":"unknown"},
		{"type":"ResponseSent","operation":"o","timestamp":200}]}`)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, e := range stored(t, s)[3:] {
		got = append(got, e.Fields.Get("responseTime").String())
	}
	if want := []string{"40", "null", "100"}; !reflect.DeepEqual(got, want) {
		t.Errorf("the response times are %v, want %v", got, want)
	}
}

func TestABadUnitIsRefusedWithItsCauseAndNothingIsStored(t *testing.T) {
	for bad, want := range map[string]string{
		`{"id":"u","activityTypes":[{"message":"m"}]}`:                                         "unit u: activity 0 has no type",
		`{"activityTypes":[{"type":"Order"}]}`:                                                 `"Order" is not a type of activity`,
		`{"activityTypes":[{"type":"space.Token"}]}`:                                           `"space.Token" is not a type of activity`,
		`{"id":"u","activityTypes":[{"type":"LogMessage","timestamp":"now"}]}`:                 "unit u: activity 0: field timestamp",
		`{"activityTypes":[{"type":"LogMessage","context":[{"type":"Session","value":"v"}]}]}`: `"Session" is not a type of context`,
		`{"activities":[]}`:  `line 2: a unit has an id, an origin (an object) and activityTypes (an array), not "activities"`,
		`{"activityTypes":[`: "line 2",
		`{"id":"u","activityTypes":[{"type":"LogMessage","message":"` + strings.Repeat("x", space.MaxEntrySize) + `"}]}`: "1 MiB",
	} {
		s := declared(t)
		_, err := storeJSON(t.Context(), s, `{"activityTypes":[{"type":"LogMessage"}]}`+"\n"+bad)
		if err == nil || !strings.Contains(err.Error(), want) || len(stored(t, s)) > 0 {
			t.Errorf("%.80s: got %v and %d entries, want %q and none", bad, err, len(stored(t, s)), want)
		}
	}
}

func TestStoreNeedsADeploymentThatCollectsActivity(t *testing.T) {
	if _, err := storeJSON(t.Context(), spacetest.New(), `{"activityTypes":[{"type":"LogMessage"}]}`); !errors.Is(err, activity.ErrNoStore) {
		t.Errorf("got %v, want ErrNoStore", err)
	}
}

func FuzzUnitsReadBackAsTheyPrint(f *testing.F) {
	f.Add(`{"id":"u","origin":{"host":"h"},"activityTypes":[{"type":"RequestSent","internal":true,"extra":[1.5],"properties":{"a":1},"context":[{"value":"v","timeframe":5}]}]}`)
	f.Add(`[{"activityTypes":[{"type":"LogMessage","message":7,"context":["bare"]}]}]`)
	f.Fuzz(func(t *testing.T, text string) {
		units, err := activity.ReadUnits(strings.NewReader(text))
		if err != nil || len(units) == 0 {
			return
		}
		first, err := json.Marshal(units)
		if err != nil {
			t.Fatal(err)
		}
		again, err := activity.ReadUnits(strings.NewReader(string(first)))
		if second, _ := json.Marshal(again); err != nil || string(first) != string(second) {
			t.Errorf("%s reads back as %s, %v", first, second, err)
		}
	})
}
