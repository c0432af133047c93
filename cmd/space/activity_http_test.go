package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/activity/analysis"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// activityRequest calls a node as its admin, with Basic authentication.
func activityRequest(t testing.TB, p *clustertest.Process, method, path, body string, header ...string) (int, string) {
	t.Helper()
	url, urlErr := client.ParseURL(p.URL())
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+p.Address+path, strings.NewReader(body))
	if err := cmp.Or(urlErr, err); err != nil {
		t.Fatal(err)
	}
	request.SetBasicAuth("admin", url.Token)
	for header = append([]string{"Content-Type", "application/json"}, header...); len(header) > 0; header = header[2:] {
		request.Header.Set(header[0], header[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(data)
}

func activityObjects(t *testing.T, text string) (objects []space.Fields) {
	t.Helper()
	for object, err := range space.ReadObjects(strings.NewReader(text)) {
		if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, object.Fields)
	}
	return objects
}

func slowUnitJSON(id string, millis int) string {
	return fmt.Sprintf(`{"id":%q,"activityTypes":[
		{"type":"RequestReceived","serviceType":"orders","operation":"submit","timestamp":1000,"context":[{"value":%[1]q}]},
		{"type":"RequestSent","serviceType":"stock","operation":"find","timestamp":1001},
		{"type":"ResponseReceived","serviceType":"stock","operation":"find","timestamp":1002},
		{"type":"ResponseSent","serviceType":"orders","operation":"submit","content":"private","timestamp":%d}]}`, id, 1000+millis)
}

func TestActivityOverHTTP(t *testing.T) {
	t.Parallel()
	const rtgov = "/overlord-rtgov"
	node := clustertest.Serve(t, 1)[0]
	s := clustertest.Dial(t, node.URL())
	units := "[" + strings.Join([]string{slowUnitJSON("a", 200), slowUnitJSON("b", 201), slowUnitJSON("c", 261), slowUnitJSON("d", 321), slowUnitJSON("e", 401)}, ",") + "]"
	if status, text := activityRequest(t, node, http.MethodPost, rtgov+"/activity/store", units); status != http.StatusServiceUnavailable {
		t.Errorf("without a store: %d %s", status, text)
	}
	deployActivityText(t, s, analysis.Descriptor)
	if status, text := activityRequest(t, node, http.MethodPost, rtgov+"/activity/store", units); status != http.StatusOK || text != "Activities stored" {
		t.Fatalf("storing: %d %s", status, text)
	}
	clustertest.Await(t, "the situations and the response times", func() bool {
		_, situations := activityRequest(t, node, http.MethodPost, rtgov+"/acm/query", `{"collection":"Situations"}`)
		_, times := activityRequest(t, node, http.MethodPost, rtgov+"/acm/query", `{"collection":"ServiceResponseTimes"}`)
		return strings.Count(situations, "severity") == 4 && !strings.Contains(situations, "private") && strings.Contains(times, `"max":401`)
	})
	for _, c := range []struct {
		path, body string
		status     int
		// want is the whole body or, with a field, its value in each item.
		field, want string
	}{
		{rtgov + "/activity/unit?id=none", "", 200, "", ""},
		{rtgov + "/activity/events?type=Conversation&value=b", "", 200, "unitId", "b"},
		{rtgov + "/activity/events?value=b&from=1001&to=0", "", 200, "", "[]"},
		{rtgov + "/activity/events?type=Session&value=b", "", 400, "", "…Session"},
		{rtgov + "/activity/query", `{"fromTimestamp":1201,"toTimestamp":1321,"format":null,"expression":null}`, 200, "unitId", "b c d"},
		{rtgov + "/activity/query", `{"format":"expr","expression":"responseTime > 400"}`, 200, "unitId", "e"},
		{rtgov + "/activity/query", `{"format":"jpql","expression":"SELECT at FROM ActivityType at"}`, 400, "", `…\"jpql\" is not supported`},
		{rtgov + "/activity/store", `[{"activityTypes":[{}]}]`, 400, "", "…has no type"},
		{rtgov + "/acm/query", `{"collection":"Situations","predicate":null,"parent":null,"style":null}`, 200, "severity", "Low Medium High Critical"},
		{rtgov + "/acm/query", `{"collection":"Situations","maxItems":2,"style":"Reversed"}`, 200, "severity", "Critical High"},
		{rtgov + "/acm/query", `{"collection":"Situations","maxItems":1,"truncate":"End"}`, 200, "subject", "orders|submit"},
		{rtgov + "/acm/query", `{"collection":"Mild","parent":"Situations","predicate":{"expression":"severity == 'Low'"}}`, 200, "unitId", "b"},
		{rtgov + "/acm/query", `{"collection":"None","parent":"Situations","predicate":{"expression":"false"}}`, 200, "", "[]"},
		{rtgov + "/acm/query", `{"collection":"Mild","parent":"Situations","predicate":{"type":"MVEL","expression":"true"}}`, 400, "", `…\"MVEL\" is not supported`},
		{rtgov + "/acm/query", `{"collection":"Unknown"}`, 404, "", "…Unknown"},
		{rtgov + "/call/trace/instance?value=a", "", 200, "", `…"component":"stock"`},
		{rtgov + "/call/trace/instance?type=Endpoint&value=a", "", 200, "", `{"tasks":[]}`},
		{rtgov + "/service/dependency/overview?width=640&serviceType=stock", "", 200, "", `…<svg xmlns="http://www.w3.org/2000/svg" width="640"`},
		{"/v1/activity?type=ResponseSent&max=2", "", 200, "unitId", "d e"},
		{"/v1/activity?context=c&to=1970-01-01T00:00:01Z", "", 200, "unitId", "c"},
		{"/v1/activity/units/a", "", 200, "", `…{"id":"a","activityTypes":[{"type":"RequestReceived"`},
		{"/v1/activity/units/none", "", 404, "", "…no activity unit"},
		{"/v1/activity/trace?context=e", "", 200, "", `…"duration":401`},
		{"/v1/activity/dependencies", "", 200, "", `…"severity":"Critical"`},
		{"/v1/activity/dependencies.svg", "", 200, "", "…5 calls"},
		{"/v1/activity/status", "", 200, "", `…"evicted":0`},
		{"/v1/activity/descriptor", "", 200, "", "…name: monitoring"},
	} {
		method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[c.body == ""]
		status, got := activityRequest(t, node, method, c.path, c.body)
		if c.field != "" && status == http.StatusOK {
			var values []string
			for _, item := range activityObjects(t, got) {
				values = append(values, item.Get(c.field).Text())
			}
			got = strings.Join(values, " ")
		}
		if part, partial := strings.CutPrefix(c.want, "…"); status != c.status || partial && !strings.Contains(got, part) || !partial && strings.TrimSpace(got) != c.want {
			t.Errorf("%s %s: got %d %.500s, want %d %s", c.path, c.body, status, got, c.status, c.want)
		}
	}
	const anonymous = `{"activityTypes":[{"type":"LogMessage","context":[{"value":"once"}]}]}`
	_, first := activityRequest(t, node, http.MethodPost, "/v1/activity/units", anonymous, "Idempotency-Key", "k")
	status, repeat := activityRequest(t, node, http.MethodPost, "/v1/activity/units", anonymous, "Idempotency-Key", "k")
	if _, found := activityRequest(t, node, http.MethodGet, "/v1/activity?context=once", ""); status != http.StatusOK || first != repeat || strings.Count(found, "LogMessage") != 1 {
		t.Errorf("a repeat gives %s after %s, and leaves %s", repeat, first, found)
	}
}

func TestRTGovsSampleUnitsReadBackWhole(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(filepath.Join(os.Getenv("SPACE_SAMPLES"), "activity", "*.json"))
	if os.Getenv("SPACE_SAMPLES") == "" {
		t.Skip("SPACE_SAMPLES is not set")
	} else if len(files) == 0 {
		t.Fatal("SPACE_SAMPLES has no activity")
	}
	node := clustertest.Serve(t, 1)[0]
	s := clustertest.Dial(t, node.URL())
	deployActivityText(t, s, "name: store\nactivity: {}")
	type unit struct {
		ID            string
		Origin        map[string]any
		ActivityTypes []map[string]any
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if status, text := activityRequest(t, node, http.MethodPost, "/overlord-rtgov/activity/store", string(data)); err != nil || status != http.StatusOK {
			t.Fatalf("%s: %d %s, %v", file, status, text, err)
		}
		awaitActivityPacked(t, s)
		for _, object := range activityObjects(t, string(data)) {
			var want, got unit
			_, text := activityRequest(t, node, http.MethodGet, "/overlord-rtgov/activity/unit?id="+object.Get("id").Text(), "")
			err := cmp.Or(json.Unmarshal([]byte(object.String()), &want), json.Unmarshal([]byte(text), &got))
			for i, a := range want.ActivityTypes {
				if a["unitId"] = want.ID; i > 0 {
					a["unitIndex"] = float64(i)
				}
			}
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %v and\n%v\nwant\n%v", file, err, got, want)
			}
		}
	}
}
