package main

import (
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestFlagsWorkAnywhere(t *testing.T) {
	for typed, want := range map[string]string{
		"read Order --wait 5s a=1 --all":         "read --wait 5s --all Order a=1",
		"--url U count Order":                    "count --url U Order",
		"--json registry --url U show api":       "registry show --json --url U api",
		"write read --ttl=1h take":               "write --ttl=1h read take",
		"write Order --file - --priority -1":     "write --file - --priority -1 Order",
		"take Order --wait 1s -- ./job --wait 2": "take --wait 1s Order -- ./job --wait 2",
	} {
		if got := strings.Join(flagsFirst(commands(), strings.Fields("space "+typed))[1:], " "); got != want {
			t.Errorf("%q became %q, not %q", typed, got, want)
		}
	}
}

func TestEachCommandHasAnExample(t *testing.T) {
	var check func(path string, list []*cli.Command)
	check = func(path string, list []*cli.Command) {
		for _, c := range list {
			name := path + " " + c.Name
			if check(name, c.Subcommands); !c.Hidden && (c.Usage == "" || c.Action != nil && !strings.Contains(c.Description, name)) {
				t.Errorf("the help of `%s` lacks a summary or an example", name)
			}
		}
	}
	check("space", commands())
}
