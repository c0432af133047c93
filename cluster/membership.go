package cluster

import (
	"cmp"
	"context"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/gossip"
	"github.com/tuplegrid/tuplegrid/cluster/replica"
	"github.com/tuplegrid/tuplegrid/space"
)

const upkeepInterval = 250 * time.Millisecond

// Version returns the version of this build.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	for _, module := range append(info.Deps, &info.Main) {
		if module.Path == "github.com/tuplegrid/tuplegrid" && module.Version != "" {
			return module.Version
		}
	}
	return "(devel)"
}

// A nodeRecord is what a member last said about itself.
type nodeRecord struct{ ID, Name, Version string }

func (nodeRecord) EntryType() string { return "space.Node" }

// maintain announces the node, catches up, and then keeps admin.url current.
func (n *Node) maintain(ctx context.Context) {
	for n.catchUp(ctx) != nil {
		if !sleep(ctx, upkeepInterval) {
			return
		}
	}
	if n.dir.self.Seeds != nil {
		n.dir.self.Seeds = nil
		n.report("cannot record that the node has joined", n.dir.saveIdentity())
	}
	n.gossip.Update(func(p *gossip.Peer) { p.Joining, p.CaughtUp = false, true })
	written := n.URL()
	n.report("cannot write "+AdminURLFile, n.writeAdminURL())
	close(n.caughtUp)
	for sleep(ctx, upkeepInterval) {
		if url := n.URL(); url != written {
			written = url
			n.report("cannot write "+AdminURLFile, n.writeAdminURL())
		}
	}
}

// catchUp writes through the leader, and waits for the write to arrive here.
func (n *Node) catchUp(ctx context.Context) error {
	put, err := space.Put(n.dir.self.ID, nodeRecord{n.dir.self.ID, n.config.Name, Version()})
	if err != nil {
		return err
	}
	reply, err := space.Do(ctx, space.OnPlatform(n.system), put)
	if err != nil {
		return err
	}
	return n.replica.CatchUp(ctx, reply.Clock)
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (n *Node) report(what string, err error) {
	if err != nil && !n.closing.Load() {
		n.config.Log.Warn(what, "error", err)
	}
}

func (n *Node) writeAdminURL() error { return n.dir.write(AdminURLFile, []byte(n.URL()+"\n")) }

// addresses returns this node's address, then the other members'.
func (n *Node) addresses() []string {
	addresses := []string{n.config.Advertise}
	for _, m := range n.replica.Members() {
		if !slices.Contains(addresses, m.Address) && m.ID != n.dir.self.ID {
			addresses = append(addresses, m.Address)
		}
	}
	return addresses
}

// admitPeers has the leader act on gossip: a joining node becomes a learner,
// and a voter once it has caught up, and a member may change its address.
func (n *Node) admitPeers(term *replica.Term) {
	for {
		for _, peer := range n.gossip.Alive() {
			members := n.replica.Members()
			wanted := replica.Member{ID: peer.ID, Address: peer.Address}
			i := slices.IndexFunc(members, func(m replica.Member) bool { return m.ID == peer.ID })
			if wanted.Voter = i >= 0 && (members[i].Voter || peer.CaughtUp); i < 0 && peer.Joining || i >= 0 && members[i] != wanted {
				n.report("cannot admit "+peer.Address, n.replica.SetMember(term, wanted))
			}
		}
		select {
		case <-term.Context().Done():
			return
		case <-n.gossip.Changed():
		case <-time.After(4 * upkeepInterval):
		}
	}
}

// Members describes the cluster, as this node sees it.
func (n *Node) Members(ctx context.Context) ([]api.Member, error) {
	records, err := space.ReadAll[nodeRecord](ctx, n.system)
	if err != nil {
		return nil, err
	}
	byID := map[string]nodeRecord{}
	for _, r := range records {
		byID[r.Value.ID] = r.Value
	}
	var members []api.Member
	alive, leader := n.gossip.Alive(), n.replica.Leader()
	for _, m := range n.replica.Members() {
		member := api.Member{
			Name: cmp.Or(byID[m.ID].Name, m.Address), Address: m.Address, Role: api.Follower, Version: byID[m.ID].Version, ID: m.ID,
			Alive: slices.ContainsFunc(alive, func(p gossip.Peer) bool { return p.ID == m.ID }),
		}
		if m.ID == leader.ID {
			member.Role, member.Alive = api.Leader, true
		} else if !m.Voter {
			member.Role = api.Learner
		}
		members = append(members, member)
	}
	return members, nil
}
