package registry_test

import (
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid/gridtest"
)

// BenchmarkThirdUpdateToDemotion runs the governance example on one durable
// node, and times from sending an API's third update to seeing it demoted.
func BenchmarkThirdUpdateToDemotion(b *testing.B) {
	ctx, s := b.Context(), clustertest.Dial(b, clustertest.Start(b, cluster.Config{Log: slog.New(slog.DiscardHandler)}).URL())
	must := func(_ any, err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	plan, err := cluster.Loader().Load(descriptor.Source{Files: os.DirFS("../../examples/governance"), File: "governance.yaml"})
	must(nil, err)
	gridtest.Deploy(b, s, plan)
	must(registry.Create(ctx, s, "billing", "api", space.Fields{}))
	must(registry.Do(ctx, s, "billing", "Promote"))
	var latencies []time.Duration
	for b.Loop() {
		must(registry.Do(ctx, s, "billing", "Promote"))
		var began time.Time
		for version := range 3 {
			began = time.Now()
			must(registry.Update(ctx, s, "billing", space.NewFields(space.F("version", version))))
		}
		must(space.Read[registry.Artifact](ctx, s, space.WithUnique("billing"), space.Eq("state", "Testing"), space.Wait(clustertest.Patience)))
		latencies = append(latencies, time.Since(began))
	}
	slices.Sort(latencies)
	b.ReportMetric(latencies[len(latencies)/2].Seconds()*1000, "p50-ms")
}
