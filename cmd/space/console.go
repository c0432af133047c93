package main

import (
	"fmt"
	"os"

	"github.com/pkg/browser"
	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cluster/console"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func consoleCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "console", Category: "Operating", Usage: "print a link that signs in to the web console once, and open it",
		Description: "Example: space console",
		Flags:       clientFlags(&cli.BoolFlag{Name: "no-open", Usage: "only print the link, as in a pipe"}),
		Action: connected(0, 0, func(c *cli.Context, s *client.Client) error {
			link, err := console.Link(c.Context, s.URL())
			if err != nil {
				return err
			} else if _, err := fmt.Println(link); err != nil || c.Bool("no-open") || !forPeople(c) {
				return err
			}
			if browser.Stdout = os.Stderr; browser.OpenURL(link) != nil {
				say("Open it in a browser within %s.", console.LinkLife)
			}
			return nil
		}),
	}}
}
