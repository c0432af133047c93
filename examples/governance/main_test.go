package main

import (
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
)

func TestTheRuleDemotesTheAPI(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), clustertest.Start(t, cluster.Config{}), &out); err != nil {
		t.Fatal(err)
	}
	rest := out.String()
	for _, line := range []string{"created in Development", "Testing → Production", `{"version":4}`, "Demote: Production → Testing", "Final state: Testing"} {
		var found bool
		if _, rest, found = strings.Cut(rest, line); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", line, &out)
		}
	}
}
