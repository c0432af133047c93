package archive

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Kind is the kind, and the name, of the service that Run runs.
const Kind = "activity"

const (
	// Activity gathers for up to gatherTime, or until there are batchBytes of
	// it, so that segments are large.
	gatherTime = 500 * time.Millisecond
	gatherStep = 50 * time.Millisecond
	batchBytes = 10 << 20
	batchRows  = maxRows / 2
	// maxBacklog is how far the store may fall behind before writes of
	// activity are refused.
	maxBacklog = 64 << 20
	// Whatever the settings, segments get at most a third of the quota and the
	// backlog a sixteenth, so that a flood leaves room for everything else.
	budgetShare  = 3
	backlogShare = 16
)

// A store is the running service. What it holds mirrors the space: it is the
// only writer of that, for as long as the state has the version that it wrote.
type store struct {
	grid.ServiceEnv
	state    state
	stateID  space.ID
	version  uint32
	segments []Segment // by Newest
	// declared and quota are as last read, and zero if there are none.
	declared Settings
	quota    int64
	now      space.Instant
	// limit is how many entries to read for the next batch.
	limit int
}

// Run is the grid.ServiceFunc of the activity store.
func Run(ctx context.Context, env grid.ServiceEnv) error {
	env.Space = space.OnPlatform(env.Space)
	s := &store{ServiceEnv: env, limit: batchRows}
	if err := s.start(ctx); err != nil {
		return err
	}
	for {
		more, err := s.step(ctx)
		if err == nil && !more {
			s.Describe(statusOf(s.state, s.segments, s.now).detail())
			err = s.await(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// start fences off any predecessor, and reads what it left.
func (s *store) start(ctx context.Context) error {
	if err := space.Declare(ctx, s.Space, space.Type{Name: registryActivity, Extends: activity.Entries}); err != nil {
		return err
	}
	found, err := space.Read[state](ctx, s.Space)
	s.state = found.Value
	var fence space.Op = space.UpdateOp{ID: found.ID, Version: found.Version}
	if errors.Is(err, space.ErrNotFound) {
		s.state.Settings = Settings{DefaultRetain, DefaultBudget}
		fence, err = space.NewWrite(s.state, space.Unique(Kind))
	}
	if err != nil {
		return err
	}
	reply, err := space.Do(ctx, s.Space, fence, s.meter())
	if err != nil {
		return err
	}
	s.stateID, s.version = reply.Results[0].ID, reply.Results[0].Version
	listed, err := space.ReadAll[Segment](ctx, s.Space)
	for _, item := range listed {
		s.segments = append(s.segments, item.Value)
	}
	slices.SortStableFunc(s.segments, func(a, b Segment) int { return cmp.Compare(a.Newest, b.Newest) })
	return err
}

// meter returns a subscription that nobody reads. It is trimmed as activity is
// packed, so its size is the backlog, and its cap holds a flood back.
func (s *store) meter() space.SubscribeOp {
	return space.SubscribeOp{Name: s.Owner, Durable: true, On: space.Written, Templates: []space.Template{unpacked()}, MaxBytes: s.share(maxBacklog, backlogShare)}
}

// share returns limit, or a part of the quota if that is less.
func (s *store) share(limit, parts int64) int64 {
	if s.quota > 0 {
		return max(min(limit, s.quota/parts), 1)
	}
	return limit
}

// step packs one batch and enforces the limits. It reports whether there is more
// to do at once.
func (s *store) step(ctx context.Context) (more bool, _ error) {
	reply, err := space.Do(ctx, s.Space,
		space.ReadOp{Search: space.Find(templateOf[Settings](), 1)},
		space.ReadOp{Search: space.Find(quotaTemplate(), 1)},
		space.CountOp{Templates: []space.Template{{Queue: s.Owner}}},
		space.ReadOp{Search: space.Find(unpacked(), s.limit)})
	if err != nil {
		return false, err
	}
	c := s.newChange()
	s.now = reply.Clock
	if err := s.configure(c, reply.Results[0].Entries, reply.Results[1].Entries); err != nil {
		return false, err
	}
	batch := s.cut(reply.Last(), c.state.Budget)
	if err := c.addEntries(batch.Entries); err != nil {
		return false, err
	}
	c.enforce(s.now)
	// The meter can be behind without a batch, if others took the entries.
	if metered := reply.Results[2].Count; metered == 0 && len(c.removals) == 0 && c.state.Settings == s.state.Settings && c.state.Budget == s.state.Budget {
		return false, nil
	}
	err = s.commit(ctx, c, s.meter(), s.trim(batch))
	if raced := errors.Is(err, space.ErrNotFound) || errors.Is(err, space.ErrConflict); raced && space.AsError(err).Op > 0 ||
		errors.Is(err, space.ErrTooLarge) && len(batch.Entries) > 1 {
		// Someone else took one of the entries, or they pack badly.
		s.limit = max(len(batch.Entries)/2, 1)
		return true, nil
	} else if err != nil {
		return false, err
	}
	if batch.More {
		// Reading much more than fits a batch would be wasted.
		s.limit = min(len(batch.Entries)*5/4+1, batchRows)
		s.Describe(statusOf(s.state, s.segments, s.now).detail())
		return true, nil
	}
	return false, s.compact(ctx, batch.Entries)
}

// cut shortens a batch, so that its segments are a small part of the budget.
func (s *store) cut(batch space.Result, budget int64) space.Result {
	var size int64
	for i := range batch.Entries {
		if size += int64(batch.Entries[i].Fields.Size()); size > budget/4 && i > 0 {
			batch.Entries, batch.More = batch.Entries[:i], true
			break
		}
	}
	return batch
}

// trim returns the operation that takes a batch off the meter. A copy there has
// a later id than its entry, and an earlier one than those of later commands.
func (s *store) trim(batch space.Result) space.TrimOp {
	if !batch.More {
		return space.TrimOp{Queue: s.Owner, Through: math.MaxUint64}
	}
	return space.TrimOp{Queue: s.Owner, Through: space.PositionOf(0, batch.Entries[len(batch.Entries)-1].ID)}
}

func quotaTemplate(where ...space.Cond) space.Template {
	return space.Template{Type: space.SettingEntries, Unique: space.QuotaSetting, Where: where}
}

// configure takes in the declared settings and the quota, either of which may
// be absent.
func (s *store) configure(c *change, declared, quota []space.Entry) error {
	s.declared, s.quota = Settings{}, 0
	for _, e := range quota {
		s.quota = e.Fields.Get("value").Int()
	}
	for _, e := range declared {
		if err := e.Fields.Decode(&s.declared); err != nil {
			return err
		}
		c.state.Settings = s.declared
	}
	c.state.Budget = s.share(c.state.Settings.Budget, budgetShare)
	return nil
}

func (s *store) newChange() *change {
	c := &change{state: s.state, segments: slices.Clone(s.segments), writes: map[string][]space.Op{}}
	c.state.Merged = slices.Clone(s.state.Merged)
	return c
}

// commit applies a change. A refusal of its first operation means that another
// store has taken over.
func (s *store) commit(ctx context.Context, c *change, first ...space.Op) error {
	fields, err := space.Marshal(c.state)
	if err != nil {
		return err
	}
	reply, err := space.Do(ctx, s.Space, slices.Concat(
		[]space.Op{space.CheckOp{ID: s.stateID, Version: s.version}}, first, c.ops(),
		[]space.Op{space.UpdateOp{ID: s.stateID, Set: fields, Replace: true}})...)
	if err == nil {
		s.state, s.segments, s.version = c.state, c.segments, reply.Last().Version
	}
	return err
}

// compact merges the small segments of the types that a batch had.
func (s *store) compact(ctx context.Context, batch []space.Entry) error {
	seen := map[string]bool{}
	for i := range batch {
		typeName := batch[i].Type
		if seen[typeName] {
			continue
		}
		seen[typeName] = true
		// A segment is dropped whole, so it must be a small part of both limits.
		run := mergeable(s.segments, typeName, space.Instant(s.state.Settings.Retain/8))
		if run == nil || charge(run) > s.state.Budget/8 {
			continue
		}
		merged, writes, err := merge(ctx, s.Space, run)
		if err != nil {
			return err
		}
		c := s.newChange()
		if err := c.replace(run, merged, writes, s.now); err != nil {
			return err
		}
		if err := s.commit(ctx, c); err != nil && !errors.Is(err, space.ErrFull) { // merging can wait for room
			return err
		}
	}
	return nil
}

// await returns when there is activity to pack, a limit has changed, or time has
// made something due.
func (s *store) await(ctx context.Context) error {
	settings := space.TypeOf[Settings]()
	reply, err := s.Space.Do(ctx, space.Command{Wait: s.untilDue(), Ops: []space.Op{space.ReadOp{Search: space.Search{Templates: []space.Template{
		unpacked(), {Queue: s.Owner}, quotaTemplate(space.Ne("value", s.quota)),
		space.Match(settings, space.Ne("retain", s.declared.Retain)), space.Match(settings, space.Ne("budget", s.declared.Budget)),
	}}}}})
	if err != nil {
		return err
	} else if len(reply.Last().Entries) == 0 {
		_, err = space.Do(ctx, s.Space, space.TickOp{})
		return err
	}
	return s.gather(ctx)
}

func (s *store) untilDue() time.Duration {
	due := space.Instant(math.MaxInt64)
	if len(s.segments) > 0 {
		due = s.segments[0].Newest.Add(s.state.Settings.Retain)
	}
	if len(s.state.Merged) > 0 {
		due = min(due, s.state.Merged[0].Until)
	}
	if missed := s.state.EvictedThrough.Add(s.state.Settings.Retain); s.state.Evicted > 0 && missed > s.now {
		due = min(due, missed) // the warning ends
	}
	if due == math.MaxInt64 {
		return space.Forever
	}
	return max(due.Sub(s.now), time.Millisecond)
}

func (s *store) gather(ctx context.Context) error {
	enough := min(batchBytes, s.meter().MaxBytes/4)
	for range gatherTime / gatherStep {
		reply, err := space.Do(ctx, s.Space, space.StatsOp{})
		if err != nil {
			return err
		}
		if slices.ContainsFunc(reply.Last().Stats.Queues, func(q space.QueueStats) bool { return q.Name == s.Owner && q.Bytes >= enough }) {
			break
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(gatherStep):
		}
	}
	return nil
}
