package storage

import (
	"sync"
	"sync/atomic"
)

// An overlap lets a leader sync an append while its followers do, which halves
// the syncs that a command waits for (section 10.2.1 of Ongaro's thesis). Raft
// takes the append for durable at once, so all that depends on that must wait:
//
//   - A follower's confirmation, which would commit it. See Storage.Synced.
//   - The next append, since raft-wal expects only the last to be torn.
//   - A change of state, which seals a segment or precedes any answer to
//     another leader.
type overlap struct {
	// wanted is set during an append that may overlap, to what follows its sync.
	wanted  func()
	pending atomic.Pointer[func() error]
}

// run runs an append's sync, in the background if that is wanted.
func (o *overlap) run(syncFile func() error) error {
	then := o.wanted
	if then == nil {
		return syncFile()
	}
	once := sync.OnceValue(func() error {
		err := syncFile()
		if err == nil {
			then()
		}
		return err
	})
	o.pending.Store(&once)
	go once() //nolint:errcheck // every waiter gets the error
	return nil
}

func (o *overlap) synced() func() error {
	if pending := o.pending.Load(); pending != nil {
		return *pending
	}
	return func() error { return nil }
}

func (o *overlap) wait() error { return o.synced()() }
