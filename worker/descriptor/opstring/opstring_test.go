package opstring_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/descriptor/opstring"
	"github.com/tuplegrid/tuplegrid/worker/grid"
	"github.com/tuplegrid/tuplegrid/worker/grid/gridtest"
)

var loader = descriptor.Loader{Formats: map[string]descriptor.Format{".xml": opstring.Format}}

func load(text string) (*grid.Plan, error) {
	return loader.Load(descriptor.Source{File: "d.xml", Variables: map[string]string{"n": "4"}, Files: fstest.MapFS{
		"d.xml": {Data: []byte(text)}, "job.sh": {Data: []byte("#!/bin/sh")},
		"more.xml": {Data: []byte(`<opstring><OperationalString Name="More">` + bean("Cache", "") + `<Include>d.xml</Include></OperationalString></opstring>`)},
	}})
}

func bean(name, body string) string {
	return `<ServiceBean Name="` + name + `"><ImplementationClass Name="p.` + name + `"/>` + body + `</ServiceBean>`
}

func deployment(body string) string {
	return "<gs-deployment Name=\"D\">\n" + body + "</gs-deployment>"
}

func template(expression string) string {
	return `<Configuration><Component Name="c"><Parameter Name="temmplateClass" Value="` + expression + `"/></Component></Configuration>`
}

func Example() {
	plan, _ := load(`
<gs-deployment Name="Orders">
  <Codebase>$[com.gigaspaces.system.codeserver]</Codebase>
  <ServiceBean Name="Pricer">
    <ImplementationClass>shop.Pricer</ImplementationClass>
    <Configuration>shop { temmplateClass = new shop.Order(shop.State.NEW); }</Configuration>
    <Maintain>2</Maintain>
  </ServiceBean>
</gs-deployment>`)
	w := plan.Workers[0]
	fmt.Println(w.Instances, w.Action.Handler, w.Take, plan.Notes)
	// Output: 2 shop.Pricer Order state="NEW" [ignored, as having no meaning here: Codebase]
}

func TestElementsBecomeSettings(t *testing.T) {
	const globals = `<Parameters><Parameter Name="a" Value="1"/></Parameters>`
	const exec = `<Exec><CommandLine>./job.sh -v</CommandLine><InputArg>-n "a b"</InputArg></Exec>`
	for text, want := range map[string]string{
		deployment(bean("A", `<Maintain> ${n} </Maintain><MaxPerMachine>2</MaxPerMachine>`)):                                     `"instances":4,"perHost":2`,
		deployment(bean("A", `<MaxPerMachine type="physical">1</MaxPerMachine>`)):                                                `"scale":{"min":0,"max":0,"backlog":0},"perMachine":1`,
		deployment(bean("A", `<ProvisionType>fixed</ProvisionType><Cluster><Machine>m</Machine></Cluster>`)):                     `"everyHost":true,"machines":["m"]`,
		deployment(template("new p.Order()") + bean("A", "")):                                                                    `"take":{"type":"Order"}`,
		deployment(globals + bean("A", `<Parameters><Parameter Name="b">2</Parameter></Parameters>`)):                            `"env":{"b":"2"}`,
		deployment(globals + bean("A", `<Parameters IncludeGlobalDecl="yes"><Parameter Name="b">2</Parameter></Parameters>`)):    `"env":{"a":"1","b":"2"}`,
		deployment(`<Association Type="opposed" Name="B"/>` + bean("A", "") + bean("B", "")):                                     `"opposed":["B"]},{"name":"B"`,
		deployment(bean("A", `<Association Type="requires" Name="Cache" refid="m"/>`) + `<Include id="m">more.xml</Include>`):    `"requires":["More.Cache"]`,
		deployment(bean("A", `<Maintain>1</Maintain><SLA ID="backlog" High="50"><PolicyHandler type="scaling" max="6"/></SLA>`)): `"scale":{"min":1,"max":6,"backlog":50}`,
		deployment(`<ServiceExec Name="A">` + exec + `</ServiceExec>`):                                                           `"run":["./job.sh","-v","-n","a b"]`,
		deployment(`<ServiceExec Name="A">` + exec + template("new T()") + `</ServiceExec>`):                                     `"files":[{"name":"job.sh","executable":true`,
		`<!DOCTYPE x [<!ENTITY a "&b;&amp;"><!ENTITY b "B">]>` + deployment(bean("&a;", "")):                                     `"name":"B&"`,
		`<?xml version="1.0" encoding="ISO-8859-1"?>` + deployment(bean("caf\xe9", "")):                                          `"name":"café"`,
		"\uFEFF" + `<?xml version="1.0" encoding="ISO-8859-1"?>` + deployment(bean("café", "")):                                  `"name":"café"`,
		wide(`<?xml version="1.0" encoding="UTF-16"?>` + deployment(bean("café", ""))):                                           `"name":"café"`,
	} {
		plan, err := load(text)
		if fields, _ := space.Marshal(plan); err != nil || !strings.Contains(fields.String(), want) {
			t.Errorf("%s: got %s, %v; want %s", text, fields, err, want)
		}
	}
}

func wide(text string) string {
	encoded, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestMistakesNameTheirLineAndCause(t *testing.T) {
	bomb := `<!DOCTYPE x [<!ENTITY a "ha">`
	for c := 'b'; c < 'z'; c++ {
		bomb += fmt.Sprintf(`<!ENTITY %c "%s">`, c, strings.Repeat(fmt.Sprintf("&%c;", c-1), 9))
	}
	for text, want := range map[string]string{
		`<!DOCTYPE x [<!ENTITY other SYSTEM "job.sh">]>` + deployment(bean("&other;", "")): "external entity other",
		`<!DOCTYPE x [<!ENTITY a "&a;">]><x/>`:                                             "or itself",
		bomb + "]><x/>":                                                                    "past the limit",
		strings.Repeat("<a>", 100):                                                         "nested 64 deep",
		deployment(bean("A", "<Maintaim>1</Maintaim>")):                                    "d.xml:2: unknown element Maintaim; did you mean Maintain?",
		deployment(bean("A", "<Maintain>-1</Maintain>")):                                   "Maintain must be a whole number",
		deployment(bean("A", "<Comment>${who}</Comment>")):                                 "d.xml:2: ${who} has no value",
		deployment(bean("A", template("Orders.any()"))):                                    "a template must be",
		deployment(bean("A", `<Association Name="B"/>`)):                                   `"B", which is no service`,
		deployment(bean("A", `<Association Name="A"/>`)):                                   "with itself",
		deployment(bean("A", `<SLA ID="x" Low="2" High="1"/>`)):                            "Low no greater than High",
		deployment(bean("A", "") + bean("A", "")):                                          "two services",
		deployment(bean("A", "") + "<Include>gone.xml</Include>"):                          "cannot include gone.xml",
		deployment(`<ServiceBean Name="A"/>`):                                              "needs an ImplementationClass",
		deployment("\n<a></b>"):                                                            "d.xml:3: element <a> closed by </b>",
		deployment(""):                                                                     "no ServiceBean",
		"<beans/>":                                                                         "must be gs-deployment or opstring",
		"":                                                                                 "one root element",
	} {
		if _, err := load(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.200s: got %v, want %s", text, err, want)
		}
	}
}

func samples(t *testing.T) string {
	t.Helper()
	if os.Getenv("SPACE_SAMPLES") == "" {
		t.Skip("SPACE_SAMPLES is not set")
	}
	return os.Getenv("SPACE_SAMPLES")
}

// The samples are only loaded: they name commands and addresses of others.
func TestPublicSamplesLoad(t *testing.T) {
	files := os.DirFS(filepath.Join(samples(t), "descriptors"))
	const refused = "external entity Local.IP"
	for file, want := range map[string]string{
		"calculator.xml": `"requires":["Add","Subtract","Multiply","Divide"]`, "outrigger_lite.xml": `"perHost":1,"opposed":["Result Space"]`,
		"puservicebean.xml": `PUServiceBeanImpl"`, "rio-example.xml": `"hosts":["Spring"],"scale":{"min":1,"max":10,"backlog":500}`,
		"terracotta-server.xml": `"run":["bin/start-tc-server.sh","-f"`, "grid.xml": refused, "outrigger.xml": refused, "muves.rio.xml": refused,
	} {
		plan, err := loader.Load(descriptor.Source{Files: files, File: file, Variables: map[string]string{"user.name": "ada"}})
		if fields, _ := space.Marshal(plan); !strings.Contains(fmt.Sprint(fields, err), want) {
			t.Errorf("%s: got %s, %v; want %s", file, fields, err, want)
		}
	}
}

func TestTheGigaSpacesWorkflowExampleRunsUnchanged(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(samples(t), "..", "sources", "gigaspaces-workflow.txt"))
	if err != nil {
		t.Skip(err)
	}
	plan, err := load(string(page[strings.LastIndex(string(page), "<?xml"):]))
	if err != nil {
		t.Fatal(err)
	}
	const class = "example.MyOrderWorkFlow"
	type OrderEntry struct{ State string }
	s := spacetest.NewLive(t)
	gridtest.Start(t, s, grid.Host{})
	if problem := gridtest.Deploy(t, s, plan)[0].Problem; !strings.Contains(problem, "no host has the handler "+class) {
		t.Errorf("the problem is %q", problem)
	}
	states := []string{"NEW", "PENDING", "OPEN", "CLOSED"}
	gridtest.AddHost(t, s, grid.Host{
		Takes: map[string]space.Template{class: space.Match("OrderEntry", space.Ne("state", "CLOSED"))},
		Handlers: map[string]worker.Handler{class: worker.Handle(func(_ context.Context, o OrderEntry) (OrderEntry, error) {
			return OrderEntry{states[slices.Index(states, o.State)+1]}, nil
		})},
	})
	if _, err := space.Write(t.Context(), s, OrderEntry{"NEW"}); err != nil {
		t.Fatal(err)
	} else if _, err := space.Take[OrderEntry](t.Context(), s, space.Eq("state", "CLOSED"), space.Wait(time.Minute)); err != nil {
		t.Fatal(err)
	}
}

func FuzzFormat(f *testing.F) {
	f.Add(`<!DOCTYPE x [<!ENTITY a "b">]>` + deployment(template("new p.T(p.E.V)")+bean("A", `<Association Type="requires" Name="Cache"/><SLA ID="backlog" High="1"><PolicyHandler type="scaling"/></SLA>`)+
		`<ServiceExec Name="&a;"><Exec><CommandLine>x</CommandLine><Environment>A=b</Environment></Exec></ServiceExec><Include>more.xml</Include>`))
	f.Fuzz(func(t *testing.T, text string) {
		if plan, err := load(text); err == nil && (plan.Name == "" || len(plan.Workers) == 0) {
			t.Errorf("an empty plan was loaded: %+v", plan)
		}
	})
}
