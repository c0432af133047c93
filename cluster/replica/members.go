package replica

import (
	"time"

	"github.com/hashicorp/raft"
)

const changeTimeout = 5 * time.Second

// A Member is a node in the Raft configuration.
type Member struct {
	ID, Address string
	// Voter is false for a learner.
	Voter bool
}

// Members returns the latest configuration that this node has seen.
func (r *Replica) Members() []Member {
	var members []Member
	for _, s := range r.raft.GetConfiguration().Configuration().Servers {
		members = append(members, Member{string(s.ID), string(s.Address), s.Suffrage == raft.Voter})
	}
	return members
}

func voters(members []Member) (n int) {
	for _, m := range members {
		if m.Voter {
			n++
		}
	}
	return n
}

// Leader returns the leader, as far as this node knows. It is zero if unknown.
func (r *Replica) Leader() Member {
	address, id := r.raft.LeaderWithID()
	return Member{ID: string(id), Address: string(address), Voter: id != ""}
}

// SetMember adds a member, promotes it, or changes its address.
func (r *Replica) SetMember(t *Term, m Member) error {
	id, address := raft.ServerID(m.ID), raft.ServerAddress(m.Address)
	if !m.Voter {
		return r.await(r.raft.AddNonvoter(id, address, 0, changeTimeout))
	}
	if m.ID != r.config.ID {
		r.machine.mu.Lock()
		t.soleVoter = false
		r.machine.mu.Unlock()
	}
	return r.await(r.raft.AddVoter(id, address, 0, changeTimeout))
}
