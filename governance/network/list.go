package network

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// A Network describes one that is deployed.
type Network struct {
	Deployment string `json:"deployment"`
	Name       string `json:"name"`
	// Nodes lists the current ones, each after its sources, then the replaced.
	Nodes []Node `json:"nodes"`
}

// A Node describes one version of a node.
type Node struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Replaced versions get no new entries, and go once they are empty.
	Replaced bool `json:"replaced,omitempty"`
	// Worker is its name in status.
	Worker string `json:"worker"`
	// Processor is "rules", the kind of its action, or empty.
	Processor string `json:"processor,omitempty"`
	// From lists the templates that it subscribes to, and After the nodes that
	// send to it, as NAME@VERSION.
	From  []string `json:"from,omitempty"`
	After []string `json:"after,omitempty"`
	// Write lists the types under which an action's results are written.
	Write   []string `json:"write,omitempty"`
	Backlog int64    `json:"backlog"`
	Dead    int64    `json:"dead"`
}

// List describes the deployed networks. It needs the rights that grid.Status
// does.
func List(ctx context.Context, s space.Space) ([]Network, error) {
	all, err := grid.Status(ctx, s, "")
	if err != nil {
		return nil, err
	}
	return Describe(ctx, s, all)
}

// Describe is List for a caller that already has the status of all workers.
func Describe(ctx context.Context, s space.Space, all []grid.WorkerStatus) ([]Network, error) {
	status := map[string]grid.WorkerStatus{}
	for _, w := range all {
		status[w.Deployment+"/"+w.Name] = w
	}
	deployed, err := space.ReadAll[grid.Plan](ctx, s)
	networks := []Network{}
	for _, d := range deployed {
		plan := &d.Value
		for _, service := range plan.Services {
			l, err := layoutOf(plan, service.Name)
			if err != nil {
				return nil, err
			} else if service.Kind != Kind {
				continue
			}
			network := Network{Deployment: plan.Name, Name: strings.TrimPrefix(service.Name, servicePrefix)}
			for _, s := range l.Stages {
				node := l.describe(&s, plan)
				node.Backlog, node.Dead = status[plan.Name+"/"+node.Worker].Backlog, status[plan.Name+"/"+node.Worker].Dead
				network.Nodes = append(network.Nodes, node)
			}
			networks = append(networks, network)
		}
	}
	slices.SortFunc(networks, func(a, b Network) int {
		return cmp.Or(strings.Compare(a.Deployment, b.Deployment), strings.Compare(a.Name, b.Name))
	})
	return networks, err
}

func (l layout) describe(s *stage, plan *grid.Plan) Node {
	node, queue := Node{Name: s.Node, Version: s.Version, Replaced: s.Replaced, Worker: s.Name, Processor: "rules"}, s.queue(plan)
	for _, spec := range plan.Workers {
		if spec.Take.Queue == queue {
			node.Worker, node.Processor, node.Write = spec.Name, spec.Action.Kind(), spec.Relay.Write
		}
	}
	if i := slices.IndexFunc(plan.Queues, func(q space.SubscribeOp) bool { return q.Name == queue }); i >= 0 {
		for _, t := range plan.Queues[i].Templates {
			node.From = append(node.From, t.String())
		}
	}
	for _, other := range l.Stages {
		if slices.Contains(other.Next, queue) {
			node.After = append(node.After, other.Node+"@"+other.Version)
		}
	}
	return node
}
