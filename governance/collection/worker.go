package collection

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/expr"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Kind is the kind of service that Run runs.
const Kind = "collection"

const (
	page = space.MaxTemplates
	// stepBytes bounds the entries of one step, so that its items fit in one
	// command.
	stepBytes = 2 << 20
	// warnFor is how long status mentions a failure.
	warnFor = time.Hour
)

// progress is a collection's state entry. Its version fences the worker.
type progress struct {
	Owner string
	// Definition is the one under which the items and groups were made.
	Definition Definition
	// Serial numbers the items of a list.
	Serial int64
	// Interval is the start of the one that the groups belong to or, if there are
	// none, a time before which all are closed.
	Interval space.Instant
	// Maintenance is next due at MaintainAt, and has got as far as Maintained.
	MaintainAt space.Instant
	Maintained int64
	// Seen counts entries. Skipped counts those, and the items in maintenance,
	// on which an expression failed; the last did so at FailedAt.
	Seen, Skipped int64
	Failure       string        `space:",omitempty"`
	FailedAt      space.Instant `space:",omitempty"`
}

func (progress) EntryType() string { return grid.StateEntries }

// A keeper is the worker of one collection. After an error it must not be used,
// since its memory may be ahead of the space.
type keeper struct {
	space space.Space
	state space.Item[progress]
	// clock and size, the number of items, are as of the last commit.
	clock space.Instant
	size  int64
	// batch is how many entries to read at once.
	batch int

	def            Definition
	items          string // their entry type
	when           *expr.Expr
	key            []*expr.Expr
	edit, maintain editor
	reads          map[string]bool
	aggregator     *aggregator
	recent         recency

	// ops are to be committed with the progress.
	ops []space.Op
	// failures are the reasons for which entries of this step are to be dead.
	failures map[space.ID]string
}

// Run is the grid.ServiceFunc of collections.
func Run(ctx context.Context, env grid.ServiceEnv) error {
	var def Definition
	if err := env.Config.Decode(&def); err != nil {
		return err
	}
	for batch := page; ; batch = 1 {
		k := &keeper{
			space: space.OnPlatform(env.Space), batch: batch, items: itemType(def.Name),
			recent: recency{elements: map[string]*list.Element{}}, failures: map[space.ID]string{},
		}
		err := k.takeOver(ctx, env.Owner, def)
		if err != nil {
			return err
		}
		for ; err == nil; err = k.step(ctx) {
			env.Describe(k.detail())
		}
		// An item may have gone since it was read, or be far larger than the
		// entries that change it.
		if !errors.Is(err, space.ErrNotFound) && (!errors.Is(err, space.ErrTooLarge) || k.batch == 1) {
			return err
		}
	}
}

func (k *keeper) compile(def Definition) error {
	c := compiler{reads: map[string]bool{}}
	k.def, k.reads = def, c.reads
	k.when, k.key, k.edit = c.expr(def.When), c.exprs(def.Key), c.edit(def.Edit)
	if k.aggregator = c.aggregator(k.state.Value.Owner, def.Aggregate); def.Maintain != nil {
		k.maintain = c.edit(def.Maintain.Edit)
	}
	return c.err
}

// step waits for entries or for something to fall due, and commits what comes
// of that.
func (k *keeper) step(ctx context.Context) error {
	state := &k.state.Value
	wait := space.Forever
	if end, open := k.intervalEnd(); open {
		wait = end.Sub(k.clock)
	}
	if k.def.Maintain != nil {
		wait = min(wait, state.MaintainAt.Sub(k.clock))
	}
	read := space.ReadOp{Search: space.Find(space.Template{Queue: state.Owner}, k.batch)}
	reply, err := k.space.Do(ctx, space.Command{Ops: []space.Op{read}, Wait: max(wait, 0)})
	if err == nil && len(reply.Last().Entries) == 0 {
		// An interval may close only at a time up to which the queue is empty.
		reply, err = space.Do(ctx, k.space, space.TickOp{}, read)
	}
	if err != nil {
		return err
	}
	entries := reply.Last().Entries
	arrivals, n := k.admit(entries)
	if end, open := k.intervalEnd(); open && n == len(entries) && !reply.Last().More && reply.Clock >= end {
		arrivals, state.Interval = k.closeInterval(arrivals), end
	}
	if err := k.place(ctx, arrivals); err != nil {
		return err
	} else if err := k.settle(ctx, entries[:n]); err != nil {
		return err
	}
	if k.aggregator != nil {
		if k.ops, err = k.aggregator.save(k.ops); err != nil {
			return err
		}
	}
	if err := k.commit(ctx); err != nil {
		return err
	}
	if k.batch = min(k.batch+1+k.batch/2, page); k.def.Maintain == nil || k.clock < state.MaintainAt {
		return nil
	}
	return k.maintainPage(ctx)
}

// admit filters and aggregates entries. It returns how many it dealt with: the
// rest are for the next step.
func (k *keeper) admit(entries []space.Entry) (arrivals []arrival, n int) {
	state, size := &k.state.Value, 0
	for i := range entries {
		e := &entries[i]
		if size >= stepBytes || len(arrivals) >= page {
			return arrivals, i
		}
		if size += e.Fields.Size(); e.Type == k.items { // see reject
			arrivals = append(arrivals, arrival{entry: e.ID, fields: e.Fields})
			continue
		}
		state.Seen++
		var extra space.Fields
		if k.reads[typeField] {
			extra = space.NewFields(space.F(typeField, e.Type))
		}
		seen := e.Fields.Merge(extra)
		if k.when != nil {
			if wanted, err := k.when.Holds(seen); k.failed(e.ID, err) || !wanted {
				continue
			}
		}
		if k.aggregator == nil {
			arrivals = append(arrivals, arrival{entry: e.ID, fields: e.Fields, extra: extra})
			continue
		}
		if end, open := k.intervalEnd(); open && (e.Clock >= end || k.aggregator.full()) {
			size += k.aggregator.bytes
			arrivals = k.closeInterval(arrivals)
		}
		at := max(e.Clock, state.Interval) // an entry that is retried may have missed its own
		state.Interval = at - at%space.Instant(k.aggregator.Every)
		k.failed(e.ID, k.aggregator.add(seen.Clone()))
	}
	return arrivals, len(entries)
}

func (k *keeper) intervalEnd() (_ space.Instant, open bool) {
	if k.aggregator == nil || len(k.aggregator.groups) == 0 {
		return 0, false
	}
	return k.state.Value.Interval.Add(time.Duration(k.aggregator.Every)), true
}

func (k *keeper) closeInterval(arrivals []arrival) []arrival {
	for _, fields := range k.aggregator.close(k.state.Value.Interval) {
		arrivals = append(arrivals, arrival{fields: fields})
	}
	k.clear(space.Match(grid.StateEntries, groupsOf(k.state.Value.Owner)...))
	return arrivals
}

// commit stores the progress with the pending operations, unless another worker
// has taken over.
func (k *keeper) commit(ctx context.Context) error {
	fields, err := space.Marshal(k.state.Value)
	if err != nil {
		return err
	}
	ops := append([]space.Op{space.UpdateOp{ID: k.state.ID, Version: k.state.Version, Set: fields, Replace: true}}, k.ops...)
	k.ops = k.ops[:0]
	reply, err := space.Do(ctx, k.space, append(ops, space.CountOp{Templates: []space.Template{{Type: k.items}}})...)
	if err == nil {
		k.state.Version, k.clock, k.size = reply.Results[0].Version, reply.Clock, reply.Last().Count
	}
	return err
}

func (k *keeper) detail() grid.Detail {
	state := &k.state.Value
	detail := grid.Detail{Figures: space.NewFields(space.F("items", k.size), space.F("seen", state.Seen), space.F("failed", state.Skipped))}
	if k.def.WarnAbove > 0 && k.size > int64(k.def.WarnAbove) {
		detail.Warning = fmt.Sprintf("it holds %d items, which is above %d", k.size, k.def.WarnAbove)
	} else if state.Skipped > 0 && k.clock < state.FailedAt.Add(warnFor) {
		detail.Warning = fmt.Sprintf("the last of its %d failures: %s", state.Skipped, state.Failure)
	}
	return detail
}
