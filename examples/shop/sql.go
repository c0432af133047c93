//go:build cgo

package main

import _ "github.com/tuplegrid/tuplegrid/governance/analytics/duckdb" // for the console's SQL
