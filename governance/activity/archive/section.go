package archive

import (
	"cmp"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const (
	minBudget        = 64 << 10
	registryActivity = "RegistryActivity"
)

// Section returns the activity section of a descriptor. An empty one starts the
// store and leaves its settings to other deployments.
func Section() descriptor.Section {
	return descriptor.Section{Key: "activity", Compile: func(d *descriptor.Doc, n *descriptor.Node) {
		n.Allow("retain", "budget")
		settings := Settings{Retain: n.Get("retain").Duration()}
		if budget := n.Get("budget"); budget != nil {
			bytes, err := humanize.ParseBytes(budget.Text())
			if err != nil || bytes < minBudget || bytes > math.MaxInt64 {
				budget.Errorf("budget must be a size such as 500MiB or 1GiB, and at least 64KiB, not %.40q", budget.Text())
			}
			settings.Budget = int64(bytes)
		}
		n.Check(Add(&d.Plan, settings))
	}}
}

// Add makes a plan run the store, and declare the standard types of activity
// that it does not declare itself. Unless settings are zero, all deployments
// that give any must agree on them; a zero field is then the default.
func Add(plan *grid.Plan, settings Settings) error {
	addService(plan)
	for _, t := range activity.Types() {
		if declares(plan, t.Name) {
			continue
		}
		if err := grid.Declare(plan, t.Name, t); err != nil {
			return err
		}
	}
	if settings == (Settings{}) {
		return nil
	}
	return grid.Declare(plan, Kind, Settings{cmp.Or(settings.Retain, DefaultRetain), cmp.Or(settings.Budget, DefaultBudget)})
}

func addService(plan *grid.Plan) {
	if !slices.ContainsFunc(plan.Services, func(s grid.Service) bool { return s.Kind == Kind }) {
		plan.Services = append(plan.Services, grid.Service{Kind: Kind, Name: Kind, Shared: true, Takes: []string{activity.Entries}})
	}
}

// AddIfNeeded adds the store to a finished plan that has lifecycles, or watches
// or extends a type of activity. The standard types come with it only if the
// plan uses them, since their names may mean something else in another.
func AddIfNeeded(plan *grid.Plan) error {
	var used []string
	for _, d := range plan.Declarations {
		switch d.Type {
		case "space.Lifecycle":
			used = append(used, registryActivity)
		case space.TypeEntries:
			used = append(used, d.Fields.Get("extends").Text())
		}
	}
	if slices.Contains(used, activity.Entries) {
		addService(plan)
	}
	watchesAll := false
	for _, q := range plan.Queues {
		for _, t := range q.Templates {
			used, watchesAll = append(used, t.Type), watchesAll || t.Type == activity.Entries
		}
	}
	if watchesAll || slices.ContainsFunc(used, func(name string) bool { return activity.IsStandard(name) && !declares(plan, name) }) {
		return Add(plan, Settings{})
	} else if slices.Contains(used, registryActivity) {
		addService(plan)
	}
	return nil
}

func declares(plan *grid.Plan, typeName string) bool {
	return slices.ContainsFunc(plan.Declarations, func(d grid.Declaration) bool { return d.Type == space.TypeEntries && d.Name == typeName })
}
