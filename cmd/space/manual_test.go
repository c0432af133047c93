//go:build unix

package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/analytics"
)

// A manualPage says how to run the commands of a page, on a node of their own.
type manualPage struct {
	// dir is where they run, if not in an empty folder.
	dir      string
	needsSQL bool
	programs []string
	// files gives, by its name, the language of the page's block that a file holds.
	files map[string]string
	// setup makes what the page takes for granted. $REPO is the repository.
	setup string
	// edits replaces commands that would not end, or would reach other machines.
	edits map[string]string
	// want lists patterns that the output has.
	want []string
}

const aSlowCall = `now=$(date +%s)000
echo '{"activityTypes": [
  {"type": "RequestReceived", "serviceType": "shop", "operation": "buy", "timestamp": '$((now - 500))', "context": [
    {"type": "Conversation", "value": "4bf92f3577b34da6a3ce929d0e0e4736"}, {"type": "Message", "value": "m"}]},
  {"type": "ResponseSent", "serviceType": "shop", "operation": "buy", "timestamp": '$now', "replyToId": "m"}]}' | space activity store -
space collection watch Situations --existing --max 1 >/dev/null
space collection watch ServiceResponseTimes --existing --max 1 >/dev/null
`

// serveInBackground makes `space serve --data DIR` return once the node is up.
const serveInBackground = `space() {
  if [ "$1" != serve ]; then command space "$@"; return; fi
  exec space "$@" &
  until [ -s "$3/admin.url" ]; do kill -0 $!; sleep 0.02; done
}`

var manualPages = map[string]manualPage{
	"docs/activity.md": {
		edits: map[string]string{"space collection show ServiceResponseTimes": aSlowCall + "space collection show ServiceResponseTimes"},
		want:  []string{`"average":500`, `"severity":"Critical"`, `"type":"ResponseSent"`, `"duration":500`},
	},
	"docs/analytics.md": {
		needsSQL: true,
		setup:    `space write Order state=NEW; echo 'CREATE TABLE per_day AS SELECT 7 AS calls; FROM per_day' >usage.sql`,
		want:     []string{`\{"state":"NEW","orders":1\}`, `"status":"succeeded".*"written":1`},
	},
	"docs/cli.md": {
		setup: `space write Order state=CLOSED; space write Order state=CLOSED; space write Job
			printf '#!/bin/sh\necho attempt $SPACE_ATTEMPT' >job.sh; chmod +x job.sh`,
		edits: map[string]string{"space watch Order": "space watch --existing --max 1 Order"},
		want:  []string{`"customer":"ada"`, `(?m)^3$`, `attempt 1`, `"cursor":`, `"name":"payments"`},
	},
	"docs/console.md": {want: []string{`/signin\?`}},
	"docs/descriptors.md": {
		setup: `echo 'name: shop
types: {Order: {fields: {n: int}}}' >shop.yaml`,
		edits: map[string]string{" [--set NAME=VALUE] [--dry-run]": ""},
		want:  []string{`"action":"add"`, `"action":"remove"`},
	},
	"docs/http.md": {
		programs: []string{"curl", "jq"},
		edits:    map[string]string{"curl ": "curl --fail --silent --show-error --noproxy '*' "},
		want:     []string{`"id":"\d+","version":1`, `(?m)^0$`},
	},
	"docs/networks.md": {files: map[string]string{"shop.yaml": "yaml"}, want: []string{`"severity":"High"`, `\{"allowed":true\}`}},
	"docs/operations.md": {
		setup: serveInBackground,
		edits: map[string]string{"space serve --peers": "# "},
		want:  []string{`url=restored/admin.url|/restored/admin.url`},
	},
	"docs/registry.md": {files: map[string]string{"apis.yaml": "yaml"}, want: []string{`"state":"Testing"`}},
	"docs/rules.md": {
		files: map[string]string{"errors.siddhi": "sql", "calls.jsonl": "json"},
		want:  []string{`(?s)"type":"Failing".*"type":"Failing","time":"2027-01-01T00:00:02.5Z","fields":\{"api":"maps","n":2\}`},
	},
	"docs/workers.md": {
		edits: map[string]string{"--name box-1": "--name box-1 &\nuntil space hosts | grep box-1 >/dev/null; do kill -0 $!; sleep 0.02; done"},
		want:  []string{`"name":"box-1".*"python"`},
	},
	"examples/analytics/README.md": {
		needsSQL: true,
		setup: `space deploy "$REPO/examples/analytics/analytics.yaml"
			space write ApiCall api=maps started=2027-01-01T10:30:00Z status=200 millis=5; space analytics run usage`,
		want: []string{`"api":"maps","hour":"2027-01-01T10:00:00Z","calls":1`},
	},
	"examples/orders/README.md": {dir: "../..", want: []string{`"state":"CLOSED"`}},
	"examples/python/README.md": {dir: "../../examples/python", programs: []string{"python3", "jq"}, want: []string{`"type":"Invoice".*28.5`}},
	"examples/shop/README.md":   {dir: "../..", programs: []string{"python3"}, want: []string{`"state":"CLOSED"`}},
}

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	goCommand   = regexp.MustCompile(`(?m)^(go|cd) .*\n`)
	defaultNode = regexp.MustCompile(`(localhost|127\.0\.0\.1):7400`)
	shortWait   = regexp.MustCompile(`--wait \d+s`)
)

// commandsOf returns a page's commands, less those that build or run Go: the
// examples and the benchmarks have tests of their own.
func commandsOf(text string) string {
	var script strings.Builder
	for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
		if block[1] == "sh" || block[1] == "" && strings.HasPrefix(block[2], "space ") {
			script.WriteString(block[2])
		}
	}
	return goCommand.ReplaceAllString(script.String(), "")
}

func TestTheManualsCommands(t *testing.T) {
	t.Parallel()
	repo := checked(filepath.Abs("../.."))
	for _, path := range slices.Concat(checked(filepath.Glob(repo+"/docs/*.md")), checked(filepath.Glob(repo+"/examples/*/README.md"))) {
		name, text := checked(filepath.Rel(repo, path)), readDoc(t, path)
		if page, listed := manualPages[name]; listed {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				page.run(t, repo, text)
			})
		} else if commandsOf(text) != "" && name != "docs/tutorial.md" {
			t.Errorf("no test runs the commands of %s: add it to manualPages", name)
		}
	}
}

func (p manualPage) run(t *testing.T, repo, text string) {
	if p.needsSQL && !analytics.Available() {
		t.Skip("the page's commands need a build with cgo")
	}
	for _, program := range p.programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("the page's commands need %s", program)
		}
	}
	dir, script := cmp.Or(p.dir, t.TempDir()), commandsOf(text)
	for name, language := range p.files {
		_, rest, _ := strings.Cut(text, "```"+language+"\n")
		content, _, _ := strings.Cut(rest, "```")
		checked(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	for old, edited := range p.edits {
		if !strings.Contains(script, old) {
			t.Fatalf("the page no longer has %q", old)
		}
		script = strings.ReplaceAll(script, old, edited)
	}
	node := clustertest.Serve(t, 1)[0]
	script = fixedPort.ReplaceAllString(defaultNode.ReplaceAllString(script, node.Address), "127.0.0.1:0")
	script = shortWait.ReplaceAllString(script, "--wait 2m") // for a busy machine
	output := runShell(t, dir, "set -o pipefail\n{\n:\n"+p.setup+"\n} >/dev/null\n"+script,
		"SPACE_URL="+node.URL(), "SPACE_LISTEN=127.0.0.1:0", "REPO="+repo)
	for _, pattern := range p.want {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("%s is not in:\n%s", pattern, output)
		}
	}
}
