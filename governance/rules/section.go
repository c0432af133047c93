package rules

import (
	"path"
	"regexp"
	"slices"
	"strconv"

	"github.com/tuplegrid/tuplegrid/governance/cep/vepl"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Section returns the rules section of a descriptor.
func Section() descriptor.Section {
	return descriptor.Section{Key: "rules", Compile: func(d *descriptor.Doc, section *descriptor.Node) {
		for name, n := range section.Pairs() {
			d.Fail(Add(&d.Plan, name.Name(), Read(d, n)))
		}
	}}
}

// Formats returns the formats that deploy a rule file by itself, by extension.
func Formats() map[string]descriptor.Format {
	format := func(d *descriptor.Doc, data []byte) {
		d.Fail(Add(&d.Plan, d.Plan.Name, Rule{File: path.Base(d.File), Source: descriptor.Text(data), Consume: d.Consume}))
	}
	return map[string]descriptor.Format{siddhiExtension: format, veplExtension: format}
}

// Read reads a rule's short form, the name of its file, or its long form.
func Read(d *descriptor.Doc, n *descriptor.Node) (rule Rule) {
	file := n
	if n.IsMapping() {
		file = n.Allow("file", "context", "publish", "consume", "clock", "max_state").Need("file")
		rule.Publish, rule.Consume = n.Get("publish").Texts(), n.Get("consume").Texts()
		if context := n.Get("context"); context != nil {
			var err error
			rule.Context, err = vepl.ParseContext(context.Text())
			context.Check(err)
		}
		readClock(&rule, n.Get("clock"))
		rule.MaxState = readSize(n.Get("max_state"))
	}
	if file != nil {
		data, err := d.ReadFile(file.Text())
		file.Check(err)
		rule.File, rule.Source = file.Text(), descriptor.Text(data)
	}
	return rule
}

// readClock reads commit, event, or {field, lateness, idle}.
func readClock(rule *Rule, n *descriptor.Node) {
	switch clock := &rule.EventTime; {
	case n == nil:
	case n.IsMapping():
		clock.Field = n.Allow("field", "lateness", "idle").Need("field").Text()
		clock.Lateness, clock.Idle = n.Get("lateness").Duration(), n.Get("idle").Duration()
	case n.Text() == "event":
		clock.Field = "time"
	case n.Text() != "commit":
		n.Errorf("the clock is commit, event (the field time), or {field: NAME, lateness: 5s}")
	}
}

var sizePattern = regexp.MustCompile(`^([1-9]\d{0,8}) ?([KMG])iB$`)

func readSize(n *descriptor.Node) int64 {
	if n == nil {
		return 0
	}
	parts := sizePattern.FindStringSubmatch(n.Text())
	if parts == nil {
		n.Errorf("expected a size such as 512KiB, 64MiB or 1GiB")
		return 0
	}
	size, _ := strconv.ParseInt(parts[1], 10, 64) // it is at most nine digits
	return size << map[string]int{"K": 10, "M": 20, "G": 30}[parts[2]]
}

// Add adds a rule to a plan: one service and, last, the queue of its Owner.
func Add(plan *grid.Plan, name string, rule Rule) error {
	program, err := rule.deployable()
	if err != nil {
		return err
	}
	service := grid.Service{Kind: Kind, Name: name}
	queue := space.SubscribeOp{Name: plan.Owner(service), Templates: templatesOf(program.Inputs)}
	if len(program.Tracked) > 0 {
		// Entries that are already there would be old news to an atomic event.
		atomic := slices.DeleteFunc(slices.Clone(program.Inputs), func(input string) bool { return slices.Contains(program.Tracked, input) })
		queue.Templates = templatesOf(slices.Concat(program.Tracked, atomic))
		queue.On, queue.Existing, queue.NewOnly = space.Arrivals|space.Removals, true, len(atomic)
	}
	queue.Consume = !slices.ContainsFunc(program.Inputs, func(input string) bool { return !slices.Contains(rule.Consume, input) })
	if len(rule.Consume) > 0 && !queue.Consume {
		// This one only drops originals, which never live to die.
		plan.Queues = append(plan.Queues, space.SubscribeOp{Name: queue.Name + "/consume", Templates: templatesOf(rule.Consume), On: space.Died, Consume: true})
	}
	service.Config, err = space.Marshal(struct {
		Rule
		wiring
	}{rule, wiring{program.Inputs, program.Outputs}})
	plan.Services, plan.Queues = append(plan.Services, service), append(plan.Queues, queue)
	return err
}

func templatesOf(types []string) (templates []space.Template) {
	for _, name := range types {
		templates = append(templates, space.Match(name))
	}
	return templates
}
