package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

func deployGovernance(t *testing.T, s space.Space, yaml, rule string) {
	t.Helper()
	files := fstest.MapFS{"test.yaml": {Data: []byte(yaml)}, "test.siddhi": {Data: []byte(rule)}}
	plan, err := cluster.Loader().Load(descriptor.Source{Files: files, File: "test.yaml"})
	if err == nil {
		_, err = grid.Deploy(t.Context(), s, plan)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestNetworksAndCollectionsSeeEachEntryOnceAcrossAFailoverAndAnUpgrade(t *testing.T) {
	t.Parallel()
	nodes := clustertest.Serve(t, 3)
	s := clustertest.Dial(t, nodes.URL())
	deploy := func(version int) {
		deployGovernance(t, s, fmt.Sprintf(`
name: tally
networks:
  net:
    a: {from: Tick, consume: true, set: {a: %d}, lease: 1s}
    b: {from: a, rules: {file: test.siddhi, publish: Row}}
    c: {from: b, set: {c: %[1]d}, write: Out, lease: 1s}
collections:
  ticks: {from: Tick, key: n, set: {times: (old.times ?? 0) + 1}}
  outs: {from: Out, key: n, set: {times: (old.times ?? 0) + 1}}
  counts: {from: Tick, aggregate: {every: 100ms, set: {times: count()}}}
`, version), "define stream Tick (n long, a long);\nfrom Tick select n, a insert into Row;")
	}
	deploy(1)

	const writers, batches, size = 4, 60, 10
	const total = writers * batches * size
	written := make(chan struct{}, writers*batches)
	var writing sync.WaitGroup
	defer writing.Wait()
	allowed := make(chan struct{}, writers*batches)
	defer close(allowed)
	for w := range writers {
		writing.Go(func() {
			type Tick struct{ N int }
			for b := range batches {
				ticks := make([]Tick, size)
				for i := range ticks {
					ticks[i].N = (w*batches+b)*size + i
				}
				<-allowed
				if _, err := space.WriteMany(t.Context(), s, ticks); err != nil {
					t.Error(err)
				}
				written <- struct{}{}
			}
		})
	}
	// Each disturbance comes while a third of the load is half written.
	leader := nodes.Leader()
	for _, disturb := range []func(){func() { deploy(2) }, leader.Kill, func() { deploy(3) }} {
		for range writers * batches / 3 {
			allowed <- struct{}{}
		}
		for i := range writers * batches / 3 {
			if <-written; i == writers*batches/6 {
				disturb()
			}
		}
	}

	read := func(name string) (items []collection.Item, times int64) {
		items, err := collection.Read(t.Context(), s, name, collection.Query{})
		if err != nil {
			t.Fatal(err)
		}
		for _, item := range items {
			times += item.Fields.Get("times").Int()
		}
		return items, times
	}
	clustertest.Await(t, "the old versions to go, and the queues to empty", func() bool {
		all, err := grid.Status(t.Context(), s, "tally")
		versions, busy := 0, err != nil
		for _, w := range all {
			versions, busy = versions+strings.Count(w.Name, "@"), busy || w.Kind != "type" && w.Backlog > 0
		}
		return versions == 1 && !busy
	})
	for _, name := range []string{"ticks", "outs", "counts"} {
		clustertest.Await(t, name+" to see every entry", func() bool {
			_, times := read(name)
			return times >= total
		})
		items, times := read(name)
		if times != total || name != "counts" && len(items) != total {
			t.Errorf("%s has %d items, and saw %d entries; %d were written", name, len(items), times, total)
		}
		for _, item := range items {
			if name == "outs" && !item.Fields.Get("a").Equal(item.Fields.Get("c")) {
				t.Fatalf("%s went through two versions", item.Fields)
			}
		}
	}
}

// firstYAML returns the first descriptor on a page of the docs.
func firstYAML(t *testing.T, page string) string {
	text, err := os.ReadFile(filepath.Join("../../docs", page))
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(text), "```yaml\n")
	yaml, _, _ := strings.Cut(rest, "```")
	return yaml
}

func TestTheDocumentedGovernanceWorksOverHTTP(t *testing.T) {
	t.Parallel()
	node := clustertest.Start(t, cluster.Config{})
	s := clustertest.Dial(t, node.URL())
	deployGovernance(t, s, firstYAML(t, "registry.md"), "")
	deployGovernance(t, s, firstYAML(t, "networks.md"), "")
	url, err := client.ParseURL(node.URL())
	if err != nil {
		t.Fatal(err)
	}
	call := func(request, body string) *http.Response {
		t.Helper()
		method, path, _ := strings.Cut(request, " ")
		r, err := http.NewRequestWithContext(t.Context(), method, "http://"+url.Addresses[0]+"/v1"+path, strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		r.Header.Set("Authorization", "Bearer "+url.Token)
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		return response
	}

	for name, write := range map[string]space.WriteOp{
		"debtors":    {Type: "Purchase", Fields: space.NewFields(space.F("customer", "bob"), space.F("amount", 200))},
		"situations": {Type: "ResponseTime", Fields: space.NewFields(space.F("operation", "buy"), space.F("duration", 350))},
	} {
		stream := call("GET /collections/"+name+"/changes", "")
		defer stream.Body.Close()
		if _, err := space.Do(t.Context(), s, write); err != nil {
			t.Fatal(err)
		}
		if line, err := bufio.NewReader(stream.Body).ReadString('\n'); !strings.HasPrefix(line, `data: {"change":"inserted"`) {
			t.Fatalf("watching %s gives %q, %v", name, line, err)
		}
	}

	const billing = "/registry/artifacts/team%2Fbilling"
	for _, c := range []struct {
		request, body string
		status        int
		want          string
	}{
		{"POST /registry/artifacts", `{"name":"team/billing","fields":{"version":9007199254740993}}`, 201, `"version":9007199254740993`},
		{"POST /registry/artifacts", `{"name":"team/billing"}`, 409, "already exists"},
		{"PUT " + billing + "/lifecycles/api", "", 200, `"state":"Development"`},
		{"PATCH " + billing, `{"fields":{"team":"ops"}}`, 200, `"operation":"update"`},
		{"POST " + billing + "/changes", `{"action":"Promote","fromState":"Development"}`, 200, `"state":"Testing"`},
		{"POST " + billing + "/changes", `{"action":"Promote"}`, 403, "one of the roles manager"},
		{"POST " + billing + "/changes", `{"check":"Documented"}`, 200, `"item":"Documented"`},
		{"POST " + billing + "/changes", `{}`, 400, "either an action or a check"},
		{"GET " + billing, "", 200, `"reason":"it has 0 of the 2 votes that it needs"`},
		{"GET " + billing + "/history", "", 200, `"gate":"roles"`},
		{"GET /registry/artifacts?state=Testing&where=team=ops", "", 200, `"name":"team/billing"`},
		{"GET /registry/artifacts?where=team=dev", "", 200, "[]"},
		{"GET /registry/lifecycles", "", 200, `"initial":"Development"`},
		{"DELETE " + billing + "/lifecycles/api", "", 200, `"operation":"detach"`},
		{"DELETE " + billing, "", 200, `"operation":"delete"`},
		{"POST /registry/prune", `{"before":"2999-01-01T00:00:00Z"}`, 200, `"operation":"prune"`},
		{"GET " + billing + "/history", "", 404, "no artifact"},

		{"GET /collections", "", 200, `"name":"debtors"`},
		{"GET /collections/situations?max=1", "", 200, `"severity":"High"`},
		{"GET /collections/situations?where=excess<0", "", 200, "[]"},
		{"GET /collections/situations?where=excess<", "", 400, "unexpected token"},
		{"GET /collections/debts/item?key=bob", "", 200, `"debt":200`},
		{"GET /collections/debts/item?key=ada", "", 404, "no item"},
		{"GET /collections/debt/changes", "", 404, "did you mean debts?"},

		{"DELETE /collections/debts/items/1", "", 404, "no item with the id 1"},
		{"GET /networks", "", 200, `"from":["ResponseTime"]`},

		{"GET /policies", "", 200, `"name":"too-soon"`},
		{"POST /policies/check", `{"type":"Order","fields":{"principal":"bob"}}`, 403, `"message":"account suspended"`},
		{"POST /policies/check", `{"type":"Order","fields":{"principal":"ada"}}`, 200, `{"allowed":true}`},
		{"POST /policies/check", `{"type":"Order"}`, 403, "could not be evaluated"},
	} {
		response := call(c.request, c.body)
		body, err := io.ReadAll(response.Body)
		if _ = response.Body.Close(); err != nil || response.StatusCode != c.status || !strings.Contains(string(body), c.want) {
			t.Errorf("%s %s: %d %s; want %d with %s", c.request, c.body, response.StatusCode, body, c.status, c.want)
		}
	}
}
