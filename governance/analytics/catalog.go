package analytics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/governance/analytics/internal/sqltext"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

// maxRefetches is how often a job starts again on data that was replaced while it
// was being copied.
const maxRefetches = 10

// A catalog finds the tables that one job names, and copies into its spool what
// the caller may read of them.
type catalog struct {
	// space reads the platform's entries, and caller has the rights that count.
	space, caller space.Space
	spool         *spool
	segments      *segmentCache
	// script names the script that is running, if any.
	script string
	// sources are the types that the job has read, itself or through results.
	sources []string

	// What has been looked up so far.
	declared map[string]space.Type
	stored   map[string]bool // the types that have segments
	types    []string
	readable map[string]error
	attached []string

	files, refetches int
}

// A Table is something that SQL can read.
type Table struct {
	Name string `json:"name"`
	// Script names the script whose result it is. It is empty for a type.
	Script string `json:"script,omitempty"`
}

// Tables lists the tables that Engine.Query would let caller read.
func Tables(ctx context.Context, s space.Space, caller string) ([]Table, error) {
	return (&catalog{space: s, caller: space.As(s, caller)}).tables(ctx)
}

func (c *catalog) tables(ctx context.Context) ([]Table, error) {
	if err := c.loadTypes(ctx); err != nil {
		return nil, err
	}
	scripts, err := c.scripts(ctx)
	tables := []Table{}
	add := func(table Table, sources ...string) {
		if refusal := c.mayRead(ctx, sources...); refusal == nil {
			tables = append(tables, table)
		} else if !errors.Is(refusal, space.ErrDenied) {
			err = refusal
		}
	}
	for _, name := range c.types {
		add(Table{Name: name}, name)
	}
	for _, script := range scripts {
		for _, name := range script.Results.Tables {
			add(Table{name, script.Script}, script.Results.Sources...)
		}
	}
	return tables, err
}

// listing returns the statement that stands for SHOW TABLES.
func (c *catalog) listing(ctx context.Context) (string, error) {
	tables, err := c.tables(ctx)
	rows := []string{"('', '')"}
	for _, t := range tables {
		rows = append(rows, fmt.Sprintf("(%s, nullif(%s, ''))", sqltext.Literal(t.Name), sqltext.Literal(t.Script)))
	}
	return "FROM (VALUES " + strings.Join(rows, ", ") + ") t(name, script) OFFSET 1", err
}

// loadTypes finds the types that are declared, or have entries, live or stored.
func (c *catalog) loadTypes(ctx context.Context) error {
	if c.declared != nil {
		return nil
	}
	reply, statsErr := space.Do(ctx, c.space, space.StatsOp{})
	declared, declaredErr := space.ReadAll[space.Type](ctx, c.space)
	if err := cmp.Or(statsErr, declaredErr); err != nil {
		return err
	}
	c.declared, c.stored, c.readable = map[string]space.Type{}, map[string]bool{}, map[string]error{}
	names := map[string]bool{}
	for _, t := range declared {
		c.declared[t.Value.Name], names[t.Value.Name] = t.Value, true
	}
	for _, t := range reply.Last().Stats.Types {
		names[t.Name] = true
	}
	// Stored activity outlasts the declaration that made its type an activity.
	for e, err := range space.Scan(ctx, c.space, space.ReadOp{Search: space.Find(space.Match(space.TypeOf[archive.Segment]()), 0)}) {
		if errors.Is(err, space.ErrDenied) {
			break
		} else if err != nil {
			return err
		}
		name := e.Fields.Get("type").Text()
		names[name], names[activityType], c.stored[name] = true, true, true
	}
	c.types = slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return strings.HasPrefix(name, "space.") })
	return nil
}

// isA reports whether a type is another, or one of its subtypes.
func (c *catalog) isA(name, super string) bool {
	for depth := 0; name != "" && name != super && depth < space.MaxDepth; depth++ {
		name = c.declared[name].Extends
	}
	return name == super
}

// mayRead has the space check that the caller may read each of types.
func (c *catalog) mayRead(ctx context.Context, types ...string) error {
	for _, name := range types {
		err, known := c.readable[name]
		if !known {
			_, err = space.Do(ctx, c.caller, space.CountOp{Templates: []space.Template{space.Match(name)}})
			c.readable[name] = err
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// scripts returns the states of the scripts, but for the running one.
func (c *catalog) scripts(ctx context.Context) (states []progress, _ error) {
	all, err := space.ReadAll[progress](ctx, c.space, space.Eq("kind", progressKind))
	if errors.Is(err, space.ErrDenied) {
		return nil, nil
	}
	for _, state := range all {
		if state.Value.Script != c.script {
			states = append(states, state.Value)
		}
	}
	return states, err
}

// define is the job's definer. A name is that of a type, of a result table, or
// SCRIPT.TABLE. Its case matters only where it tells two apart.
func (c *catalog) define(ctx context.Context, name string) ([]string, error) {
	if err := c.loadTypes(ctx); err != nil {
		return nil, err
	}
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		named := func(candidate string) bool { return same(candidate, name) }
		if i := slices.IndexFunc(c.types, named); i >= 0 {
			return c.defineType(ctx, c.types[i])
		} else if definition, err := c.defineResult(ctx, named); definition != nil || err != nil {
			return definition, err
		}
	}
	tables, err := c.tables(ctx)
	if err != nil {
		return nil, err
	}
	hint := "a type is one once it is declared or has entries"
	if len(tables) > 0 {
		names := make([]string, len(tables))
		for i, t := range tables {
			names[i] = t.Name
		}
		hint = fmt.Sprintf("%s; %.300s", hint, descriptor.Suggest(name, names))
	}
	return nil, space.ErrInvalid.Errorf("there is no table %.80q: %s", name, hint)
}

// defineResult defines the result table whose name passes named. It returns nil
// if there is none.
func (c *catalog) defineResult(ctx context.Context, named func(string) bool) ([]string, error) {
	scripts, err := c.scripts(ctx)
	if err != nil {
		return nil, err
	}
	var owner *progress
	var view []string
	for i := range scripts {
		script := &scripts[i]
		for _, table := range script.Results.Tables {
			if !named(table) && !named(script.Script+"."+table) {
				continue
			} else if owner != nil {
				return nil, space.ErrInvalid.Errorf("scripts %s and %s both have a table %s; name one as SCRIPT.TABLE", owner.Script, script.Script, table)
			}
			if owner = script; named(table) {
				view = []string{fmt.Sprintf("CREATE TEMP VIEW %s AS FROM %s.main.%[1]s", sqltext.Ident(table), sqltext.Ident(script.Script))}
			}
		}
	}
	if owner == nil || slices.Contains(c.attached, owner.Script) {
		return view, nil
	} else if err := c.mayRead(ctx, owner.Results.Sources...); err != nil {
		return nil, fmt.Errorf("the results of script %s come of types that cannot all be read: %w", owner.Script, err)
	}
	file := c.newFile()
	if err := owner.Results.fetch(ctx, c.space, c.spool.path(file)); errors.Is(err, space.ErrNotFound) && c.refetches < maxRefetches {
		c.refetches++
		return c.defineResult(ctx, named)
	} else if err != nil {
		return nil, err
	}
	c.attached, c.sources = append(c.attached, owner.Script), append(c.sources, owner.Results.Sources...)
	return append([]string{fmt.Sprintf("ATTACH %s AS %s (TYPE duckdb, READ_ONLY)", sqltext.Literal(file), sqltext.Ident(owner.Script))}, view...), nil
}

// newFile returns an unused name in the spool.
func (c *catalog) newFile() string {
	c.files++
	return fmt.Sprint("table", c.files)
}
