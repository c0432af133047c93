package replica

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

const (
	changeTimeout = 5 * time.Second
	probeTimeout  = time.Second
)

// A Member is a node in the Raft configuration.
type Member struct {
	ID, Address string
	// Voter is false for a learner.
	Voter bool
}

// Members returns the latest configuration that this node has seen. It is empty
// until the node has founded a cluster or been admitted to one.
func (r *Replica) Members() []Member {
	var members []Member
	for _, s := range r.raft.GetConfiguration().Configuration().Servers {
		members = append(members, Member{string(s.ID), string(s.Address), s.Suffrage == raft.Voter})
	}
	return members
}

// Member returns the member with an ID, which is zero if there is none.
func (r *Replica) Member(id string) Member {
	for _, m := range r.Members() {
		if m.ID == id {
			return m
		}
	}
	return Member{}
}

// Voters returns the members that vote.
func (r *Replica) Voters() []Member {
	return slices.DeleteFunc(r.Members(), func(m Member) bool { return !m.Voter })
}

func (r *Replica) isSoleVoter() bool {
	voters := r.Voters()
	return len(voters) == 1 && voters[0].ID == r.config.ID
}

func configurationOf(voters ...Member) (c raft.Configuration) {
	for _, m := range voters {
		c.Servers = append(c.Servers, raft.Server{ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.Address)})
	}
	return c
}

// Leader returns the leader, as far as this node knows. It is zero if unknown.
func (r *Replica) Leader() Member {
	address, id := r.raft.LeaderWithID()
	return Member{ID: string(id), Address: string(address), Voter: id != ""}
}

// Found starts a new cluster of these voters, unless the replica has a log. Only
// one of them may call it.
func (r *Replica) Found(voters ...Member) error {
	if len(r.Members()) > 0 {
		return nil
	} else if err := r.await(r.raft.BootstrapCluster(configurationOf(voters...))); err != nil {
		return err
	}
	return r.hurryIfAlone()
}

// hurryIfAlone has a sole voter elect itself without waiting to hear from a
// leader. Shortening the timeout is what makes raft check it at once.
func (r *Replica) hurryIfAlone() error {
	if !r.isSoleVoter() {
		return nil
	}
	usual := r.raft.ReloadableConfig()
	longer := usual
	longer.HeartbeatTimeout++
	longer.ElectionTimeout++
	return errors.Join(r.raft.ReloadConfig(longer), r.raft.ReloadConfig(usual))
}

// SetMember adds a member, promotes it, or changes its address.
func (r *Replica) SetMember(t *Term, m Member) error {
	add := r.raft.AddNonvoter
	if m.Voter {
		add = r.raft.AddVoter
	}
	return r.changeMembers(t, func() raft.Future { return add(raft.ServerID(m.ID), raft.ServerAddress(m.Address), 0, changeTimeout) })
}

// RemoveMember removes a member. If that is this node, the term ends.
func (r *Replica) RemoveMember(t *Term, id string) error {
	return r.changeMembers(t, func() raft.Future { return r.raft.RemoveServer(raft.ServerID(id), 0, changeTimeout) })
}

// changeMembers sends queries through the log for as long as another node might
// come to lead.
func (r *Replica) changeMembers(t *Term, change func() raft.Future) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	if err := t.ctx.Err(); err != nil {
		return err
	}
	r.machine.setSoleVoter(false)
	err := r.await(change())
	r.machine.setSoleVoter(err == nil && r.isSoleVoter())
	return err
}

// Answers reports whether a member is up, and is who it is taken to be.
func (r *Replica) Answers(ctx context.Context, m Member) bool {
	if m.ID == r.config.ID {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := r.config.Network.Dial(ctx, m.ID, m.Address)
	if err == nil {
		_ = conn.Close() // nothing was sent
	}
	return err == nil
}

// Lag returns how many entries of the log a follower lacks. Only the leader knows.
func (r *Replica) Lag(id string) (entries uint64, known bool) {
	if r.Term() == nil || id == r.config.ID {
		return 0, false
	}
	stored, _ := r.transport.logEnds.Load(raft.ServerID(id))
	end, _ := stored.(uint64)
	return max(r.raft.LastIndex(), end) - end, true
}

// replicatesTo reports whether this node still leads a term that has the member.
func (r *Replica) replicatesTo(id, address string, term uint64) bool {
	<-r.started
	return r.leads(term) && r.Member(id).Address == address
}

// HandOver has another voter lead, if this node does and one is up. The node
// must close next: a transfer that is interrupted can leave raft refusing all
// writes in a later term.
func (r *Replica) HandOver(ctx context.Context) error {
	voters := r.Voters()
	slices.SortStableFunc(voters, func(a, b Member) int {
		lagOfA, _ := r.Lag(a.ID)
		lagOfB, _ := r.Lag(b.ID)
		return int(lagOfA) - int(lagOfB)
	})
	var err error
	for _, m := range voters {
		if r.raft.State() != raft.Leader || m.ID == r.config.ID || !r.Answers(ctx, m) {
			continue
		} else if err = r.await(r.raft.LeadershipTransferToServer(raft.ServerID(m.ID), raft.ServerAddress(m.Address))); err != nil {
			continue
		}
		// The successor may need this node's vote.
		for deadline := time.Now().Add(heartbeatTimeout); r.Leader().ID == "" && time.Now().Before(deadline); {
			time.Sleep(5 * time.Millisecond)
		}
		return nil
	}
	return err
}
