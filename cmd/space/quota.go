package main

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/space/manage"
)

func quotaCommand() *cli.Command {
	return &cli.Command{
		Name: "quota", Category: "Operating", Usage: "show, or set, how much all entries may hold", ArgsUsage: "[SIZE]",
		Description: "Example: space quota 2GiB",
		Flags:       clientFlags(), Action: connected(0, 1, quota),
	}
}

func quota(c *cli.Context, s *client.Client) error {
	if c.Args().Present() {
		size, err := humanize.ParseBytes(c.Args().First())
		if err != nil || size > math.MaxInt64 {
			return fmt.Errorf("%.40q is not a size such as 512MiB or 2GiB", c.Args().First())
		} else if err := manage.SetQuota(c.Context, s, int64(size)); err != nil {
			return err
		}
	}
	usage, err := manage.Quota(c.Context, s)
	if err != nil {
		return err
	}
	return printList(c, []manage.Usage{usage}, []string{"used", "quota"}, func(u manage.Usage) []string {
		return []string{humanize.IBytes(uint64(u.Used)), humanize.IBytes(uint64(u.Quota))}
	})
}
