package main

import (
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
)

func TestCallsAreRolledUpAndTheRuleFires(t *testing.T) {
	if !analytics.Available() {
		t.Skip("SQL needs cgo")
	}
	node := clustertest.Start(t, cluster.Config{})
	var out strings.Builder
	if err := run(t.Context(), node, &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"billing failed 720 of 2880 calls", ",billing,2880,29,50\n", ",billing,2880,720,50\n", ",search,2880,0,10\n"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing in:\n%s", want, &out)
		}
	}
	sizes := analytics.Query{SQL: "SELECT (SELECT count(*) FROM per_minute WHERE calls = 2) AS minutes, (SELECT count(*) FROM per_hour WHERE calls = 120) AS hours"}
	result, err := analytics.NewEngine(t.TempDir()).Query(t.Context(), node, "", sizes)
	if err != nil || result.Rows[0].String() != `{"minutes":5760,"hours":96}` {
		t.Errorf("got %v, %v", result.Rows, err)
	}
}
