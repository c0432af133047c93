package main

import (
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
)

func TestTheServicesBreakAnSLAAndSuspendACustomer(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), clustertest.Start(t, cluster.Config{}), &out); err != nil {
		t.Fatal(err, "\n", &out)
	}
	rest := out.String()
	for _, line := range []string{
		"ada: POST /orders?item=butter: accepted", "429 one order every two seconds",
		"Critical: ", "Critical: ", "  orders POST /orders (", "    stock GET /items/{name} (", "      Information: found truffles",
		"caviar: accepted", "403 account suspended", "amount=200: accepted", "cy: POST /orders?item=butter: accepted",
		"Response times", "orders POST /orders: ", "orders POST /orders → stock GET /items/{name}",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, line); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", line, &out)
		}
	}
}
