package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
	"github.com/tuplegrid/tuplegrid/workflow"
)

const (
	deploymentsCategory = "Deployments"
	startPatience       = 30 * time.Second
	recheckInterval     = 250 * time.Millisecond
)

func deployCommands() []*cli.Command {
	return slices.Concat([]*cli.Command{{
		Name: "deploy", Category: deploymentsCategory, Usage: "deploy a descriptor: YAML, gs-deployment or Rio XML, .siddhi or .vepl", ArgsUsage: "FILE",
		Description: "Example: space deploy shop.yaml --set REGION=eu",
		Flags: clientFlags(
			variablesFlag(),
			&cli.StringSliceFlag{Name: "consume", Usage: "for a rule file, drop the originals of this `TYPE`"},
			&cli.BoolFlag{Name: "dry-run", Usage: "show what would change, and change nothing"},
		),
		Action: deploy,
	}, {
		Name: "undeploy", Category: deploymentsCategory, Usage: "remove a deployment, and keep its entries", ArgsUsage: "NAME",
		Description: "Example: space undeploy orders", Flags: clientFlags(),
		Action: connected(1, 1, func(c *cli.Context, s *client.Client) error {
			changes, err := grid.Undeploy(c.Context, s, c.Args().First())
			if err != nil {
				return err
			}
			return printChanges(c, changes)
		}),
	}, {
		Name: "diagram", Category: deploymentsCategory, Usage: "print the workflows of a deployment or a descriptor as Mermaid", ArgsUsage: "NAME|FILE [TYPE]",
		Description: "Example: space diagram shop.yaml", Flags: clientFlags(variablesFlag()), Action: printDiagrams,
	}}, workerCommands(), hostCommands())
}

func variablesFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "set", Usage: "give ${NAME} a value, as `NAME=VALUE`"}
}

func loadDescriptor(c *cli.Context) (*grid.Plan, error) {
	file := c.Args().First()
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder: name the descriptor in it", file)
	}
	source := descriptor.Source{
		Files: os.DirFS(filepath.Dir(file)), File: filepath.Base(file), Variables: map[string]string{}, Consume: c.StringSlice("consume"),
	}
	for _, assignment := range c.StringSlice("set") {
		name, value, ok := strings.Cut(assignment, "=")
		if source.Variables[name] = value; !ok {
			return nil, fmt.Errorf("--set needs NAME=VALUE, not %q", assignment)
		}
	}
	return cluster.Loader().Load(source)
}

func deploy(c *cli.Context) error {
	if err := needArgs(c, 1, 1); err != nil {
		return err
	}
	plan, err := loadDescriptor(c)
	if err != nil {
		return err
	}
	for _, note := range plan.Notes {
		say("note: %s", note)
	}
	if c.Bool("dry-run") {
		return previewPlan(c, plan)
	}
	s, err := dial(c)
	if err != nil {
		return err
	}
	defer s.Close()
	changes, err := grid.Deploy(c.Context, s, plan)
	if err != nil {
		return err
	} else if err := printChanges(c, changes); err != nil {
		return err
	} else if len(changes) == 0 {
		awaitRetry(c.Context, s, plan.Name)
	}
	return awaitWorkers(c.Context, s, plan.Name)
}

// awaitRetry gives hosts the time to try a failing worker again, since they may
// have been mended after their last try.
func awaitRetry(ctx context.Context, s space.Space, name string) {
	failing := func() bool {
		workers, _ := grid.Status(ctx, s, name) // awaitWorkers meets an error again
		return slices.ContainsFunc(workers, cannotRun)
	}
	if failing() {
		say("waiting for the hosts to try again")
		for until := time.Now().Add(grid.RecoveryTime); time.Now().Before(until) && failing(); {
			time.Sleep(recheckInterval)
		}
	}
}

func previewPlan(c *cli.Context, plan *grid.Plan) error {
	changes, err := plan.Additions()
	if _, noNode := os.Stat(filepath.Join(defaultDataDir(), cluster.AdminURLFile)); c.String("url")+os.Getenv("SPACE_URL") == "" && errors.Is(noNode, fs.ErrNotExist) {
		say("there is no space to compare with, so all is shown as new")
	} else {
		err = connected(1, 1, func(c *cli.Context, s *client.Client) (err error) {
			changes, err = grid.Preview(c.Context, s, plan)
			return err
		})(c)
	}
	if err != nil {
		return err
	} else if len(changes) == 0 {
		say("%s would not change", plan.Name)
	}
	return printChanges(c, changes)
}

// awaitWorkers waits for a deployment's workers, and says why any do not run. One
// that fails on its hosts is an error; one that waits for a host is not.
func awaitWorkers(ctx context.Context, s space.Space, name string) error {
	workers, err := settleDeployment(ctx, s, name)
	if err != nil {
		return err
	}
	failed := slices.ContainsFunc(workers, cannotRun)
	if !failed {
		say("%s is deployed", name)
	}
	for _, w := range workers {
		sayTrouble(w)
	}
	if failed {
		return fmt.Errorf("%s is deployed, but not all of its workers can run: correct it and deploy again, or mend the host, which keeps trying", name)
	}
	return nil
}

func cannotRun(w grid.WorkerStatus) bool { return w.Failing && w.Running == 0 }

func settleDeployment(ctx context.Context, s space.Space, name string) ([]grid.WorkerStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	workers, err := grid.Await(ctx, s, name)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the change to %s is stored, but its workers have not all followed within %s; see `space status`", name, startPatience)
	}
	return workers, err
}

func sayTrouble(w grid.WorkerStatus) {
	switch {
	case w.Paused:
		say("%s/%s is paused, until `space resume`", w.Deployment, w.Name)
	case w.Problem != "" && w.Desired > 0 && w.Running == 0:
		say("%s/%s is not running: %s", w.Deployment, w.Name, w.Problem)
	case w.Problem != "":
		say("%s/%s: %s", w.Deployment, w.Name, w.Problem)
	case w.Warning != "":
		say("%s/%s: %s", w.Deployment, w.Name, w.Warning)
	}
}

func printChanges(c *cli.Context, changes []grid.Change) error {
	return printList(c, changes, []string{"action", "kind", "name", "differs in"}, func(change grid.Change) []string {
		return []string{change.Action, change.Kind, change.Name, strings.Join(change.Differs, ", ")}
	})
}

func printDiagrams(c *cli.Context) error {
	if err := needArgs(c, 1, 2); err != nil {
		return err
	}
	workflows, err := workflowsNamed(c)
	if err != nil {
		return err
	} else if only := c.Args().Get(1); only != "" {
		workflows = slices.DeleteFunc(workflows, func(w grid.Workflow) bool { return w.Type != only })
	}
	if len(workflows) == 0 {
		return space.ErrNotFound.Errorf("%s has no workflow%s", c.Args().First(), strings.TrimSuffix(" of "+c.Args().Get(1), " of "))
	} else if c.Bool("json") {
		return printJSON(workflows...)
	}
	var diagrams []string
	for _, w := range workflows {
		diagrams = append(diagrams, workflow.Mermaid(&w))
	}
	_, err = fmt.Print(strings.Join(diagrams, "\n"))
	return err
}

// workflowsNamed returns those of a file or, if there is none such, a deployment.
func workflowsNamed(c *cli.Context) (workflows []grid.Workflow, _ error) {
	if info, err := os.Stat(c.Args().First()); err == nil && !info.IsDir() {
		plan, err := loadDescriptor(c)
		if err != nil {
			return nil, err
		}
		return plan.Workflows, nil
	}
	err := connected(1, 2, func(c *cli.Context, s *client.Client) (err error) {
		workflows, err = grid.Workflows(c.Context, s, c.Args().First())
		return err
	})(c)
	return workflows, err
}
