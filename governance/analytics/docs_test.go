package analytics_test

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

func TestTheManualsExamplesRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	manual, err := os.ReadFile("../../docs/analytics.md")
	f.check(err)
	between := func(start, end string) string {
		_, rest, _ := strings.Cut(string(manual), start)
		text, _, _ := strings.Cut(rest, end)
		return text
	}
	plan, err := cluster.Loader().Load(descriptor.Source{File: "d.yaml", Files: fstest.MapFS{
		"d.yaml": {Data: []byte(between("```yaml", "```"))}, "usage.sql": {Data: []byte("SELECT 1")}, "cleanup.sql": {Data: []byte(between("```sql", "```"))},
	}})
	f.check(err)
	_, err = grid.Deploy(t.Context(), f, plan)
	f.check(err)
	f.lead(f)
	for range 2 {
		f.write("Order", `{"customer":"ada","quantity":2,"state":"NEW"}`)
		f.run("cleanup", analytics.Succeeded)
	}
	f.expect("FROM sold", `{"customer":"ada","quantity":4}`)
	f.expect(between("query '", "'"), `{"state":"NEW","orders":2}`)
	f.expect("SELECT "+between("local day, write\n`", "`")+" AS d FROM (SELECT TIMESTAMP_NS '2027-01-15 20:00:00' AS _time)", `{"d":"2027-01-16"}`)
}
