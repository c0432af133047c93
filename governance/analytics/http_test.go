package analytics_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
	"github.com/tuplegrid/tuplegrid/space"
)

// This is here, and not in package api, so that those tests need not link DuckDB.
func TestOverHTTP(t *testing.T) {
	if !analytics.Available() {
		t.Skip("SQL needs cgo")
	}
	t.Parallel()
	node := clustertest.Start(t, cluster.Config{})
	admin := clustertest.Dial(t, node.URL()).URL()
	viewer := admin
	viewer.Token = "the-viewers-secret"
	token, _ := space.Put("viewer", space.Token{Name: "viewer", Digest: space.Digest(viewer.Token), Grants: space.Grants{Read: []string{"Sale"}}})
	n := space.NewFields(space.F("n", 9007199254740993))
	if _, err := space.Do(t.Context(), space.OnPlatform(node), token, space.WriteOp{Type: "Sale", Fields: n}, space.WriteOp{Type: "Salary", Fields: n}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		asViewer      bool
		request, body string
		want          string
		code          error
	}{
		{true, "POST /query", `{"sql":"SELECT n FROM Sale","timeout":"2m"}`, `{"columns":[{"name":"n","type":"BIGINT"}],"rows":[{"n":9007199254740993}]}`, nil},
		{true, "POST /query", `{"sql":"FROM Salary"}`, "read:Salary", space.ErrDenied},
		{true, "POST /export", `{"sql":"FROM Salary"}`, "read:Salary", space.ErrDenied},
		{true, "POST /query", `{"sql":"SELECT 1","timeout":"1h"}`, "at most 10m", space.ErrInvalid},
		{true, "GET /schedule?cron=0+1+*+*+*&zone=Asia/Tokyo&from=2027-01-15T00:00:00Z&count=1", "null", `["2027-01-16T01:00:00+09:00"]`, nil},
		{true, "PUT /scripts/s", `{"sql":"SELECT 1"}`, "deploy grant", space.ErrDenied},
		{false, "PUT /scripts/s", `{"sql":"SELECT FROM"}`, "syntax error", space.ErrInvalid},
		{false, "PUT /scripts/s", `{"sql":"CREATE TABLE t AS FROM Sale","cron":"0 0 0 1 1 ? 2150"}`, `"action":"add"`, nil},
		{false, "POST /scripts/s/runs", "null", `"status":"succeeded"`, nil},
		{false, "GET /scripts", "null", `"next":"2150-01-01T00:00:00Z"`, nil},
		{false, "GET /scripts/s", "null", `"tables":["t"]`, nil},
		{true, "GET /tables", "null", `[{"name":"Sale"},{"name":"t","script":"s"}]`, nil},
		{false, "DELETE /scripts/s", "null", "null", nil},
		{false, "GET /scripts/s", "null", "no script", space.ErrNotFound},
	} {
		url := admin
		if c.asViewer {
			url = viewer
		}
		method, path, _ := strings.Cut(c.request, " ")
		in, _ := space.ParseJSON([]byte(c.body))
		var out space.Value
		err := api.Call(t.Context(), url, method, "/v1/analytics"+path, in, &out)
		got := out.String()
		if err != nil {
			got = err.Error()
		}
		if !errors.Is(err, c.code) || !strings.Contains(got, c.want) {
			t.Errorf("%s %s: got %s, want %s", c.request, c.body, got, c.want)
		}
	}
}
