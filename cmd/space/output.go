package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"
)

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print JSON Lines, as in a pipe"}
}

// forPeople reports whether output is to be tables and sentences.
func forPeople(c *cli.Context) bool { return !c.Bool("json") && term.IsTerminal(int(os.Stdout.Fd())) }

// printList prints items as JSON Lines or, for people, as a table.
func printList[T any](c *cli.Context, items []T, header []string, row func(T) []string) error {
	if !forPeople(c) {
		return printJSON(items...)
	} else if len(items) == 0 {
		return nil
	}
	t := table.NewWriter()
	t.SetStyle(table.StyleLight)
	t.Style().Options = table.OptionsNoBordersAndSeparators
	t.AppendHeader(cells(header))
	for _, item := range items {
		t.AppendRow(cells(row(item)))
	}
	_, err := fmt.Println(t.Render())
	return err
}

func cells(texts []string) table.Row {
	row := make(table.Row, len(texts))
	for i, text := range texts {
		row[i] = printable(text)
	}
	return row
}

// printable keeps users' text from being taken for the terminal's commands.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func printJSON[T any](items ...T) error {
	out := bufio.NewWriter(os.Stdout)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, item := range items {
		if err := encoder.Encode(item); err != nil {
			return err
		}
	}
	return out.Flush()
}

// say prints a message, which is not output.
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, printable(fmt.Sprintf(format, args...)))
}
