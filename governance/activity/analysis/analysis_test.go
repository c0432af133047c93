package analysis_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/analysis"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

// unit reads activities from lines of the form "TIME TYPE SERVICE [WORD…]". A
// word is id=, reply=, in= (a conversation), link=, source= (a link that lasts
// 100 ms), fault= or level=.
func unit(id string, lines ...string) activity.Unit {
	u := activity.Unit{ID: id}
	for _, line := range lines {
		a := activity.Activity{UnitID: id, Operation: "op"}
		_, _ = fmt.Sscan(line, &a.Timestamp, &a.Type, &a.ServiceType)
		for _, word := range strings.Fields(line)[3:] {
			switch name, value, _ := strings.Cut(word, "="); name {
			case "reply":
				a.ReplyToID = value
			case "fault":
				a.Fault = value
			case "level":
				a.Level = value
			case "source":
				a.Context = append(a.Context, activity.Context{Type: activity.Link, Value: value, Timeframe: 100})
			default:
				a.Context = append(a.Context, activity.Context{Type: map[string]activity.ContextType{"id": activity.Message, "link": activity.Link}[name], Value: value})
			}
		}
		if a.Type == activity.LogMessage {
			a.Message, a.ServiceType, a.Operation = a.ServiceType, "", ""
		}
		u.Activities = append(u.Activities, a)
	}
	return u
}

func outline(trace analysis.Trace) string {
	var lines []string
	for depth, n := range trace.All() {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s%s %dms %s", strings.Repeat(">", depth), n.Label(), n.Duration, n.Status)))
	}
	return strings.Join(lines, "\n")
}

func ExampleTraceUnits() {
	fmt.Println(outline(analysis.TraceUnits([]activity.Unit{
		unit("a", "0 RequestReceived orders id=1", "10 RequestSent stock id=2", "40 ResponseReceived stock reply=2", "50 ResponseSent orders reply=1"),
		unit("b", "12 RequestReceived stock id=2", "38 ResponseSent stock reply=2 fault=SoldOut"),
	})))
	// Output:
	// orders op 50ms Warning
	// >stock op 30ms Fail
}

func spaceWith(t *testing.T, units []activity.Unit) space.Space {
	t.Helper()
	s := spacetest.New()
	if err := errors.Join(space.Declare(t.Context(), s, activity.Types()...), activity.Store(t.Context(), s, units)); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTraces(t *testing.T) {
	for name, c := range map[string]struct {
		units []activity.Unit
		want  string
	}{
		"calls in parallel are siblings, each with its own server": {[]activity.Unit{
			unit("a", "1 RequestReceived a id=1 in=c", "2 RequestSent b id=2", "3 RequestSent b id=3", "8 ResponseReceived b reply=3", "9 ResponseReceived b reply=2", "10 ResponseSent a reply=1"),
			unit("b", "4 RequestReceived b id=3", "5 LogMessage second level=Error", "6 ResponseSent b reply=3"),
			unit("c", "5 RequestReceived b id=2", "7 LogMessage first", "8 ResponseSent b reply=2"),
		}, "a op 9ms Warning\n>b op 7ms\n>>Information: first 2ms\n>b op 5ms Warning\n>>Error: second 1ms Fail"},
		"a server's clock may be behind": {[]activity.Unit{
			unit("a", "100 RequestSent host id=2 in=c", "110 ResponseReceived host reply=2"),
			unit("b", "1 RequestReceived b id=2", "2 ResponseSent b reply=2"),
		}, "b op 10ms"},
		"without ids, operations and times join a call": {[]activity.Unit{
			unit("a", "1 RequestReceived a in=c", "2 RequestSent b", "8 ResponseReceived b", "9 ResponseSent a"),
			unit("b", "3 RequestReceived b in=c", "4 LogMessage work", "5 ResponseSent b"),
			unit("c", "20 RequestReceived b in=c", "22 ResponseSent b"),
		}, "a op 8ms\n>b op 6ms\n>>Information: work 1ms\nb op 2ms"},
		"a response may come in a later unit": {[]activity.Unit{
			unit("a", "1 RequestReceived a id=1 in=c"), unit("b", "31 ResponseSent a reply=1 in=c"),
		}, "a op 30ms"},
		"a link ties only within its timeframe": {[]activity.Unit{
			unit("a", "1000 RequestReceived a in=c source=x", "1001 ResponseSent a"),
			unit("b", "1050 LogMessage soon link=x"), unit("c", "1200 LogMessage late link=x"), unit("d", "900 LogMessage early link=x"),
		}, "a op 1ms\n>Information: soon 0ms"},
		"activity outside any call is at the top": {[]activity.Unit{unit("a", "1 LogMessage alone in=c")}, "Information: alone 0ms"},
		"another conversation is left out":        {[]activity.Unit{unit("a", "1 LogMessage other in=d")}, ""},
	} {
		trace, err := analysis.TraceOf(t.Context(), spaceWith(t, c.units), activity.Context{Value: "c"})
		if got := outline(trace); err != nil || got != c.want {
			t.Errorf("%s: got %v and\n%s\nwant\n%s", name, err, got, c.want)
		}
	}
}

func TestATracePastTheLimitIsRefused(t *testing.T) {
	var units []activity.Unit
	for range analysis.MaxTraceUnits + 1 {
		units = append(units, unit("", "1 LogMessage m in=c"))
	}
	if _, err := analysis.TraceOf(t.Context(), spaceWith(t, units), activity.Context{Value: "c"}); !errors.Is(err, space.ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
}

func TestNoTaskIsLostOrRepeatedHoweverUnitsAreTied(t *testing.T) {
	line := rapid.StringMatching(`[1-9] (RequestSent|RequestReceived|ResponseSent|ResponseReceived|LogMessage) [ab]( (id|reply|link|source)=[12]){0,2}`)
	rapid.Check(t, func(t *rapid.T) {
		var units []activity.Unit
		logs := 0
		for i, lines := range rapid.SliceOfN(rapid.SliceOfN(line, 0, 6), 1, 5).Draw(t, "units") {
			units, logs = append(units, unit(fmt.Sprint(i), lines...)), logs+strings.Count(strings.Join(lines, ""), "LogMessage")
		}
		if got := outline(analysis.TraceUnits(units)); strings.Count(got, "Information") != logs {
			t.Fatalf("want %d tasks in\n%s", logs, got)
		}
	})
}

func sample(t *testing.T, name string) []byte {
	t.Helper()
	if os.Getenv("SPACE_SAMPLES") == "" {
		t.Skip("SPACE_SAMPLES is not set")
	}
	data, err := os.ReadFile(filepath.Join(os.Getenv("SPACE_SAMPLES"), name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func spaceWithSample(t *testing.T, name string) space.Space {
	t.Helper()
	units, err := activity.ReadUnits(bytes.NewReader(sample(t, "activity/"+name)))
	if err != nil {
		t.Fatal(err)
	}
	return spaceWith(t, units)
}

func TestTracesAreRTGovsOwn(t *testing.T) {
	places := regexp.MustCompile(`("(client|server)-(host|node)":)"[^"]*"`)
	for _, c := range []struct {
		units, trace string
		start        activity.ContextType
	}{
		{"ActivityUnits1.json", "CallTraceActivityUnits1.json", activity.Conversation},
		{"ActivityUnits3.json", "CallTraceActivityUnits3Endpoint.json", activity.Endpoint},
	} {
		trace, err := analysis.TraceOf(t.Context(), spaceWithSample(t, c.units), activity.Context{Type: c.start, Value: "1"})
		printed, printErr := json.Marshal(trace)
		var got, want any
		err = errors.Join(err, printErr, json.Unmarshal(places.ReplaceAll(printed, []byte(`$1"<ignore>"`)), &got), json.Unmarshal(sample(t, "traces/"+c.trace), &want))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v and\n%v\nwant\n%v", c.units, err, got, want)
		}
	}
}

func edges(g analysis.Graph) (list []string) {
	for _, d := range g.Dependencies {
		list = append(list, fmt.Sprintf("%s > %s: %d, %d faults, %d/%g/%d", d.From, d.To, d.Count, d.Faults, d.Min, d.Average, d.Max))
	}
	return list
}

func TestAMulticastDependsOnEachOfItsTargets(t *testing.T) {
	g, err := analysis.GraphOf(t.Context(), spaceWithSample(t, "multicast.json"), analysis.Scope{})
	want := []string{
		"FacadeService process > Facade/BRQService process: 1, 0 faults, 5/5/5",
		"FacadeService process > Facade/LONService process: 1, 0 faults, 2/2/2",
	}
	if err != nil || !reflect.DeepEqual(edges(g), want) || len(g.Operations) != 3 {
		t.Errorf("got %q, %v", edges(g), err)
	}
}

func TestAGraphSumsCallsAndCanKeepToOneService(t *testing.T) {
	s := spaceWith(t, []activity.Unit{
		unit("1", "1 RequestReceived a", "2 RequestSent b", "4 ResponseReceived b", "5 RequestSent b", "10 ResponseReceived b fault=F", "11 ResponseSent a"),
		unit("2", "20 RequestReceived b", "21 RequestSent c", "22 ResponseSent b"),
	})
	for service, want := range map[string][]string{
		"":  {"a op > b op: 2, 1 faults, 2/3.5/5", "b op > c op: 1, 0 faults, 0/0/0"},
		"a": {"a op > b op: 2, 1 faults, 2/3.5/5"},
	} {
		if g, err := analysis.GraphOf(t.Context(), s, analysis.Scope{Service: service}); err != nil || !reflect.DeepEqual(edges(g), want) {
			t.Errorf("%q: got %q, %v", service, edges(g), err)
		}
	}
}

func TestADrawingKeepsNamesAsTextAndSurvivesCycles(t *testing.T) {
	const name = "<script>&\"\x01"
	g := analysis.GraphUnits([]activity.Unit{
		unit("1", "1 RequestReceived a", "2 RequestSent "+name, "3 ResponseReceived "+name), unit("2", "10 RequestReceived "+name, "11 RequestSent a"),
	})
	var svg bytes.Buffer
	if err := g.WriteSVG(&svg, 300); err != nil {
		t.Fatal(err)
	}
	var text string
	for d := xml.NewDecoder(bytes.NewReader(svg.Bytes())); ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatalf("%v in\n%s", err, &svg)
		} else if data, ok := token.(xml.CharData); ok {
			text += string(data)
		}
	}
	if !strings.Contains(text, `<script>&"`) || !strings.Contains(svg.String(), `width="300"`) || len(g.Dependencies) != 2 {
		t.Errorf("got\n%s", &svg)
	}
}
