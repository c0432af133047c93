package main

import (
	"bytes"
	"encoding/json"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// A ruleCase is a case of either language. VEPL's have a Source.
type ruleCase struct {
	Name, App, Source, Context string
	Observe, Fired             []string
	Input, Output              []struct {
		Stream, Event string
		Time          int64
		Data, Params  space.Fields
	}
}

func TestTheRuleCasesPassThroughTheCommand(t *testing.T) {
	t.Parallel()
	for _, language := range []string{"siddhi", "vepl"} {
		data, err := os.ReadFile("../../governance/cep/testdata/" + language + ".jsonl")
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(data) {
			var c ruleCase
			if err := json.Unmarshal(line, &c); err != nil {
				t.Fatal(err)
			}
			t.Run(c.Name, func(t *testing.T) { c.check(t, filepath.Join(t.TempDir(), "case."+language)) })
		}
	}
}

func (c *ruleCase) check(t *testing.T, file string) {
	if err := os.WriteFile(file, []byte(c.App+c.Source), 0o600); err != nil {
		t.Fatal(err)
	}
	var events strings.Builder
	for _, in := range c.Input {
		line := space.NewFields(space.F("time", in.Time))
		if name := in.Stream + in.Event; name != "" {
			line = line.With("type", space.String(name)).With("fields", space.Map(in.Data.Merge(in.Params)))
		}
		events.WriteString(line.String() + "\n")
	}
	cmd := exec.Command("space", "rules", "test", file, "--events", "-", "--observe", strings.Join(c.Observe, ","), "--context", c.Context)
	cmd.Stdin = strings.NewReader(events.String())
	out, err := cmd.CombinedOutput()
	var types []string
	for object, err := range space.ReadObjects(bytes.NewReader(out)) {
		if err != nil {
			t.Fatalf("%v in %s", err, out)
		}
		if i := len(types); i < len(c.Output) {
			for name, want := range c.Output[i].Data.All() {
				got := object.Fields.Get("fields." + name)
				if near := want.Kind() == space.KindFloat && math.Abs(got.Float()-want.Float()) <= 1e-7*math.Abs(want.Float()); !near && !got.Equal(want) {
					t.Errorf("%s of row %d is %s, not %s", name, i, got, want)
				}
			}
		}
		types = append(types, object.Fields.Get("type").Text())
	}
	for _, row := range c.Output {
		c.Fired = append(c.Fired, row.Stream)
	}
	if err != nil || !slices.Equal(types, c.Fired) {
		t.Errorf("got %s, want %v: %v", out, c.Fired, err)
	}
}

const unansweredRule = "define stream A (k string); define stream B (k string); from every a=A -> not B for 5 sec select a.k insert into Late;"

func TestAnAbsenceFiresOnceAlthoughTheLeaderDies(t *testing.T) {
	t.Parallel()
	nodes := clustertest.Serve(t, 3)
	file := filepath.Join(t.TempDir(), "late.siddhi")
	if err := os.WriteFile(file, []byte(unansweredRule), 0o600); err != nil {
		t.Fatal(err)
	}
	run := func(args ...string) string {
		out, err := exec.Command("space", append(args, "--url", nodes.URL())...).Output()
		if err != nil {
			t.Fatalf("space %v: %v", args, err)
		}
		return string(out)
	}
	run("deploy", file)
	run("write", "A", "k=x")
	time.Sleep(3 * time.Second) // into the absence
	nodes.Leader().Kill()
	run("read", "Late", "--wait", "1m")
	if got := run("count", "Late"); got != "1\n" {
		t.Errorf("it fired %s times", got)
	}
}

func TestRulesAreCheckedAndTestedOverHTTP(t *testing.T) {
	t.Parallel()
	url, err := client.ParseURL(clustertest.Serve(t, 1).URL())
	if err != nil {
		t.Fatal(err)
	}
	post := func(verb, body string) (string, error) {
		var reply json.RawMessage
		err := api.Call(t.Context(), url, http.MethodPost, "/v1/rules/"+verb, json.RawMessage(body), &reply)
		return string(reply), err
	}
	rule := `{"file":"late.siddhi","source":"` + unansweredRule + `"`
	if got, err := post("check", rule+`}`); err != nil || !strings.Contains(got, `"reads":["A","B"],"writes":["Late"]`) {
		t.Errorf("check gave %s: %v", got, err)
	}
	got, err := post("test", rule+`,"trace":true,"events":[{"type":"A","time":0,"fields":{"k":"x"}},{"time":5000}]}`)
	if err != nil || !strings.Contains(got, `"fields":{"k":"x"}`) || !strings.Contains(got, "captured A") {
		t.Errorf("test gave %s: %v", got, err)
	}
	if _, err := post("check", `{"file":"bad.vepl","source":"rule r on"}`); err == nil || !strings.Contains(err.Error(), "bad.vepl:1:10: expected") {
		t.Errorf("a bad rule gave %v", err)
	}
}
