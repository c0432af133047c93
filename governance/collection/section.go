package collection

import (
	"regexp"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const (
	mostItems     = 100_000_000
	leastInterval = 10 * time.Millisecond
)

// Section returns the collections section of a descriptor.
func Section() descriptor.Section { return descriptor.Section{Key: "collections", Compile: compile} }

func compile(d *descriptor.Doc, section *descriptor.Node) {
	for name, n := range section.Pairs() {
		def := Definition{Name: name.Name(), Deployment: d.Plan.Name}
		if parent := n.Get("parent"); parent != nil {
			def.Parent, def.Where = parent.Name(), n.Allow("parent", "where").Need("where").Text()
			checkDerived(section, n)
		} else {
			compileStored(d, n, &def)
		}
		name.Check(grid.Declare(&d.Plan, def.Name, def))
	}
}

func checkDerived(section, n *descriptor.Node) {
	if where := n.Get("where"); where != nil {
		_, err := Compile(where.Text())
		where.Check(err)
	}
	for ancestor, depth := n, 0; ancestor.Get("parent") != nil; depth++ {
		if ancestor = section.Get(ancestor.Get("parent").Text()); depth == maxDerivation {
			n.Errorf("a collection cannot derive from itself, nor through more than %d parents", maxDerivation)
			return
		}
	}
}

func compileStored(d *descriptor.Doc, n *descriptor.Node, def *Definition) {
	n.Allow("from", "consume", "when", "aggregate", "key", "set", "remove", "maintain", "max_items", "max_age", "warn_above", "parent")
	service := grid.Service{Kind: Kind, Name: "collection." + def.Name, Types: []string{itemType(def.Name)}}
	queue := space.SubscribeOp{Name: d.Plan.Owner(service), Consume: n.Get("consume").Bool()}
	for _, from := range n.Need("from").Items() {
		queue.Templates = append(queue.Templates, d.Template(from))
	}
	// Fields can be checked only where they come from a single type.
	in := scope{doc: d, more: []string{typeField}}
	if len(queue.Templates) == 1 {
		in.typeName = queue.Templates[0].Type
	} else if len(queue.Templates) == 0 {
		n.Errorf("from needs a type")
	}
	def.When = in.expr(n.Get("when"))
	if aggregate := n.Get("aggregate"); aggregate != nil {
		def.Aggregate, in = in.aggregate(aggregate), scope{doc: d}
	}
	for _, key := range n.Get("key").Items() {
		def.Key = append(def.Key, in.expr(key))
	}
	if len(def.Key) > 0 {
		in.more = append(in.more, oldField)
	}
	def.Edit = in.edit(n)
	if maintain := n.Get("maintain").Allow("every", "set", "remove"); maintain != nil {
		def.Maintain = &Maintenance{interval(maintain), in.edit(maintain)}
	}
	def.MaxItems, def.MaxAge, def.WarnAbove = n.Get("max_items").Int(1, mostItems), space.Duration(n.Get("max_age").Duration()), n.Get("warn_above").Int(1, mostItems)
	if len(def.Key) == 0 && def.MaxItems == 0 && def.MaxAge == 0 {
		def.MaxItems = DefaultMaxItems
	}
	config, err := space.Marshal(def)
	n.Check(err)
	service.Config = config
	d.Plan.Services, d.Plan.Queues = append(d.Plan.Services, service), append(d.Plan.Queues, queue)
}

func interval(n *descriptor.Node) space.Duration {
	every := n.Need("every").Duration()
	if every < leastInterval {
		n.Errorf("every must be at least %s", leastInterval)
	}
	return space.Duration(every)
}

// A scope is the fields that expressions may name.
type scope struct {
	doc      *descriptor.Doc
	typeName string
	more     []string
}

func (s *scope) expr(n *descriptor.Node) string { return s.doc.Expr(n, s.typeName, s.more...) }

func (s *scope) edit(n *descriptor.Node) (e Edit) {
	for field, value := range n.Get("set").Pairs() {
		e.Set = append(e.Set, worker.Assignment{Field: field.Text(), Expr: s.expr(value)})
		s.more = append(s.more, field.Text())
	}
	e.Remove = s.expr(n.Get("remove"))
	return e
}

var foldPattern = regexp.MustCompile(`(?s)^\s*(\w+)\((.*)\)\s*$`)

func (s *scope) aggregate(n *descriptor.Node) *Aggregate {
	a := &Aggregate{Every: interval(n.Allow("every", "by", "set")), By: n.Get("by").Texts()}
	for _, field := range n.Get("by").Items() {
		s.checkFields(field, field.Text())
	}
	for field, value := range n.Need("set").Pairs() {
		call := foldPattern.FindStringSubmatch(value.Text())
		switch {
		case call == nil:
			value.Errorf("%s must be a call such as count() or avg(duration), not %.60q", field.Text(), value.Text())
			continue
		case !slices.Contains(foldFunctions, call[1]):
			value.Errorf("there is no aggregate function %.40q; %s", call[1], descriptor.Suggest(call[1], foldFunctions))
		case call[2] == "" && call[1] != "count":
			value.Errorf("%s needs an expression, as in %[1]s(duration)", call[1])
		case call[2] != "":
			s.checkFields(value, call[2])
		}
		a.Folds = append(a.Folds, Fold{Field: field.Text(), Function: call[1], Expr: call[2]})
	}
	return a
}

// checkFields is expr for an expression that is only a part of its node.
func (s *scope) checkFields(n *descriptor.Node, source string) {
	compiled, err := optionalExpr(source)
	if n.Check(err); compiled == nil {
		return
	}
	for _, field := range compiled.Fields() {
		if !slices.Contains(s.more, field) {
			s.doc.CheckField(n, s.typeName, field)
		}
	}
}
