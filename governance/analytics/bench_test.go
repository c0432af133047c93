package analytics_test

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

var benchActivities = flag.Int("activities", 5_000_000, "how many activities BenchmarkStoredActivity stores")

// benchNode starts a durable node with the activity store.
func benchNode(b *testing.B) *client.Client {
	if !analytics.Available() {
		b.Skip("SQL needs cgo")
	}
	s := clustertest.Dial(b, clustertest.Start(b, cluster.Config{}).URL())
	plan := &grid.Plan{Name: "activity"}
	if err := archive.Add(plan, archive.Settings{}); err != nil {
		b.Fatal(err)
	} else if _, err := grid.Deploy(b.Context(), s, plan); err != nil {
		b.Fatal(err)
	}
	return s
}

// writeCalls writes n entries of about 200 bytes, and calls paced after each batch.
func writeCalls(b *testing.B, s space.Space, typeName string, n int, paced func()) {
	const batch = 5000
	random, start := rand.New(rand.NewPCG(1, 2)), time.Now().UnixMilli()
	for done := 0; done < n; done += batch {
		writes := make([]space.WriteOp, min(batch, n-done))
		for i := range writes {
			writes[i] = space.WriteOp{Type: typeName, Fields: space.NewFields(
				space.F("unitId", fmt.Sprintf("%016x", random.Uint64())), space.F("timestamp", start+int64(done+i)),
				space.F("principal", fmt.Sprint("customer-", random.IntN(10_000))), space.F("serviceType", fmt.Sprint("service-", random.IntN(50))),
				space.F("operation", fmt.Sprint("GET /v1/things/", random.IntN(20))), space.F("millis", random.IntN(900)),
				space.F("origin", space.Map(space.NewFields(space.F("host", "web-1"), space.F("node", "shop")))))}
		}
		if _, err := space.WriteBatch(b.Context(), s, writes); err != nil {
			b.Fatal(err)
		}
		paced()
	}
}

// benchQuery times a query over HTTP, whose column n must add up to rows. It also
// reports the first answer, which a node gives with nothing cached.
func benchQuery(b *testing.B, s *client.Client, sql string, rows int) {
	var first time.Duration
	for began := time.Now(); b.Loop(); {
		result, err := api.Query(b.Context(), s.URL(), analytics.Query{SQL: sql})
		if first == 0 {
			first = time.Since(began)
		}
		n := 0
		for _, row := range result.Rows {
			n += int(row.Get("n").Int())
		}
		if err != nil || n != rows {
			b.Fatalf("counted %d of %d: %v", n, rows, err)
		}
	}
	b.ReportMetric(first.Seconds()*1000, "first-ms")
}

const groupCalls = "SELECT serviceType, operation, count(*) AS n, avg(millis) FROM %s GROUP BY ALL"

func BenchmarkLiveEntries(b *testing.B) {
	s := benchNode(b)
	for _, n := range []int{100, 200_000} {
		typeName := fmt.Sprint("Call", n)
		writeCalls(b, s, typeName, n, func() {})
		b.Run(fmt.Sprint(n), func(b *testing.B) { benchQuery(b, s, fmt.Sprintf(groupCalls, typeName), n) })
	}
	for _, format := range []analytics.Format{analytics.CSV, analytics.Parquet} {
		b.Run("export-"+string(format), func(b *testing.B) {
			for b.Loop() {
				if err := api.Export(b.Context(), s.URL(), analytics.Query{SQL: "FROM Call200000"}, format, io.Discard); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkStoredActivity(b *testing.B) {
	s := benchNode(b)
	awaitBacklog := func(most int64) {
		clustertest.Await(b, "activity to be packed", func() bool {
			reply, err := space.Do(b.Context(), s, space.CountOp{Templates: []space.Template{space.Match("Activity")}, Status: space.Live})
			return err == nil && reply.Last().Count <= most
		})
	}
	writeCalls(b, s, "ResponseSent", *benchActivities, func() { awaitBacklog(200_000) })
	awaitBacklog(0)
	b.Run("group-by", func(b *testing.B) { benchQuery(b, s, fmt.Sprintf(groupCalls, "Activity"), *benchActivities) })
	b.Run("nothing-new", func(b *testing.B) { benchQuery(b, s, "SELECT count(*) AS n FROM Activity WHERE _time > now()", 0) })
	writeCalls(b, s, "Call", 100, func() {})
	b.Run("small-beside-it", func(b *testing.B) { benchQuery(b, s, fmt.Sprintf(groupCalls, "Call"), 100) })
}
