package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func TestADeploymentsLifeOverHTTP(t *testing.T) {
	node := clustertest.Start(t, cluster.Config{Name: "first"})
	url, err := client.ParseURL(node.URL())
	if err != nil {
		t.Fatal(err)
	}
	call := func(method, path string, in any) string {
		var out json.RawMessage
		err := api.Call(t.Context(), url, method, "/v1"+path, in, &out)
		return fmt.Sprint(string(out), err)
	}
	expect := func(method, path string, in any, want string) {
		t.Helper()
		if got := call(method, path, in); !strings.Contains(got, want) {
			t.Fatalf("%s %s gave %s, want %s", method, path, got, want)
		}
	}
	const step = "/deployments/jobs/workers/Job.NEW"
	request := api.DeployRequest{
		Descriptor: "name: jobs\nfiles: [bin]\nworkflows: {Job: {steps: {NEW: {exec: [bin/job, '${WORD}'], to: DONE}}}}",
		Files:      map[string]string{"bin/job": "#!/bin/sh\necho \"$1\" >&2\n"}, DryRun: true,
	}
	expect(http.MethodPost, "/deployments", request, "descriptor.yaml:3: ${WORD} has no value")
	request.Variables = map[string]string{"WORD": "hello"}
	expect(http.MethodPost, "/deployments", request, `{"action":"add","kind":"file","name":"jobs/bin/job"}`)
	expect(http.MethodGet, "/deployments", nil, "[]")
	request.DryRun = false
	expect(http.MethodPost, "/deployments", request, `"desired":1,"running":1`)
	expect(http.MethodPost, step+"/scale", api.ScaleRequest{Instances: new(3)}, `"desired":3,"running":3`)
	expect(http.MethodGet, "/hosts", nil, `"running":{"jobs/Job.NEW":3}`)
	expect(http.MethodPost, step+"/scale", api.ScaleRequest{}, `"desired":1,"running":1`)
	expect(http.MethodPost, step+"/pause", nil, `"running":0,"paused":true`)

	if _, err := space.Do(t.Context(), node, space.WriteOp{Type: "Job", Fields: space.NewFields(space.F("state", "NEW"))}); err != nil {
		t.Fatal(err)
	}
	expect(http.MethodGet, "/deployments/jobs/workflows", nil, `"worker":"Job.NEW","action":"exec","live":1`)
	expect(http.MethodPost, "/deployments/jobs/resume", nil, `"running":1`)
	clustertest.Await(t, "the log", func() bool { return strings.Contains(call(http.MethodGet, step+"/logs", nil), `"text":"hello"`) })
	expect(http.MethodDelete, "/deployments/jobs", nil, `"action":"remove"`)
	expect(http.MethodGet, "/deployments/jobs", nil, `there is no deployment "jobs"`)

	expect(http.MethodPost, "/deployments", api.DeployRequest{Descriptor: "name: a", Files: map[string]string{"../x": ""}}, "not a relative path")
	expect(http.MethodPost, "/deployments", api.DeployRequest{Filename: "a.xml", Descriptor: `<?xml version="1.0" encoding="ISO-8859-1"?>
		<gs-deployment Name="café"><ServiceBean Name="b"><ImplementationClass Name="c"/></ServiceBean></gs-deployment>`}, `{"name":"café"`)
}
