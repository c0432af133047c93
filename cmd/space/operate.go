package main

import (
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func operatorCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "cluster", Category: "Operating", Usage: "see and change the cluster's nodes",
		Subcommands: []*cli.Command{{
			Name: "status", Usage: "list the nodes", Description: "Example: space cluster status",
			Flags: clientFlags(), Action: connected(0, 0, clusterStatus),
		}, {
			Name: "remove", Usage: "remove a node, by name, address or id", ArgsUsage: "NODE", Description: "Example: space cluster remove n3",
			Flags: clientFlags(), Action: connected(1, 1, clusterRemove),
		}, {
			Name: "recover", Usage: "make a stopped node the only voter, when a majority is gone for good",
			Description: "Writes that had not reached this node are lost. Stop every other node first, and start\n" +
				"them again only with empty data directories.\n\nExample: space cluster recover --data n1",
			Flags: []cli.Flag{dataFlag()}, Action: clusterRecover,
		}, {
			Name: "audit", Usage: "list the administrative acts, oldest first", Description: "Example: space cluster audit",
			Flags: clientFlags(), Action: connected(0, 0, clusterAudit),
		}},
	}, {
		Name: "backup", Category: "Operating", Usage: "save the whole space to a file, while it runs", ArgsUsage: "FILE",
		Description: "Example: space backup monday.backup",
		Flags:       clientFlags(), Action: connected(1, 1, takeBackup),
	}, {
		Name: "restore", Category: "Operating", Usage: "make a new data directory from a backup", ArgsUsage: "FILE",
		Description: "Example: space restore monday.backup --data restored",
		Flags:       []cli.Flag{dataFlag(), secretFileFlag()}, Action: restoreBackup,
	}}
}

func clusterStatus(c *cli.Context, s *client.Client) error {
	var members []api.Member
	if err := api.Call(c.Context, s.URL(), http.MethodGet, "/v1/cluster", nil, &members); err != nil {
		return err
	}
	return printList(c, members, []string{"name", "address", "role", "alive", "lag", "version"}, func(m api.Member) []string {
		return []string{m.Name, m.Address, string(m.Role), strconv.FormatBool(m.Alive), strconv.FormatUint(m.Lag, 10), m.Version}
	})
}

func clusterRemove(c *cli.Context, s *client.Client) error {
	err := api.Call(c.Context, s.URL(), http.MethodDelete, "/v1/cluster/members/"+url.PathEscape(c.Args().First()), nil, nil)
	if err == nil {
		say("removed %s", c.Args().First())
	}
	return err
}

func clusterRecover(c *cli.Context) error {
	if err := needArgs(c, 0, 0); err != nil {
		return err
	} else if err := cluster.Recover(c.String("data")); err != nil {
		return err
	}
	say("%s is now the only voter: serve it, then add nodes with empty data directories", c.String("data"))
	return nil
}

func clusterAudit(c *cli.Context, s *client.Client) error {
	acts, err := api.Audit(c.Context, s)
	if err != nil {
		return err
	}
	return printList(c, acts, []string{"time", "by", "action", "subject", "detail"}, func(a api.Act) []string {
		return []string{a.Time.Local().Format(time.DateTime), a.By, a.Action, a.Subject, a.Detail}
	})
}

func takeBackup(c *cli.Context, s *client.Client) error {
	backup, err := api.OpenBackup(c.Context, s.URL())
	if err != nil {
		return err
	}
	defer backup.Close()
	size, err := cluster.SaveBackup(c.Args().First(), backup)
	if err == nil {
		say("saved and verified %s (%s)", c.Args().First(), humanize.IBytes(uint64(size)))
	}
	return err
}

func restoreBackup(c *cli.Context) error {
	if err := needArgs(c, 1, 1); err != nil {
		return err
	}
	secret, err := readSecretFile(c)
	if err != nil {
		return err
	} else if err := cluster.Restore(c.Args().First(), c.String("data"), secret); err != nil {
		return err
	}
	say("restored; start it with `space serve --data %s`", c.String("data"))
	return nil
}
