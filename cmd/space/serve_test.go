package main

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestDeploymentFilesAndManualUseRealFlags(t *testing.T) {
	flags := nodeCommands()[0].Flags
	for _, file := range []string{"examples/deploy/space.service", "examples/deploy/statefulset.yaml", "docs/operations.md"} {
		text, err := os.ReadFile("../../" + file)
		if err != nil {
			t.Fatal(err)
		}
		for _, used := range regexp.MustCompile("[ `]--([a-z-]+)").FindAllStringSubmatch(string(text), -1) {
			if name := used[1]; name != "from-literal" && !slices.ContainsFunc(flags, func(f cli.Flag) bool { return f.Names()[0] == name }) {
				t.Errorf("%s uses --%s, which `space serve` lacks", file, name)
			}
		}
	}
}
