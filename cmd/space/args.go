package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

// prepare gives every command the same help, and the same handling of mistakes.
func prepare(commands []*cli.Command) {
	for _, c := range commands {
		c.OnUsageError, c.HideHelpCommand = usageError, true
		if len(c.Subcommands) > 0 && c.Description == "" {
			c.Description = c.Subcommands[0].Description // for its example
		}
		if c.Action == nil {
			c.Action = unknownCommand
		}
		for _, f := range c.Flags {
			if f, ok := f.(*cli.BoolFlag); ok {
				f.DisableDefaultText = true
			}
		}
		prepare(c.Subcommands)
	}
}

func usageError(c *cli.Context, err error, _ bool) error {
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -") // package flag has no type for it
	if !unknown {
		return fmt.Errorf("%w; see `%s --help`", err, c.Command.HelpName)
	}
	var names []string
	for _, f := range c.Command.VisibleFlags() {
		names = append(names, f.Names()[0])
	}
	if meant, ok := typoOf(name, names); ok {
		return fmt.Errorf("`%s` has no flag --%s; did you mean --%s?", c.Command.HelpName, name, meant)
	}
	return fmt.Errorf("`%s` has no flag --%s; it has --%s", c.Command.HelpName, name, strings.Join(names, ", --"))
}

func unknownCommand(c *cli.Context) error {
	if !c.Args().Present() {
		return cli.ShowSubcommandHelp(c)
	}
	var names []string
	for _, command := range c.Command.VisibleCommands() {
		names = append(names, command.Name)
	}
	return fmt.Errorf("there is no command %q; %s", c.Args().First(), descriptor.Suggest(c.Args().First(), names))
}

// flagsFirst moves flags to just after the command's name, where urfave/cli
// looks for them. What follows "--" stays as it is, and so does the "--".
func flagsFirst(commands []*cli.Command, args []string) []string {
	path, rest := args[:1:1], args[1:]
	var flags, operands []string
	for len(rest) > 0 {
		arg := rest[0]
		i := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(arg) })
		switch rest = rest[1:]; {
		case arg == "--":
			operands, rest = append(append(operands, arg), rest...), nil
		case len(arg) > 1 && arg[0] == '-':
			if flags = append(flags, arg); !takesValue(commands, strings.TrimLeft(arg, "-")) {
				continue
			} else if len(rest) == 0 { // so that it is refused, and takes no operand for its value
				return slices.Concat(path, flags)
			}
			flags, rest = append(flags, rest[0]), rest[1:]
		case i >= 0 && len(operands) == 0:
			path = append(path, arg)
			// The nameless command keeps this one's flags in view.
			commands = append(slices.Clone(commands[i].Subcommands), &cli.Command{Flags: commands[i].Flags})
		default:
			operands = append(operands, arg)
		}
	}
	return slices.Concat(path, flags, operands)
}

// takesValue reports whether any of commands has a flag of this name that is
// followed by a value.
func takesValue(commands []*cli.Command, name string) bool {
	return slices.ContainsFunc(commands, func(c *cli.Command) bool {
		return takesValue(c.Subcommands, name) || slices.ContainsFunc(c.Flags, func(f cli.Flag) bool {
			_, isBool := f.(*cli.BoolFlag)
			return !isBool && slices.Contains(f.Names(), name)
		})
	})
}

// needArgs refuses fewer than least arguments, or more than most unless that
// is negative.
func needArgs(c *cli.Context, least, most int) error {
	usage := strings.TrimSpace(c.Command.HelpName + " " + c.Command.ArgsUsage)
	switch n := c.NArg(); {
	case most > 0 && n > most:
		return fmt.Errorf("usage: %s; put an argument that has spaces in quotes", usage)
	case n < least || most == 0 && n > 0:
		return fmt.Errorf("usage: %s", usage)
	}
	return nil
}

// A duration is a flag's value, as space.ParseDuration reads it.
type duration time.Duration

func (d *duration) Set(text string) error {
	parsed, err := space.ParseDuration(text)
	*d = duration(parsed)
	return err
}

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func durationFlag(name, usage string, initial time.Duration) cli.Flag {
	return &cli.GenericFlag{Name: name, Usage: usage, Value: new(duration(initial))}
}

func durationOf(c *cli.Context, name string) time.Duration {
	d, _ := c.Generic(name).(*duration)
	return time.Duration(*d)
}
