//go:build cgo && (linux || darwin)

package duckdb_test

import (
	"fmt"

	"github.com/tuplegrid/tuplegrid/governance/analytics"
	_ "github.com/tuplegrid/tuplegrid/governance/analytics/duckdb"
)

func Example() {
	fmt.Println(analytics.Available())
	// Output: true
}
