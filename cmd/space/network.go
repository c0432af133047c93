package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/governance/network"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func networkCommand() *cli.Command {
	return &cli.Command{
		Name: "network", Category: "Governance", Usage: "look at event processor networks",
		Subcommands: []*cli.Command{{
			Name: "list", Usage: "print the networks, with each version of their nodes", Description: "Example: space network list",
			Flags: clientFlags(), Action: connected(0, 0, listNetworks),
		}},
	}
}

func listNetworks(c *cli.Context, s *client.Client) error {
	networks, err := network.List(c.Context, s)
	if err != nil {
		return err
	} else if !forPeople(c) {
		return printJSON(networks...)
	}
	var rows [][]string
	for _, n := range networks {
		for _, node := range n.Nodes {
			version := node.Version
			if node.Replaced {
				version += " (replaced)"
			}
			rows = append(rows, []string{
				n.Deployment + "/" + n.Name, node.Name, version, strings.Join(slices.Concat(node.From, node.After), ", "), node.Processor,
				strconv.FormatInt(node.Backlog, 10), strconv.FormatInt(node.Dead, 10),
			})
		}
	}
	return printList(c, rows, []string{"network", "node", "version", "from", "processor", "backlog", "dead"}, func(row []string) []string { return row })
}
