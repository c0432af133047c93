package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/replica"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// handOver stops the leader's duties while their last commands can still commit,
// and then spares the clients an election's wait.
func (n *Node) handOver() error {
	n.resign()
	n.leading.Lock()
	defer n.leading.Unlock()
	if ctx := n.replica.Context(); ctx.Err() == nil {
		if err := n.replica.HandOver(ctx); err != nil {
			n.warn("cannot hand over leadership, so the others will elect a leader", "error", err)
		}
	}
	return nil
}

// host runs the workers that are placed on this node.
func (n *Node) host(ctx context.Context) {
	done := make(chan struct{})
	defer close(done)
	context.AfterFunc(ctx, func() { n.giveUpWithoutLeader(done) })
	host := grid.Host{
		Name: n.config.Name, Labels: n.config.Labels, Handlers: n.config.Handlers, Log: n.config.Log,
		Private: append([]string{n.dir.path}, n.config.Private...), Unconfined: n.config.Unconfined, HoldsAdmin: true,
	}
	if err := host.Run(ctx, n.system); err != nil {
		n.config.Log.Error("cannot host workers", "error", err)
	}
}

// giveUpWithoutLeader fails the calls of draining workers if they cannot be
// answered, as when a whole cluster is being stopped.
func (n *Node) giveUpWithoutLeader(drained <-chan struct{}) {
	for misses := 0; misses < 3; {
		select {
		case <-drained:
			return
		case <-time.After(upkeepInterval):
		}
		if misses++; n.replica.Leader().ID != "" && n.replica.Context().Err() == nil {
			misses = 0
		}
	}
	n.system.Close()
}

// lead does what only the leader does, for one term.
func (n *Node) lead(term *replica.Term) {
	ctx, stop := context.WithCancel(term.Context())
	defer stop()
	defer context.AfterFunc(n.resigned, stop)()
	select {
	case <-n.wired:
	case <-ctx.Done():
	}
	if ctx.Err() != nil || n.resigned.Err() != nil {
		return
	}
	n.leading.Lock()
	defer n.leading.Unlock()
	// A session of its own, so that nothing is sent again in a later term.
	s := n.connect()
	defer s.Close()
	defer context.AfterFunc(term.Context(), s.Close)()
	var tasks sync.WaitGroup
	defer tasks.Wait()
	for what, duty := range map[string]func() error{
		"cannot admit a node":          func() error { return n.admitPeers(ctx, term, s) },
		"cannot remove a node":         func() error { return n.carryOutRemovals(ctx, term, s) },
		"cannot keep the audit record": func() error { return keepAudit(ctx, s) },
	} {
		tasks.Go(func() {
			for err := duty(); sleep(ctx, upkeepInterval); err = duty() {
				n.report(what, err)
			}
		})
	}
	coordinator := grid.Coordinator{Name: n.config.Name, Services: n.services(), Log: n.config.Log}
	if err := coordinator.Run(ctx, s); err != nil {
		n.config.Log.Error("cannot run the built-in workers", "error", err)
	}
}
