package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/space/tokens"
)

func tokenCommand() *cli.Command {
	return &cli.Command{
		Name: "token", Category: "Operating", Usage: "manage who may do what", Description: "Example: space token list",
		Subcommands: []*cli.Command{{
			Name: "create", Usage: "make a token, and print its URL, which is not shown again", ArgsUsage: "NAME",
			Description: "Example: space token create payments --allow write:Payment --allow 'read:Order*'",
			Flags: clientFlags(
				&cli.StringSliceFlag{Name: "allow", Usage: "a `GRANT`: read:TYPE, write:TYPE, take:TYPE, host, deploy or admin"},
				&cli.StringSliceFlag{Name: "role", Usage: "a `ROLE`, for lifecycle gates"},
			),
			Action: connected(1, 1, createToken),
		}, {
			Name: "list", Usage: "list the tokens, without their secrets", Description: "Example: space token list",
			Flags: clientFlags(), Action: connected(0, 0, listTokens),
		}, {
			Name: "revoke", Usage: "remove a token, and end its connections", ArgsUsage: "NAME", Description: "Example: space token revoke payments",
			Flags: clientFlags(), Action: connected(1, 1, revokeToken),
		}},
	}
}

func createToken(c *cli.Context, s *client.Client) (err error) {
	url, spec := s.URL(), tokens.Spec{Name: c.Args().First(), Allow: c.StringSlice("allow"), Roles: c.StringSlice("role")}
	if url.Token, err = tokens.Create(c.Context, s, spec); err != nil {
		return err
	} else if c.Bool("json") { // and not in any pipe: $(space token create …) is to be a URL
		return printJSON(map[string]string{"name": spec.Name, "secret": url.Token, "url": url.String()})
	}
	_, err = fmt.Println(url)
	return err
}

func listTokens(c *cli.Context, s *client.Client) error {
	all, err := tokens.List(c.Context, s)
	if err != nil {
		return err
	}
	return printList(c, all, []string{"name", "allow", "roles", "created", "creator"}, func(t tokens.Info) []string {
		return []string{t.Name, strings.Join(t.Allow, " "), strings.Join(t.Roles, " "), t.Created.Local().Format(time.DateTime), t.Creator}
	})
}

func revokeToken(c *cli.Context, s *client.Client) error {
	err := tokens.Revoke(c.Context, s, c.Args().First())
	if err == nil {
		say("revoked token %s", c.Args().First())
	}
	return err
}
