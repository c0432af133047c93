package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/cluster/replica"
	"github.com/tuplegrid/tuplegrid/space"
)

// ErrRemoved is why a node stops once it is no longer a member.
var ErrRemoved = errors.New("this node was removed from its cluster")

const removalTimeout = 15 * time.Second

// A removal asks the leader to remove a member, from whichever node. It stays
// once it is done, to tell the node and to keep it out.
type removal struct {
	ID   string
	Done bool
}

func (removal) EntryType() string { return "space.Removal" }

// Remove removes the member with a name, address or ID from the cluster. That
// node stops, now or when it is next started. Remove refuses if the voters that
// remain would have no majority up.
func (n *Node) Remove(ctx context.Context, member string) error {
	return n.remove(ctx, AdminName, member)
}

func (n *Node) remove(ctx context.Context, by, name string) error {
	members, err := n.Members(ctx)
	if err != nil {
		return err
	}
	named := slices.DeleteFunc(members, func(m api.Member) bool { return m.Name != name && m.Address != name && m.ID != name })
	if len(named) == 0 {
		return space.ErrNotFound.Errorf("there is no node %.80q; `space cluster status` lists them", name)
	} else if len(named) > 1 {
		return space.ErrInvalid.Errorf("%d nodes are called %.80q: give an address or an id", len(named), name)
	}
	target := named[0]
	if err := n.checkRemoval(ctx, target.ID); err != nil {
		return err
	}
	request, err := space.Put(target.ID, removal{ID: target.ID})
	if err != nil {
		return err
	}
	done := space.ReadOp{Search: space.Find(space.Match(request.Type, space.Eq("id", target.ID), space.Eq("done", true)), 1)}
	reply, err := space.OnPlatform(n.system).Do(ctx, space.Command{Ops: []space.Op{request, actOp(by, "remove node", target.Name), done}, Wait: removalTimeout})
	if err == nil && len(reply.Last().Entries) == 0 {
		return space.ErrUnavailable.Errorf("%s has not been removed yet; see `space cluster status`", target.Name)
	}
	return err
}

func (n *Node) checkRemoval(ctx context.Context, id string) error {
	remaining := slices.DeleteFunc(n.replica.Voters(), func(m replica.Member) bool { return m.ID == id })
	up := slices.DeleteFunc(slices.Clone(remaining), func(m replica.Member) bool { return !n.replica.Answers(ctx, m) })
	if len(remaining) == 0 {
		return space.ErrConflict.Errorf("the last voter cannot be removed")
	} else if 2*len(up) <= len(remaining) {
		return space.ErrConflict.Errorf("only %d of the %d voters that would remain are up, which is no majority: start or remove the others first", len(up), len(remaining))
	}
	return nil
}

// carryOutRemovals is the leader's half of Remove. It runs until it fails.
func (n *Node) carryOutRemovals(ctx context.Context, term *replica.Term, s space.Space) error {
	for {
		request, err := space.Read[removal](ctx, s, space.Eq("done", false), space.Wait(space.Forever))
		if err != nil {
			return err
		}
		if refusal := n.checkRemoval(ctx, request.Value.ID); refusal == nil {
			err = n.expel(ctx, term, s, request.Value.ID)
		} else {
			n.report("a removal is no longer safe, and was dropped", refusal)
			_, err = space.Do(ctx, space.OnPlatform(s), space.CancelOp{ID: request.ID})
		}
		if err != nil {
			return err
		}
	}
}

// expel removes a member. If that is this node, the next leader finishes the job.
func (n *Node) expel(ctx context.Context, term *replica.Term, s space.Space, id string, also ...space.Op) error {
	done, err := space.Put(id, removal{ID: id, Done: true})
	if n.replica.Member(id).ID != "" {
		err = cmp.Or(err, n.replica.RemoveMember(term, id))
	}
	if err != nil {
		return err
	}
	forget := space.ClearOp{Templates: []space.Template{{Type: space.TypeOf[nodeRecord](), Unique: id}}}
	_, err = space.Do(ctx, space.OnPlatform(s), append(also, done, forget)...)
	return err
}

func isRemoved(ctx context.Context, s space.Space, id string) bool {
	found, err := space.Read[removal](ctx, s, space.WithUnique(id))
	return err == nil && found.Value.Done
}

// stopIfRemoved asks the leader, whenever this node seems to have been left out.
func (n *Node) stopIfRemoved(ctx context.Context) {
	for sleep(ctx, 2*upkeepInterval) {
		if leftOut := n.replica.Member(n.id).ID == "" || n.replica.Leader().ID == ""; leftOut && isRemoved(ctx, n.system, n.id) {
			n.replica.Fail(fmt.Errorf("%w; to add it again, start it with an empty directory in place of %s, and --join or --peers", ErrRemoved, n.dir.path))
			return
		}
	}
}
