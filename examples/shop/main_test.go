package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/worker/grid/gridtest"
)

func TestEachOrderMeetsItsEnd(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is not installed")
	}
	node := clustertest.Start(t, cluster.Config{})
	gridtest.AddHost(t, node, *host())
	var out strings.Builder
	if err := run(t.Context(), node, &out); err != nil {
		t.Fatal(err)
	}
	const want = `paid-later: CLOSED, $100.00, parcels: 3
paid-first: CLOSED, $12.00, parcels: 1
underpaid: REJECTED, $15.00 refunded
unpaid: EXPIRED
`
	if out.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &out, want)
	}
}
