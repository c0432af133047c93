package schedule_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/analytics/schedule"
	"github.com/tuplegrid/tuplegrid/space"
)

func times(t *testing.T, expression, zone, from string, count int) (texts []string) {
	t.Helper()
	s, err := schedule.Parse(expression, zone)
	if err != nil {
		t.Fatal(err)
	}
	start, err := time.Parse(time.RFC3339, from)
	if err != nil {
		t.Fatal(err)
	}
	for _, next := range s.Upcoming(start, count) {
		texts = append(texts, next.Format(time.RFC3339))
	}
	return texts
}

func TestAgreesWithQuartz(t *testing.T) {
	data, err := os.ReadFile("testdata/cron.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var c struct {
			Expr, Zone, From string
			Next             []string
			Invalid          bool
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		if c.Invalid {
			if _, err := schedule.Parse(c.Expr, c.Zone); !errors.Is(err, space.ErrInvalid) {
				t.Errorf("%s: got %v, want a refusal", c.Expr, err)
			}
		} else if got := times(t, c.Expr, c.Zone, c.From, 5); !slices.Equal(got, c.Next) {
			t.Errorf("%s: got %v, want %v", c.Expr, got, c.Next)
		}
	}
}

func TestDays(t *testing.T) {
	for expression, want := range map[string]string{
		"0 0 0 L-3 * ?":      "2027-01-28 2027-02-25 2027-03-28",
		"0 0 0 L-30 * ?":     "2027-03-01 2027-05-01 2027-07-01",
		"0 0 0 L-1W * ?":     "2027-01-29 2027-02-26 2027-03-30",
		"0 0 0 31W * ?":      "2027-01-29 2027-03-31 2027-05-31",
		"0 0 0 ? * 6L":       "2027-01-29 2027-02-26 2027-03-26",
		"0 0 0 ? * wed#5":    "2027-03-31 2027-06-30 2027-09-29",
		"0 0 0 30-1 * ?":     "2027-01-30 2027-01-31 2027-02-01",
		"0 0 0 1 JUL ?":      "2027-07-01 2028-07-01 2029-07-01",
		"0 0 0 1 1 ? 2028/4": "2028-01-01 2032-01-01 2036-01-01",
		"0 0 0 30 2 ?":       "",
		"0 0 * * 0":          "2027-01-17 2027-01-24 2027-01-31",
		"0 0 * * 7":          "2027-01-17 2027-01-24 2027-01-31",
		"0 0 * * 1-5":        "2027-01-18 2027-01-19 2027-01-20",
		"0 0 * * sat-mon":    "2027-01-16 2027-01-17 2027-01-18",
		"0 0 20 * MON":       "2027-01-18 2027-01-20 2027-01-25",
		"0 0 */2 * MON":      "2027-01-25 2027-02-01 2027-02-15",
	} {
		got := strings.ReplaceAll(strings.Join(times(t, expression, "", "2027-01-15T10:17:30Z", 3), " "), "T00:00:00Z", "")
		if got != want {
			t.Errorf("%s: got %s, want %s", expression, got, want)
		}
	}
}

func TestWhenTheClocksChange(t *testing.T) {
	const spring, autumn = "2027-03-14T01:15:00-05:00", "2027-11-07T00:45:00-04:00"
	for _, c := range []struct{ name, expression, from, want string }{
		{"a skipped time fires later", "0 30 2 * * ?", spring, "2027-03-14T03:30:00-04:00 2027-03-15T02:30:00-04:00"},
		{"also when asked after the jump", "0 30 2 * * ?", "2027-03-14T03:10:00-04:00", "2027-03-14T03:30:00-04:00"},
		{"but not twice", "0 30 2,3 * * ?", spring, "2027-03-14T03:30:00-04:00 2027-03-15T02:30:00-04:00"},
		{"also if it is the last", "0 30 2 14 3 ? 2027", spring, "2027-03-14T03:30:00-04:00"},
		{"an interval keeps its pace in spring", "0 0/30 * * * ?", spring, "2027-03-14T01:30:00-05:00 2027-03-14T03:00:00-04:00 2027-03-14T03:30:00-04:00"},
		{"a repeated time fires once", "0 30 1 * * ?", autumn, "2027-11-07T01:30:00-04:00 2027-11-08T01:30:00-05:00"},
		{"an interval keeps its pace in autumn", "30 * * * *", autumn, "2027-11-07T01:30:00-04:00 2027-11-07T01:30:00-05:00 2027-11-07T02:30:00-05:00"},
		{"the end of a distant leap year", "0 0 12 * * ?", "2040-12-30T13:00:00-05:00", "2040-12-31T12:00:00-05:00 2041-01-01T12:00:00-05:00"},
		{"many changes away", "0 0 0 1 7 ? 2150", spring, "2150-07-01T00:00:00-04:00"},
	} {
		want := strings.Fields(c.want)
		if got := times(t, c.expression, "America/New_York", c.from, len(want)); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", c.name, got, want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, c := range []struct{ expression, zone, want string }{
		{"@daily", "", "needs five fields"},
		{"0 0 0 * * *", "", "exactly one of"},
		{"0 0 * * ?", "", "six or seven fields"},
		{"60 0 0 * * ?", "", "second must be from 0 to 59"},
		{"0 0/0 0 * * ?", "", "step of the minute"},
		{"0 0 0 L,1 * ?", "", "part of a list"},
		{"0 0 0 ? * 2#1,3#2", "", "part of a list"},
		{"0 0 0 ? * 2#6", "", "after #"},
		{"0 0 0 1 13 ?", "", "month must be"},
		{"0 0 0 1, * ?", "", "day of the month must be"},
		{"0 0 0 1 1 ? 2031-2029", "", "backwards"},
		{"0 0 * * *", "Mars/Olympus", "not a time zone"},
		{"0 0 * * *", "Local", "not a time zone"},
	} {
		if _, err := schedule.Parse(c.expression, c.zone); !errors.Is(err, space.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.expression, err, c.want)
		}
	}
}

func TestBuilder(t *testing.T) {
	for _, c := range []struct {
		schedule.Builder
		want string
	}{
		{schedule.Builder{}, "0 * * * * ? *"},
		{schedule.Builder{Minutes: []int{0, 30}, Weekdays: []time.Weekday{time.Sunday, time.Friday}}, "0 0,30 * ? * 1,6 *"},
		{schedule.Builder{Hours: []int{6}, Days: []int{15}, Months: []time.Month{time.March}, Years: []int{2028}}, "0 * 6 15 3 ? 2028"},
		{schedule.Builder{Hours: []int{24}}, ""},
		{schedule.Builder{Days: []int{1}, Weekdays: []time.Weekday{time.Monday}}, ""},
	} {
		if got, err := c.Expression(); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func FuzzTimesRise(f *testing.F) {
	for _, seed := range []string{"0 0 21-5/3 L-2W * ?", "*/7 1 * JAN 5-7", "1 2 3 ? * 3#2 2028/4"} {
		f.Add(seed, uint32(1_800_000_000))
	}
	f.Fuzz(func(t *testing.T, expression string, seconds uint32) {
		s, err := schedule.Parse(expression, "Australia/Lord_Howe")
		if err != nil {
			return
		}
		from := time.Unix(int64(seconds), 0)
		if next := s.Next(from); !next.IsZero() && (!next.After(from) || !s.Next(next.Add(-time.Second)).Equal(next)) {
			t.Errorf("after %s comes %s", from, next)
		}
	})
}
