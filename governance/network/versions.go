package network

import (
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/rules"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// A layout is a network's stages. It is the configuration of its service.
type layout struct{ Stages []stage }

// A stage is one version of one node.
type stage struct {
	Node, Version string
	// Name is that of its queue, without the deployment's, and of its service
	// if it is a rule. Its worker has it too, once it is replaced.
	Name string
	// Queues are all its subscriptions, and Next those that it sends to.
	Queues   []string
	Next     []string `space:",omitempty"`
	Replaced bool     `space:",omitempty"`
}

const servicePrefix = "network."

func (l layout) service(network string) (grid.Service, error) {
	config, err := space.Marshal(l)
	return grid.Service{Kind: Kind, Name: servicePrefix + network, Config: config}, err
}

// layoutOf returns the layout of a plan's service. It is empty if there is none
// such.
func layoutOf(plan *grid.Plan, service string) (l layout, err error) {
	if i := serviceIndex(plan, Kind, service); i >= 0 {
		err = plan.Services[i].Config.Decode(&l)
	}
	return l, err
}

// store puts the layout in a detached plan. A network with no stages is removed.
func (l layout) store(plan *grid.Plan, service string) error {
	replacement, err := l.service(strings.TrimPrefix(service, servicePrefix))
	switch i := serviceIndex(plan, Kind, service); {
	case i < 0:
		plan.Services = append(plan.Services, replacement)
	case len(l.Stages) == 0:
		plan.Services = slices.Delete(plan.Services, i, i+1)
	default:
		plan.Services[i] = replacement
	}
	return err
}

func serviceIndex(plan *grid.Plan, kind, name string) int {
	return slices.IndexFunc(plan.Services, func(s grid.Service) bool { return s.Kind == kind && s.Name == name })
}

func (s *stage) queue(plan *grid.Plan) string { return plan.Owner(grid.Service{Name: s.Name}) }

// rule returns the stage's service, or nil if it is an action.
func (s *stage) rule(plan *grid.Plan) *grid.Service {
	if i := serviceIndex(plan, rules.Kind, s.Name); i >= 0 {
		return &plan.Services[i]
	}
	return nil
}

// detach gives a copy of a plan its own lists.
func detach(plan *grid.Plan) {
	plan.Workers, plan.Services, plan.Queues = slices.Clone(plan.Workers), slices.Clone(plan.Services), slices.Clone(plan.Queues)
}

// keepReplaced carries into next the stages that previous has and it lacks, cut
// off from the types that they subscribed to. A network that next lacks stays
// with only those.
func keepReplaced(previous, next *grid.Plan) error {
	if previous == nil {
		return nil
	}
	detach(next)
	for _, service := range previous.Services {
		if service.Kind != Kind {
			continue
		}
		was, err := layoutOf(previous, service.Name)
		if err != nil {
			return err
		}
		is, err := layoutOf(next, service.Name)
		if err != nil {
			return err
		}
		for _, s := range was.Stages {
			if !slices.ContainsFunc(is.Stages, func(other stage) bool { return other.Name == s.Name }) {
				s.Replaced = true
				is.Stages = append(is.Stages, s)
				s.carry(previous, next)
			} else if (s.rule(previous) == nil) != (s.rule(next) == nil) {
				return space.ErrConflict.Errorf("%s cannot change between rules and an action and keep its version", s.Name)
			}
		}
		if err := is.store(next, service.Name); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) carry(from, to *grid.Plan) {
	for _, q := range from.Queues {
		if slices.Contains(s.Queues, q.Name) {
			q.Templates = nil
			to.Queues = append(to.Queues, q)
		}
	}
	for _, service := range from.Services {
		if service.Name == s.Name {
			to.Services = append(to.Services, service)
		}
	}
	for _, spec := range from.Workers {
		if spec.Take.Queue == s.queue(from) {
			// The workers that it was placed by may be gone.
			spec.Name, spec.Requires, spec.Colocated, spec.Opposed, spec.Isolated = s.Name, nil, nil, nil, nil
			to.Workers = append(to.Workers, spec)
		}
	}
}

// drop removes a stage's parts from a detached plan.
func (s *stage) drop(plan *grid.Plan) {
	plan.Queues = slices.DeleteFunc(plan.Queues, func(q space.SubscribeOp) bool { return slices.Contains(s.Queues, q.Name) })
	plan.Services = slices.DeleteFunc(plan.Services, func(service grid.Service) bool { return service.Name == s.Name })
	plan.Workers = slices.DeleteFunc(plan.Workers, func(spec worker.Spec) bool { return spec.Take.Queue == s.queue(plan) })
}

// fed reports whether any stage sends to a queue.
func (l layout) fed(queue string) bool {
	return slices.ContainsFunc(l.Stages, func(s stage) bool { return slices.Contains(s.Next, queue) })
}
