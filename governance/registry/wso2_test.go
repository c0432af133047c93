package registry_test

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

//go:embed testdata/gated.xml
var gated string

func startXML(t *testing.T, xml string) fixture {
	f := fixture{platform.Start(t, spacetest.New()), t}
	f.Deploy("name: test\nlifecycles: {api: api.xml}", "api.xml", xml)
	f.ok(registry.Create(t.Context(), f, "billing", "api", space.Fields{}))
	return f
}

func TestWSO2sSamplesLoadOrAreRefusedWithTheCause(t *testing.T) {
	if os.Getenv("SPACE_SAMPLES") == "" {
		t.Skip("SPACE_SAMPLES is not set")
	}
	causes := map[string]string{
		"InvalidForEventLC.xml":     `the forEvent "Pause" is not an event of state Development`,
		"InvalidInitialStateLC.xml": `the initialstate "QA" is not a state`,
		"InvalidTargetStateLC.xml":  `the target "QA" is not a state`,
	}
	files, err := filepath.Glob(filepath.Join(os.Getenv("SPACE_SAMPLES"), "lifecycles", "*.xml"))
	if err != nil || len(files) <= len(causes) {
		t.Fatalf("found %d samples: %v", len(files), err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			data, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			lifecycle, err := registry.ParseXML(file, data)
			if cause, invalid := causes[filepath.Base(file)]; invalid != (err != nil) || invalid && !strings.Contains(err.Error(), cause) {
				t.Fatalf("got %v; want %q", err, cause)
			} else if !invalid {
				if a := startXML(t, string(data)).billing(); a.State != lifecycle.Initial || len(a.Actions) == 0 {
					t.Errorf("a new artifact is %+v", a)
				}
			}
		})
	}
}

func TestGatesFromXMLAreEnforced(t *testing.T) {
	f, ctx := startXML(t, gated), t.Context()
	author, editor := f.person("author", "author"), f.person("editor", "editor")
	submit := registry.LifecycleChange{Action: "Submit"}
	f.refuses(author, submit, registry.GateRoles, "one of the roles editor,")
	f.refuses(editor, registry.LifecycleChange{Action: "Seal"}, registry.GateRoles, "admit nobody")
	f.refuses(editor, submit, registry.GateChecks, "Résumé écrit")
	f.ok(registry.Check(ctx, editor, "billing", "Résumé écrit"))
	f.refuses(editor, registry.LifecycleChange{Action: "Ship"}, registry.GateValidator, "com.example.LicenceValidator cannot be evaluated")
	f.refuses(editor, submit, registry.GateVotes, "0 of the 1")
	f.ok(registry.Vote(ctx, author, "billing", "Submit"))
	f.refuses(editor, submit, registry.GateValidator, "needs the field version")
	f.ok(registry.Update(ctx, f, "billing", f.Fields(`{"version":["v1","v2-beta"]}`)))
	f.refuses(editor, submit, registry.GateValidator, "to match")
	f.ok(registry.Update(ctx, f, "billing", f.Fields(`{"version":"v2"}`)))
	f.ok(registry.Do(ctx, editor, "billing", "Submit"))
	if got, want := f.last().String(), "Submit: Draft → In.review; not run: the executor MailExecutor, the console script cheer"; got != want {
		t.Errorf("the history says %q, want %q", got, want)
	}
}

func TestStockValidators(t *testing.T) {
	for _, c := range []struct{ class, parameters, fields, blocked string }{
		{"AttributeExistence", "attributes=a,b", `{"a":1,"b":""}`, ""},
		{"AttributeExistence", "attributes=a,b", `{"a":1,"b":[]}`, "needs the field b"},
		{"AttributeValue", "attribute=a pattern=x|y atLeastOne=true", `{"a":["z","y"]}`, ""},
		{"AttributeValue", "attribute=a pattern=x|y", `{"a":"xy"}`, "to match"},
		{"AttributeValue", "attribute=a pattern=(?=x)", `{"a":"x"}`, "not RE2"},
		{"AttributeValue", "attribute=a", `{"a":""}`, "lacks the parameter pattern"},
		{"PropertyValue", "propertyName=a propertyValue=1.5", `{"a":1.5}`, ""},
		{"PropertyValue", "propertyName=a propertyValue=1.5", `{"a":"1x5"}`, "to match"},
		{"PropertyValue", "propertyName=a propertyValue=1 mode=strict", `{"a":1}`, "unknown parameters: mode"},
		{"CheckItemTicked", "itemIndex=0", `{}`, ""},
		{"CheckItemTicked", "itemIndex=0 checked=false", `{}`, "not to be ticked"},
		{"CheckItemTicked", "itemIndex=1", `{}`, `"Optional" to be ticked`},
		{"CheckItemTicked", "itemIndex=2", `{}`, "not that of a check item"},
	} {
		validation := `org.wso2.carbon.governance.registry.extensions.validators.` + c.class + `Validator">`
		for parameter := range strings.FieldsSeq(c.parameters) {
			name, value, _ := strings.Cut(parameter, "=")
			validation += fmt.Sprintf("<parameter name=%q value=%q/>", name, value)
		}
		f := startXML(t, strings.Replace(gated, `com.example.LicenceValidator"/>`, validation+"</validation>", 1))
		f.ok(registry.Update(t.Context(), f, "billing", f.Fields(c.fields)))
		f.ok(registry.Check(t.Context(), f.person("editor", "editor"), "billing", "Résumé écrit"))
		if _, err := registry.Do(t.Context(), f, "billing", "Ship"); (err == nil) != (c.blocked == "") || !strings.Contains(fmt.Sprint(err), c.blocked) {
			t.Errorf("%s %s on %s: %v; want %q", c.class, c.parameters, c.fields, err, c.blocked)
		}
	}
}

func TestAnItemThatHoldsATransitionIsUntickedOnlyByItsRoles(t *testing.T) {
	f := startXML(t, strings.Replace(gated, `com.example.LicenceValidator"/>`, `org.wso2.carbon.governance.registry.extensions.validators.CheckItemTickedValidator">
		<parameter name="itemIndex" value="0"/><parameter name="checked" value="false"/></validation>`, 1))
	editor, untick := f.person("editor", "editor"), registry.LifecycleChange{Artifact: "billing", Check: "Résumé écrit", Undo: true}
	f.ok(registry.Check(t.Context(), editor, "billing", untick.Check))
	f.refuses(f.person("dev"), untick, registry.GateRoles, "unticking")
	f.refuses(f, registry.LifecycleChange{Action: "Ship"}, registry.GateValidator, "not to be ticked")
	f.ok(registry.Submit(t.Context(), editor, untick))
}

func TestWhatIsNotRunIsReported(t *testing.T) {
	plan, err := platform.Load("name: test\nlifecycles: {api: api.xml}", "api.xml", gated)
	want := []string{
		"lifecycle api, Submit from Draft: the executor MailExecutor is not run",
		"lifecycle api, Submit from Draft: the console script cheer is not run",
		"lifecycle api, Ship from Draft: it is blocked, because the validator com.example.LicenceValidator cannot be evaluated: it is Java code; use `require` in a YAML lifecycle instead",
		"lifecycle api, Seal from Draft: its permissions admit nobody",
	}
	if err != nil {
		t.Fatal(err)
	} else if !slices.Equal(plan.Notes, want) {
		t.Errorf("the notes are %q", plan.Notes)
	}
}

func TestAFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	want, err := registry.ParseXML("gated.xml", []byte(gated))
	if checkpoint := want.State("Draft").Checkpoints; err != nil || time.Duration(checkpoint[0].Min) != 24*time.Hour+20*time.Second {
		t.Fatalf("the checkpoints are %v, %v", checkpoint, err)
	}
	for _, c := range []struct {
		declared string
		saved    encoding.Encoding
	}{
		{"UTF-8", unicode.UTF8BOM},
		{"UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
		{"UTF-8", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
		{"ISO-8859-1", charmap.ISO8859_1},
	} {
		data, err := c.saved.NewEncoder().String(strings.NewReplacer("UTF-8", c.declared, "\n", "\r\n").Replace(gated))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := registry.ParseXML("gated.xml", []byte(data)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("declared as %s and saved as %v: %+v, %v", c.declared, c.saved, got, err)
		}
	}
}

func TestMistakesInXMLNameTheirLine(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`name="transitionApproval"`, `name="transitionAproval"`, ":19: there is no data block"},
		{`<approval `, `<vote `, ":20: <vote> cannot stand in <data>"},
		{`<permissions><permission roles="author, editor"/>`, `<permissions><permision roles="author, editor"/>`, ":10: <permision> cannot stand"},
		{`forEvent="Submit,Ship"`, `forevent="Submit,Ship"`, ":9: <item> needs the attribute forEvent"},
		{`votes="1"`, `votes="one"`, ":20: votes must be a whole number"},
		{`<permission forEvent="Seal" roles=""/>`, `<permission forEvent="Seal"/>`, ":17: <permission> needs the attribute roles"},
		{`event="Ship"`, `event="Seal"`, ":38: state Draft has two transitions"},
		{`<state id="In.review"/>`, `<state id="Draft"/>`, ":43: there are two states"},
		{`9d:0h:0m:0s`, `9 days`, ":40: max must be a duration"},
		{`</datamodel>`, ``, ":42: element <datamodel> closed by </state>"},
		{`Optional`, `&external;`, ":12: invalid character entity"},
		{`<state id="In.review"/>`, strings.Repeat("<a>", 100), "nested 64 deep"},
	} {
		if _, err := registry.ParseXML("gated.xml", []byte(strings.Replace(gated, c.old, c.new, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %.40s: %v; want %q", c.new, err, c.want)
		}
	}
}

func FuzzParseXML(f *testing.F) {
	f.Add([]byte(gated))
	f.Fuzz(func(t *testing.T, data []byte) {
		lifecycle, err := registry.ParseXML("fuzz.xml", data)
		if err != nil {
			return
		}
		targets := []string{lifecycle.Initial}
		for _, state := range lifecycle.States {
			for _, transition := range state.Transitions {
				targets = append(targets, transition.To)
			}
		}
		for _, name := range targets {
			if lifecycle.State(name).Name == "" {
				t.Errorf("the lifecycle leads to %q, which it does not have", name)
			}
		}
	})
}
