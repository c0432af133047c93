package replica

import (
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/store"
)

// A clock estimates the space's time on this node, so that it can carry on
// from the last leader without trusting either's wall clock.
type clock struct {
	wall   func() time.Time
	origin time.Time // for monotonic readings
	// offset is a lower bound on the space's time at origin.
	offset space.Instant
	// current is set once the node has caught up. It has then seen a batch just
	// after its commit, so offset is close.
	current bool
}

func (c *clock) now() store.Stamp {
	return store.Stamp{Clock: c.offset.Add(time.Since(c.origin)), Wall: c.wall().UnixNano()}
}

func (c *clock) observe(committed store.Stamp) {
	c.offset = max(c.offset, committed.Clock.Add(-time.Since(c.origin)))
}

// takeOver prepares to lead after last. A node that has only replayed old
// batches has nothing but the wall clock to tell it how long ago they were.
func (c *clock) takeOver(last store.Stamp) {
	if c.current {
		return
	}
	c.current = true
	c.observe(store.Stamp{Clock: last.Clock.Add(max(time.Duration(c.wall().UnixNano()-last.Wall), 0))})
}
