package descriptor_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

func load(text string) (*grid.Plan, error) {
	files, err := descriptor.FS(map[string][]byte{
		"d.yaml": []byte(text), "job.py": []byte("print()"), "bin/run": []byte("#!/bin/sh"), "bin/.env": nil,
	})
	if err != nil {
		return nil, err
	}
	return new(descriptor.Loader).Load(descriptor.Source{Files: files, File: "d.yaml", Variables: map[string]string{"N": "3", "TRICK": "x]\nname: y"}})
}

func Example() {
	files, _ := descriptor.FS(map[string][]byte{"mail.yaml": []byte(`
name: mail
workers:
  send: {take: Mail, http: "${secret:MAIL_URL}", instances: "${SENDERS}"}
`)})
	plan, _ := new(descriptor.Loader).Load(descriptor.Source{Files: files, File: "mail.yaml", Variables: map[string]string{"SENDERS": "4"}})
	fmt.Println(plan.Name, plan.Workers[0].Action.HTTP, plan.Workers[0].Instances)
	// Output: mail ${secret:MAIL_URL} 4
}

const whole = `name: shop
files: [job.py, bin]
types:
  Order: {fields: {ref: string, state: [NEW, DONE]}, required: [state]}
workers:
  first: &first
    take: {type: Order, match: {ref: 7, state: [NEW, DONE]}}
    exec: [python3, job.py, "${TRICK}", "$${HOME}"]
    env: {KEY: "${secret:KEY}", PORT: 80}
    retry: {attempts: "${N}", backoff: 2s}
    instances: {min: 0, max: 8, backlog: 50}
  second:
    <<: *first
    instances: 2
    opposed: first
`

func encoded(t *testing.T, text string) string {
	t.Helper()
	plan, err := load(text)
	if err != nil {
		t.Fatal(err)
	}
	fields, _ := space.Marshal(plan)
	return fields.String()
}

func TestADescriptorCompiles(t *testing.T) {
	got := encoded(t, whole)
	for _, want := range []string{
		`"value":"7"`, `"exec":["python3","job.py","x]\nname: y","${HOME}"]`, `"env":{"KEY":"${secret:KEY}","PORT":"80"}`, `"attempts":3`,
		`"scale":{"min":0,"max":8,"backlog":50}`, `"instances":2,"opposed":["first"]`, `{"name":"bin/run","executable":true`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
	if strings.Contains(got, ".env") {
		t.Error("a hidden file travels")
	}
}

func TestHowAFileIsSavedChangesNothing(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(whole)
	for name, text := range map[string]string{
		"BOM": "\uFEFF" + whole, "CRLF": strings.ReplaceAll(whole, "\n", "\r\n"), "UTF-16": wide,
		"markers": "# hello\n---\n" + whole + "...\n", "blank lines": strings.ReplaceAll(whole, "\n", " \n\n"),
	} {
		if got, want := encoded(t, text), encoded(t, whole); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestMistakesNameTheirLineAndCause(t *testing.T) {
	const head = "name: d\ntypes: {Order: {fields: {price: float}}}\nworkers:\n  w:\n    take: Order\n    "
	bomb := "a: &a [x, x, x, x, x, x, x, x, x]\n"
	for c := 'b'; c < 'k'; c++ {
		bomb += fmt.Sprintf("%c: &%[1]c [%s]\n", c, strings.Repeat(fmt.Sprintf("*%c, ", c-1), 9))
	}
	for text, want := range map[string]string{
		head + "instance: 2":                      `d.yaml:6: unknown key "instance" in w; did you mean instances?`,
		head + "set: {price: prize * 2}":          `d.yaml:6: Order has no field "prize"; did you mean price?`,
		head + "set: {price: 1 +}":                `d.yaml:6: in "1 +"`,
		head + `set: {a: "'${secret:A}'"}`:        "cannot use a secret",
		head + "timeout: !!str 1s":                "d.yaml:6: the YAML tag !!str",
		head + "set: {price: free}":               `; if it is text, write '"free"'`,
		head + "set: {price: price = 1}":          "; compare with ==",
		"name: d\nworkers:\n\tw: {}":              "d.yaml:3: YAML is indented with spaces, not tabs",
		head + "timeout: 30":                      "must be a duration",
		head + "hosts: ${WHERE}":                  "d.yaml:6: ${WHERE} has no value: give it one with --set WHERE=VALUE",
		head + "exec: python3 job.py":             "as a list: [python3, job.py]",
		head + "exec: [python3, job.py]":          "job.py would not reach the hosts",
		head + "exec: []":                         "exec is empty",
		head + "exec: [a]\n    pipe: [b]":         "d.yaml:7: w has two actions",
		head + "http: example.test/x":             "starts with http://",
		head + "headers: {A: b}":                  "headers go with an http action",
		head + "requires: [v]":                    `d.yaml:6: requires names "v"`,
		head + "instances: {min: 3, max: 2}":      "max must be a whole number from 3",
		head + "write: Order":                     "forever",
		head + "write: Artifact":                  "belongs to the platform",
		head + "take: Other":                      "d.yaml:6:",
		"name: d\nfiles: [../x]":                  "outside the descriptor's folder",
		"name: d\nfiles: [x.py]":                  "d.yaml:2: there is no file x.py beside d.yaml",
		"name: a\n---\nname: b":                   "this is a second",
		"name:\u00a0d\nworkers: {}":               "d.yaml:1: a no-break space",
		"workers: {}":                             `needs the key "name"`,
		"":                                        "d.yaml is empty",
		bomb:                                      "over the limit",
		"a: " + strings.Repeat("[", 200_000):      "over the limit",
		strings.Repeat("- ", 200_000):             "over the limit",
		strings.Repeat("#", descriptor.MaxSize+1): "16 MiB",
	} {
		if _, err := load(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.200q: got %.300v, want %s", text, err, want)
		}
	}
}

func TestAFileThatIsNoDescriptorIsToldSo(t *testing.T) {
	for _, text := range []string{"print()", "import sys\nfor line in sys.stdin:\n    print(line)\n"} {
		_, err := new(descriptor.Loader).Load(descriptor.Source{Files: fstest.MapFS{"job.py": {Data: []byte(text)}}, File: "job.py"})
		if !strings.HasSuffix(fmt.Sprint(err), "; a descriptor is one of: .yaml") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(whole)
	f.Add("name: d\nworkers: {w: {take: T, set: {a: b + 1}, write: U}, r: {run: [x], requires: w}}")
	f.Fuzz(func(t *testing.T, text string) {
		if plan, err := load(text); err == nil && plan.Name == "" {
			t.Error("a plan has no name")
		}
	})
}
