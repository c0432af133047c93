package python_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/tokens"
)

type Order struct {
	Ref      int64
	Quantity int64 `space:",omitempty"`
	Price    float64
}

type Invoice struct {
	Ref   int64
	Total float64
}

func TestWorkerInvoicesOrdersAndGivesUpOnABadOne(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is not installed")
	}
	ctx, s := t.Context(), clustertest.Dial(t, clustertest.Start(t, cluster.Config{}).URL())
	secret, err := tokens.Create(ctx, s, tokens.Spec{Name: "billing", Allow: []string{"take:Order", "write:Invoice"}})
	if err != nil {
		t.Fatal(err)
	}
	const ref = 9007199254740993
	if _, err := space.WriteMany(ctx, s, []Order{{Ref: 1, Price: 2}, {Ref: ref, Quantity: 3, Price: 9.5}}); err != nil {
		t.Fatal(err)
	}
	worker := exec.CommandContext(ctx, "python3", "worker.py", "http://"+s.URL().Addresses[0], "--drain")
	worker.Env = append(os.Environ(), "SPACE_TOKEN="+secret, "no_proxy=*")
	if output, err := worker.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	invoices, err := space.ReadAll[Invoice](ctx, s)
	if err != nil || len(invoices) != 1 || invoices[0].Value != (Invoice{ref, 28.5}) {
		t.Errorf("the invoices are %v, %v", invoices, err)
	}
	dead, err := space.Do(ctx, s, space.CountOp{Templates: []space.Template{{Type: "Order"}}, Status: space.Dead})
	if err != nil || dead.Last().Count != 1 {
		t.Errorf("the dead orders are %v, %v", dead, err)
	}
}
