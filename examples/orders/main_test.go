package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
)

func TestOrdersPassThroughEachState(t *testing.T) {
	for _, file := range []string{"orders.yaml", "orders.xml"} {
		t.Run(file, func(t *testing.T) {
			ctx, node := t.Context(), clustertest.Start(t, cluster.Config{})
			defer hostCustomWorker(ctx, node)()
			var out strings.Builder
			m, err := newMaster(ctx, node, file, &out)
			if err != nil {
				t.Fatal(err)
			} else if err := m.converse(ctx, ask(ctx, strings.NewReader("\nq\n"), io.Discard)); err != nil {
				t.Fatal(err)
			} else if n := strings.Count(out.String(), "NEW → PENDING → OPEN → CLOSED\n"); n != 2 {
				t.Fatalf("%d orders closed, want 2:\n%s", n, &out)
			} else if err := m.flood(ctx, 600); err != nil {
				t.Fatal(err)
			}
			id, err := space.Write(ctx, node, Order{Quantity: 101, Price: 0.33, State: "NEW"})
			if err != nil {
				t.Fatal(err)
			}
			closed, err := space.Take[Order](ctx, node, space.WithID(id), space.Eq("state", "CLOSED"), space.Wait(patience))
			if got := fmt.Sprint(closed.Value.Total, err); got != "30 <nil>" {
				t.Errorf("with its discount, the total is %s", got)
			}
		})
	}
}
