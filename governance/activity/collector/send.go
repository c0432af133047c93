package collector

import (
	"context"
	"errors"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/space"
)

const retryDelay = 250 * time.Millisecond

// send stores batches, one at a time so that they stay in order, until ctx ends.
func (c *Collector) send(ctx context.Context) {
	defer close(c.done)
	for batch := c.nextBatch(ctx); len(batch) > 0; batch = c.nextBatch(ctx) {
		c.store(ctx, batch)
		clear(batch) // the queue shares its array
	}
}

// nextBatch waits for a batch to be due. Once ctx has ended it returns what is
// left, and then nothing.
func (c *Collector) nextBatch(ctx context.Context) []activity.Unit {
	var due <-chan time.Time
	for expired := false; ; {
		c.mu.Lock()
		n := min(len(c.queue), c.config.BatchSize)
		if expired || n > 0 && c.isFull() {
			batch := c.queue[:n:n]
			c.queue = c.queue[n:]
			c.mu.Unlock()
			return batch
		}
		c.mu.Unlock()
		if n > 0 && due == nil {
			due = time.After(c.config.Interval)
		}
		select {
		case <-c.wake:
		case <-due:
			expired = true
		case <-ctx.Done():
			expired = true
		}
	}
}

// store settles a batch. It waits for a space that refuses for now, or is away,
// and finds a unit that is at fault by halves.
func (c *Collector) store(ctx context.Context, batch []activity.Unit) {
	again, err := c.attempt(ctx, batch)
	for again && ctx.Err() == nil {
		c.note(err)
		select {
		case <-time.After(retryDelay):
			again, err = c.attempt(ctx, batch)
		case <-ctx.Done():
		}
	}
	if atFault := errors.Is(err, space.ErrInvalid) || errors.Is(err, space.ErrTooLarge); atFault && len(batch) > 1 {
		c.store(ctx, batch[:len(batch)/2])
		c.store(ctx, batch[len(batch)/2:])
		return
	}
	c.note(err)
	c.settle(batch, err == nil)
}

// attempt sends a batch, and reports whether to send it again. A write whose
// outcome is unknown is never repeated, since that could store an activity twice.
func (c *Collector) attempt(ctx context.Context, batch []activity.Unit) (again bool, err error) {
	wrote := false
	err = activity.Store(ctx, space.Func(func(ctx context.Context, cmd space.Command) (space.Reply, error) {
		wrote = wrote || !cmd.ReadOnly()
		return c.space.Do(ctx, cmd)
	}), batch)
	if errors.Is(err, space.ErrUnavailable) {
		c.mu.Lock()
		defer c.mu.Unlock()
		return !wrote && !c.closed, err
	}
	return errors.Is(err, space.ErrFull) || errors.Is(err, activity.ErrNoStore), err
}

// note records the outcome of an attempt, and logs the first of a run of failures.
func (c *Collector) note(err error) {
	c.mu.Lock()
	first := err != nil && c.stats.Err == nil
	c.stats.Err = err
	c.mu.Unlock()
	if first {
		c.config.Log.Warn("activity cannot be stored", "service", c.config.Service, "error", err)
	}
}

func (c *Collector) settle(batch []activity.Unit, stored bool) {
	var n int64
	size := 0
	for i := range batch {
		n, size = n+int64(len(batch[i].Activities)), size+sizeOf(batch[i].Activities)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if stored {
		c.stats.Stored += n
	} else {
		c.stats.Dropped += n
	}
	c.stats.Waiting, c.bytes, c.settled = c.stats.Waiting-n, c.bytes-size, c.settled+int64(len(batch))
	close(c.progress)
	c.progress = make(chan struct{})
}
