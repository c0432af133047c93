package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/governance/policy"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

func policyCommand() *cli.Command {
	return &cli.Command{
		Name: "policy", Category: "Governance", Usage: "check entries against the deployed policies",
		Subcommands: []*cli.Command{{
			Name: "check", Usage: "decide on an entry, without writing it; exits 2 if it is denied", ArgsUsage: "TYPE [field=value…]",
			Description: "Example: space policy check RequestReceived principal=ada", Flags: clientFlags(), Action: connected(1, -1, checkPolicies),
		}, {
			Name: "list", Usage: "print the policies, in the order in which they run", Description: "Example: space policy list", Flags: clientFlags(),
			Action: connected(0, 0, listPolicies),
		}},
	}
}

func checkPolicies(c *cli.Context, s *client.Client) error {
	declared, err := space.LookupType(c.Context, s, c.Args().First())
	if err != nil {
		return err
	}
	fields, err := space.ParseFields(c.Args().Tail(), declared)
	if err != nil {
		return err
	}
	decision := policy.Check(c.Context, s, c.Args().First(), fields)
	if !forPeople(c) {
		err = printJSON(decision)
	} else if decision.Allowed {
		_, err = fmt.Println("allowed")
	}
	switch {
	case decision.Allowed || err != nil:
		return err
	case decision.Err != nil && space.AsError(decision.Err).Code == space.ErrUnavailable:
		return decision.Err
	case decision.Policy == "":
		return space.ErrDenied.Errorf("denied: %s", decision.Message)
	default:
		return space.ErrDenied.Errorf("policy %s denies it: %s", decision.Policy, decision.Message)
	}
}

func listPolicies(c *cli.Context, s *client.Client) error {
	policies, err := policy.List(c.Context, s)
	if err != nil {
		return err
	}
	return printList(c, policies, []string{"name", "deployment", "for", "when", "deny", "limit"}, func(p policy.Policy) []string {
		limit := ""
		if p.Limit != nil {
			limit = strings.TrimSuffix(fmt.Sprintf("one in %s by %s", p.Limit.Every, strings.Join(p.Limit.By, ", ")), " by ")
		}
		return []string{p.Name, p.Deployment, strings.Join(p.For, ", "), p.When, p.Deny, limit}
	})
}
