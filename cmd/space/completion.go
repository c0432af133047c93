package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

// The script asks the program for the words that may follow a command. What was
// typed goes as one flag's value, so completing cannot run a command.
const bashCompletion = `_space() {
	local words
	words=$(space completion --after "${COMP_WORDS[*]:1:COMP_CWORD-1}" 2>/dev/null)
	COMPREPLY=($(compgen -W "$words" -- "${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _space space
`

func printCompletion(c *cli.Context) (err error) {
	var script string
	switch shell := c.Args().First(); {
	case c.IsSet("after"):
		script = strings.Join(completions(c.App.Commands, strings.Fields(c.String("after"))), "\n") + "\n"
	case shell == "bash":
		script = bashCompletion
	case shell == "zsh":
		script = "autoload -U +X bashcompinit && bashcompinit\n" + bashCompletion
	case shell == "fish":
		script, err = c.App.ToFishCompletion()
	default:
		return needArgs(c, c.NArg()+1, -1)
	}
	if err == nil {
		_, err = fmt.Print(script)
	}
	return err
}

// completions returns the subcommands and flags of the command that typed names.
func completions(commands []*cli.Command, typed []string) (words []string) {
	current := &cli.Command{Subcommands: commands}
	for _, word := range typed {
		if next := current.Command(word); next != nil {
			current = next
		}
	}
	for _, command := range current.VisibleCommands() {
		words = append(words, command.Name)
	}
	for _, flag := range current.VisibleFlags() {
		words = append(words, "--"+flag.Names()[0])
	}
	return words
}
