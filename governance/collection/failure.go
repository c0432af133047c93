package collection

import (
	"context"
	"fmt"

	"github.com/tuplegrid/tuplegrid/space"
)

// count notes a failure for status.
func (k *keeper) count(err error) {
	state := &k.state.Value
	state.Skipped, state.Failure, state.FailedAt = state.Skipped+1, fmt.Sprintf("%.500s", err), k.clock
}

// failed dooms an entry of the queue, if there is an error.
func (k *keeper) failed(entry space.ID, err error) bool {
	if err != nil {
		k.count(err)
		k.failures[entry] = k.state.Value.Failure
	}
	return err != nil
}

// reject dooms an arrival. One that comes of a group has no entry to be dead, so
// it is queued as one, of the items' type, and fails again as that.
func (k *keeper) reject(a arrival, err error) {
	if a.entry == 0 {
		k.ops = append(k.ops, space.SendOp{Queue: k.state.Value.Owner, Type: k.items, Fields: a.fields})
	} else {
		k.failed(a.entry, err)
	}
}

// settle adds the operations that drop entries from the queue, or make them dead.
//
// It names each, since a trim would also drop one that has been revived since
// the read. Only a claimed entry can die, so it claims those. If the commit does
// not follow, they return when the claims lapse.
func (k *keeper) settle(ctx context.Context, entries []space.Entry) error {
	owner := k.state.Value.Owner
	claims := []space.Op{space.CheckOp{ID: k.state.ID, Version: k.state.Version}}
	ops := make([]space.Op, 0, len(entries)+len(k.ops))
	for i := range entries {
		if id := entries[i].ID; k.failures[id] == "" {
			ops = append(ops, space.CancelOp{ID: id})
		} else {
			claims = append(claims, space.ClaimOp{Search: space.Search{Templates: []space.Template{{Queue: owner, ID: id}}, Required: true}, Worker: owner})
		}
	}
	if len(claims) > 1 {
		reply, err := space.Do(ctx, k.space, claims...)
		if err != nil {
			return err
		}
		for _, result := range reply.Results[1:] {
			e := &result.Entries[0]
			ops = append(ops, space.FailOp{Claim: e.Claim(), Error: k.failures[e.ID], Permanent: true})
		}
	}
	clear(k.failures)
	k.ops = append(ops, k.ops...) // first, to make room in the queue
	return nil
}
