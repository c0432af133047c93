package rules

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/blob"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const (
	// All rules may read at once, and larger pages then cost more in garbage than
	// they save in commits.
	page = 2048
	// A state up to smallState is also saved after idleTime with no entries,
	// which empties the queue.
	smallState = 256 << 10
	idleTime   = time.Second
)

// A runner reads and evaluates while its writer commits the batch before.
type runner struct {
	evaluator
	space      space.Space
	behind     bool      // entries may wait, or the clock be old
	readAt     time.Time // when the clock was last read
	lastEntry  int64     // its time
	checkpoint int64     // the size of the last
}

// Run is the grid.ServiceFunc of rules.
func Run(ctx context.Context, env grid.ServiceEnv) error {
	s := space.OnPlatform(space.As(env.Space, env.Deployer))
	r, w := &runner{evaluator: evaluator{env: env}, space: s, behind: true}, &writer{env: env, space: s}
	if err := w.takeOver(ctx); err != nil {
		return err
	} else if err := r.resume(ctx, w); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	batches := make(chan batch)
	group.Go(func() error {
		for b := range batches {
			if err := w.write(ctx, b); err != nil {
				return err
			}
		}
		return nil
	})
	group.Go(func() error {
		defer close(batches)
		for {
			b, err := r.next(ctx)
			if err != nil {
				return err
			}
			select {
			case batches <- b:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	return group.Wait()
}

// resume finishes the predecessor's work, and changes to the deployed rule.
func (r *runner) resume(ctx context.Context, w *writer) error {
	var saved []byte
	if state := w.state.Value; state.Checkpoint.Size > 0 {
		if err := r.replay(ctx, &state); err != nil {
			return err
		}
		b := r.cut()
		if r.reading.Stopped != "" {
			b = r.withCheckpoint(b.outputs)
		}
		if err := w.write(ctx, b); err != nil || r.config == r.env.Config {
			return err
		}
		saved = r.engine.Save()
	}
	reset, err := r.load(ctx, r.env.Config, saved)
	if err != nil {
		return err
	}
	if r.reading.Stopped != "" {
		if r.reading.Pardoned, err = receivedBy(ctx, r.space, r.env.Owner); err != nil {
			return err
		}
	}
	if r.reading.Stopped, r.reading.Reset = "", fmt.Sprintf("%.1000s", strings.Join(reset, ", ")); len(reset) > 0 {
		r.env.Log.Warn("new or changed, and so starting with no state: " + r.reading.Reset)
	}
	// What is new starts at the first entry that waits, or else now.
	reply, err := space.Do(ctx, r.space, space.TickOp{}, r.read(r.reading.Cursor, 1))
	if err != nil {
		return err
	}
	start := reply.Clock.Millis()
	if waiting := reply.Last().Entries; len(waiting) > 0 {
		start = waiting[0].Clock.Millis()
	}
	if err := w.write(ctx, r.cutAtCheckpoint(start)); err != nil {
		return err
	}
	r.begin(start)
	return w.write(ctx, r.cut())
}

// begin moves the clock to a checkpoint's start, in one step.
func (r *runner) begin(start int64) {
	r.reading.Clock = max(r.reading.Clock, start)
	r.stopFor(r.engine.Advance(start))
}

func (r *runner) replay(ctx context.Context, state *progress) error {
	data, err := blob.Read(ctx, r.space, state.Checkpoint)
	if err != nil {
		return err
	}
	config, saved, err := decodeCheckpoint(data)
	if err != nil {
		return err
	} else if _, err := r.load(ctx, config, saved); err != nil {
		return err
	}
	r.replaying, r.skip, r.checkpoint, r.reading = true, state.Written, state.Checkpoint.Size, state.Reading
	r.begin(state.Start)
	for e, err := range space.Scan(ctx, r.space, r.read(0, page)) {
		if err != nil {
			return err
		} else if int64(e.Position()) > state.Reading.Cursor {
			break
		} else if _, err := r.take(ctx, &e); err != nil {
			return err
		}
	}
	r.advance(state.Reading.Clock)
	stopped := r.reading.Stopped
	r.replaying, r.reading, r.reading.Stopped = false, state.Reading, stopped
	return nil
}

func (r *runner) read(after int64, limit int) space.ReadOp {
	return space.ReadOp{Search: space.Find(space.Template{Queue: r.env.Owner}, limit), After: space.Position(after)}
}

// next waits for entries or a timer, and returns what comes of them.
func (r *runner) next(ctx context.Context) (batch, error) {
	if r.reading.Stopped != "" {
		<-ctx.Done() // the queue keeps what comes, for a changed rule
		return batch{}, ctx.Err()
	}
	read := r.read(r.reading.Cursor, page)
	reply, err := r.space.Do(ctx, space.Command{Ops: []space.Op{read}, Wait: r.patience()})
	if err == nil && len(reply.Last().Entries) == 0 {
		// The clock may move only to a time up to which the queue is empty.
		reply, err = space.Do(ctx, r.space, space.TickOp{}, read)
	}
	if err != nil {
		return batch{}, err
	}
	entries, now := reply.Last().Entries, reply.Clock.Millis()
	r.behind, r.readAt = reply.Last().More, time.Now()
	for i := range entries {
		taken, err := r.take(ctx, &entries[i])
		if err != nil {
			return batch{}, err
		} else if !taken {
			r.behind = true
			break
		}
		r.lastEntry = r.reading.Clock
	}
	r.behind = r.behind || !r.advance(now)
	idle := r.savesWhenIdle() && now-r.lastEntry >= idleTime.Milliseconds()
	b := r.cut()
	if idle || r.reading.Stopped != "" || r.journal >= journalLimit(r.checkpoint) {
		b = r.withCheckpoint(b.outputs)
	}
	if r.reading.Stopped != "" {
		r.env.Log.Error("stopped: " + r.reading.Stopped)
	}
	b.figures.lag = max(now-r.reading.Clock, 0)
	return b, nil
}

// journalLimit returns how large the journal grows after a checkpoint of a size.
// That rises with the state, so that the cost of an event does not. It is low
// for a small state, because the journals of all rules share the node's memory.
func journalLimit(checkpoint int64) int64 {
	const least, ample, most = 1 << 20, 8 << 20, 64 << 20
	return min(max(least, min(8*checkpoint, ample), checkpoint), most)
}

func (r *runner) withCheckpoint(outputs []output) batch {
	b := r.cutAtCheckpoint(r.reading.Clock)
	b.outputs, r.checkpoint = outputs, int64(len(b.checkpoint))
	return b
}

func (r *runner) savesWhenIdle() bool {
	return r.journal > 0 && r.engine.Stats().StateBytes <= max(smallState, r.journal)
}

// patience returns how long to wait for entries.
func (r *runner) patience() time.Duration {
	const longest = 24 * time.Hour // a timer can be further off than a Duration holds
	wait := space.Forever
	if at, ok := r.engine.NextTimer(); r.behind {
		return 0
	} else if ok {
		wait = time.Duration(min(at-r.reading.Clock, longest.Milliseconds())) * time.Millisecond
		wait = max(wait-time.Since(r.readAt), time.Millisecond)
	}
	if r.savesWhenIdle() {
		wait = min(wait, idleTime)
	}
	return wait
}
