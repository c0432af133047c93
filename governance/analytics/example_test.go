//go:build cgo

package analytics_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tuplegrid/tuplegrid/governance/analytics"
	_ "github.com/tuplegrid/tuplegrid/governance/analytics/duckdb"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

func ExampleEngine_Query() {
	type Order struct {
		Customer string
		Quantity int
	}
	ctx, s := context.Background(), spacetest.New()
	if _, err := space.WriteMany(ctx, s, []Order{{"ada", 3}, {"bob", 1}, {"ada", 2}}); err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	totals := analytics.Query{SQL: "SELECT customer, sum(quantity) AS total FROM Order GROUP BY customer ORDER BY customer"}
	result, err := analytics.NewEngine(dir).Query(ctx, s, "", totals)
	fmt.Println(result.Rows, err)
	// Output: [{"customer":"ada","total":5} {"customer":"bob","total":1}] <nil>
}

func ExampleSave() {
	ctx, s := context.Background(), spacetest.New()
	_, err := analytics.Save(ctx, s, analytics.Script{
		Name: "backlog", Cron: "0 0 1 * * ?", Zone: "Europe/Paris", Write: "Backlog",
		SQL: "SELECT state, count(*) AS orders FROM Order GROUP BY state",
	})
	if err != nil {
		log.Fatal(err)
	}
	info, err := analytics.Show(ctx, s, "backlog")
	fmt.Println(info.Next.Format("15:04"), err)
	// Output: 01:00 <nil>
}
