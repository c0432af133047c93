package analytics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/child"
	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/sqltext"
	"github.com/tuplegrid/tuplegrid/governance/analytics/schedule"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Kind is the kind of service that Engine.Serve runs.
const Kind = "script"

// The time limits of a script's run.
const (
	DefaultScriptTimeout = 10 * time.Minute
	MaxScriptTimeout     = 24 * time.Hour
)

// A Script is SQL with a name. The tables that it creates, unless TEMP, are its
// result tables: they last from run to run, and queries can read them. Its SQL
// can call this_run(), last_run() and scheduled_run().
type Script struct {
	// Name is unique in the cluster.
	Name string
	SQL  string
	// Cron and Zone are as in schedule.Parse. Without Cron, the script runs only
	// when asked.
	Cron, Zone string `space:",omitempty"`
	// Write, if set, is the type of the entries that the rows of the last
	// statement become.
	Write string `space:",omitempty"`
	Limits
}

// declaration is a script as it is deployed. The entry's writer is its deployer.
type declaration struct {
	Script
	Deployment string
}

func (declaration) EntryType() string { return "space.Script" }

// owner is as in grid.Plan.Owner.
func (d *declaration) owner() string {
	return (&grid.Plan{Name: d.Deployment}).Owner(grid.Service{Name: d.Name})
}

var (
	namePattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`) // a counted repeat takes milliseconds to compile
	// reservedNames are DuckDB's own databases and schemas.
	reservedNames = []string{"main", "memory", "system", "temp", "information_schema", "pg_catalog"}
)

// Check checks the script's options, its schedule and the syntax of its SQL.
func (s *Script) Check(ctx context.Context) error {
	if err := s.checkOptions(); err != nil {
		return err
	}
	return s.checkSQL(ctx)
}

func (s *Script) checkOptions() error {
	ticks, scheduleErr := s.schedule()
	switch {
	case utf8.RuneCountInString(s.Name) > 128 || !namePattern.MatchString(s.Name):
		return space.ErrInvalid.Errorf("%.60q is not a name: use up to 128 letters, digits and _ . -", s.Name)
	case slices.Contains(reservedNames, strings.ToLower(s.Name)):
		return space.ErrInvalid.Errorf("a script cannot be named %s, which SQL reserves", s.Name)
	case s.Cron == "" && s.Zone != "":
		return space.ErrInvalid.Errorf("a zone needs a cron schedule")
	case ticks != nil && ticks.Next(time.Unix(0, 0)).IsZero():
		return space.ErrInvalid.Errorf("the schedule %.80q never fires: no month has such a day", s.Cron)
	case space.IsPlatformType(s.Write):
		return space.ErrInvalid.Errorf("a script cannot write %s, which belongs to the platform", s.Write)
	case s.Write != "":
		if err := space.CheckTypeName(s.Write); err != nil {
			return err
		}
	}
	return cmp.Or(scheduleErr, s.check(MaxScriptTimeout))
}

func (s *Script) checkSQL(ctx context.Context) error {
	statements, err := sqltext.Split(s.SQL)
	if err != nil {
		return err
	} else if last := statements[len(statements)-1]; s.Write != "" && last.Kind != sqltext.Select {
		return space.ErrInvalid.Errorf("line %d: to write %s, the script must end with a SELECT", last.Line, s.Write)
	} else if !Available() {
		return ErrNoSQL
	}
	dir, err := os.MkdirTemp("", "tuplegrid-sql")
	if err != nil {
		return err
	}
	sp := &spool{dir: dir, memory: 4 * minMemory, release: func() {}}
	defer sp.close()
	return withTimeLimit(ctx, DefaultQueryTimeout, func(ctx context.Context) error {
		_, err := sp.run(ctx, child.Job{Statements: statements, ParseOnly: true}, nil)
		return err
	})
}

// schedule returns the script's schedule, or nil if it has none.
func (s *Script) schedule() (*schedule.Schedule, error) {
	if s.Cron == "" {
		return nil, nil
	}
	return schedule.Parse(s.Cron, s.Zone)
}

// Add checks a script, and adds it to a plan.
func Add(ctx context.Context, plan *grid.Plan, script Script) error {
	if err := script.Check(ctx); err != nil {
		return err
	}
	return add(plan, script)
}

func add(plan *grid.Plan, script Script) error {
	if i := slices.IndexFunc(plan.Services, func(s grid.Service) bool { return s.Name == script.Name && !s.Shared }); i >= 0 {
		return space.ErrInvalid.Errorf("the name %s is taken by a %s of this deployment", script.Name, plan.Services[i].Kind)
	}
	declared := declaration{script, plan.Name}
	config, err := space.Marshal(declared)
	plan.Services = append(plan.Services, grid.Service{Kind: Kind, Name: script.Name, Config: config})
	return cmp.Or(err, grid.Declare(plan, script.Name, declared))
}

// Section returns the scripts section of a descriptor.
func Section() descriptor.Section {
	return descriptor.Section{Key: "scripts", Compile: func(d *descriptor.Doc, section *descriptor.Node) {
		for name, n := range section.Pairs() {
			script, file := Script{Name: name.Name()}, n
			if n.IsMapping() {
				file = n.Allow("sql", "cron", "zone", "write", "timeout", "memory").Need("sql")
				script.Cron, script.Zone, script.Write = n.Get("cron").Text(), n.Get("zone").Text(), n.Get("write").TypeName()
				var err error
				script.Limits, err = ParseLimits(n.Get("timeout").Text(), n.Get("memory").Text())
				name.Check(err)
			}
			if name.Check(script.checkOptions()); file == nil {
				return
			}
			data, err := d.ReadFile(file.Text())
			if file.Check(err); err != nil {
				return
			}
			script.SQL = descriptor.Text(data)
			if err := script.checkSQL(context.Background()); err != nil {
				file.Check(fmt.Errorf("%s: %w", file.Text(), err))
			}
			name.Check(add(&d.Plan, script))
		}
	}}
}

// Save checks a script and deploys it by itself, under its own name. It replaces
// the saved script of that name, whose result tables and history stay.
func Save(ctx context.Context, s space.Space, script Script) ([]grid.Change, error) {
	plan := &grid.Plan{Name: script.Name}
	if err := script.checkOptions(); err != nil {
		return nil, err
	} else if err := checkStandsAlone(ctx, s, script.Name); err != nil {
		return nil, err
	} else if err := Add(ctx, plan, script); err != nil {
		return nil, err
	}
	return grid.Deploy(ctx, s, plan)
}

// Delete removes a saved script, with its result tables and its history.
func Delete(ctx context.Context, s space.Space, name string) ([]grid.Change, error) {
	if _, err := lookUp(ctx, s, name); err != nil {
		return nil, err
	} else if err := checkStandsAlone(ctx, s, name); err != nil {
		return nil, err
	}
	return grid.Undeploy(ctx, s, name)
}

// checkStandsAlone refuses a name under which saving or deleting would change
// more than that script.
func checkStandsAlone(ctx context.Context, s space.Space, name string) error {
	if declared, err := lookUp(ctx, s, name); err == nil && declared.Value.Deployment != name {
		return space.ErrConflict.Errorf("script %s belongs to deployment %s: change that descriptor, and deploy it again", name, declared.Value.Deployment)
	} else if err != nil && !errors.Is(err, space.ErrNotFound) {
		return err
	}
	deployed, err := space.Read[grid.Plan](ctx, s, space.WithUnique(name))
	if errors.Is(err, space.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	plan := &deployed.Value
	if len(plan.Services) != 1 || plan.Services[0].Kind != Kind || plan.Services[0].Name != name || len(plan.Declarations) != 1 || len(plan.Workers)+len(plan.Queues) > 0 {
		return space.ErrConflict.Errorf("deployment %s is more than one script of that name: change its descriptor, or use another name", name)
	}
	return nil
}

func lookUp(ctx context.Context, s space.Space, name string) (space.Item[declaration], error) {
	declared, err := space.Read[declaration](ctx, s, space.WithUnique(name))
	if errors.Is(err, space.ErrNotFound) {
		err = space.ErrNotFound.Errorf("there is no script %.80q; `space analytics list` lists them", name)
	}
	return declared, needsDeploy(err)
}

func needsDeploy(err error) error {
	if errors.Is(err, space.ErrDenied) {
		return space.ErrDenied.Errorf("the token lacks the deploy grant, which scripts need")
	}
	return err
}
