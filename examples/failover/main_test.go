package main

import (
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
)

func TestTheAlertAndTheFailbackEachComeOnce(t *testing.T) {
	node := clustertest.Start(t, cluster.Config{})
	var out strings.Builder
	if err := run(t.Context(), node, &out); err != nil {
		t.Fatal(err)
	}
	const ending = "backup  cpu 0.93\nALERT: both servers are overloaded\nprimary cpu 0.60\nFAILBACK: the service returns to the primary\n"
	if !strings.HasSuffix(out.String(), ending) {
		t.Errorf("the output is:\n%s", &out)
	}
	if n, err := space.Count[NotifyAdmin](t.Context(), node); err != nil || n != 0 {
		t.Errorf("%d more alerts were written: %v", n, err)
	}
}
