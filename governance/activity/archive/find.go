package archive

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/expr"
)

// Limits on the result of a look-up.
const (
	MaxResults     = 100_000
	MaxResultBytes = 128 << 20
)

// A Query selects the activities that satisfy every part that is set.
type Query struct {
	// Units and Contexts select, through the index, what has any one of them.
	Units    []string
	Contexts []activity.Context
	// Type includes its subtypes.
	Type string
	// From and To bound the timestamps, and are included. An activity without
	// one has that of its commit.
	From, To time.Time
	// Where is an expr-lang condition on an activity's fields and its type. An
	// activity for which it fails, as for lack of a field, does not match.
	Where string
	// Max keeps only that many of the newest. Without it, a result past the
	// limits is ErrTooLarge.
	Max int
}

// Find opens a view and looks activities up in it.
func Find(ctx context.Context, s space.Space, q Query) ([]activity.Activity, error) {
	v, err := Open(ctx, s)
	if err != nil {
		return nil, err
	}
	return v.Find(ctx, q)
}

// Unit returns the unit with an id. If there is none, the error is ErrNotFound.
func Unit(ctx context.Context, s space.Space, id string) (activity.Unit, error) {
	v, err := Open(ctx, s)
	if err != nil {
		return activity.Unit{}, err
	}
	units, err := v.Units(ctx, Query{Units: []string{id}})
	if err == nil && len(units) == 0 {
		err = space.ErrNotFound.Errorf("there is no activity unit %.80q", id)
	}
	if err != nil {
		return activity.Unit{}, err
	}
	return units[0], nil
}

// Find returns the activities that a query selects, by their timestamps, and
// then in the order in which they were stored.
func (v *View) Find(ctx context.Context, q Query) ([]activity.Activity, error) {
	hits, err := v.search(ctx, &q)
	return activitiesOf(hits), err
}

// Units returns what a query selects, grouped as by activity.Units.
func (v *View) Units(ctx context.Context, q Query) ([]activity.Unit, error) {
	hits, err := v.search(ctx, &q)
	slices.SortFunc(hits, func(a, b hit) int { return cmp.Compare(a.id, b.id) })
	return activity.Units(activitiesOf(hits)), err
}

type hit struct {
	timestamp int64
	id        space.ID
	typeName  string
	fields    space.Fields
}

func activitiesOf(hits []hit) []activity.Activity {
	found := make([]activity.Activity, len(hits))
	for i, h := range hits {
		found[i] = activity.Of(h.typeName, h.fields)
		if _, own := h.fields.Lookup("timestamp"); !own && found[i].UnitID == "" {
			found[i].Timestamp = h.timestamp
		}
	}
	return found
}

// A search is a query in progress.
type search struct {
	*Query
	from, to int64
	types    map[string]bool // nil for all
	units    map[string]bool
	contexts map[activity.Context]bool
	keys     []key
	where    *expr.Expr
	// failure is the first of the condition, which counts if it never evaluates.
	failure   error
	evaluated bool
	hits      []hit
	bytes     int
}

func (v *View) newSearch(ctx context.Context, q *Query) (s *search, err error) {
	s = &search{Query: q, from: math.MinInt64, to: math.MaxInt64, units: map[string]bool{}, contexts: map[activity.Context]bool{}}
	if q.Max < 0 || q.Max > MaxResults {
		return nil, space.ErrInvalid.Errorf("a look-up returns from 1 to %d activities, not %d", MaxResults, q.Max)
	}
	if !q.From.IsZero() {
		s.from = q.From.UnixMilli()
	}
	if !q.To.IsZero() {
		s.to = q.To.UnixMilli()
	}
	for _, id := range q.Units {
		s.units[id], s.keys = true, append(s.keys, unitKey(id))
	}
	for _, c := range q.Contexts {
		if err := c.Type.Check(); err != nil {
			return nil, err
		}
		s.contexts[c.Key()], s.keys = true, append(s.keys, contextKey(c))
	}
	if q.Where != "" {
		if s.where, err = expr.Compile(q.Where); err != nil {
			return nil, space.ErrInvalid.Errorf("%v", err)
		}
	}
	if q.Type != "" && q.Type != activity.Entries {
		s.types, err = activity.Family(ctx, v.space, q.Type)
	}
	return s, err
}

func (v *View) search(ctx context.Context, q *Query) ([]hit, error) {
	s, err := v.newSearch(ctx, q)
	if err != nil {
		return nil, err
	}
	blocks, err := v.locate(ctx, s.keys)
	if err := cmp.Or(err, s.consider(v.Pending)); err != nil {
		return nil, err
	}
	var candidates []*Segment
	for i := range v.Segments {
		if c := &v.Segments[i]; s.wants(c.Type, c.From, c.To) && (s.keys == nil || blocks[c.ID] != nil) {
			candidates = append(candidates, c)
		}
	}
	slices.SortFunc(candidates, func(a, b *Segment) int { return cmp.Compare(b.To, a.To) })
	for _, c := range candidates {
		if c.To < s.from { // which rises once Max are found
			break
		} else if err := v.scan(ctx, s, c, blocks[c.ID]); err != nil {
			return nil, err
		}
	}
	if s.failure != nil && !s.evaluated {
		return nil, space.ErrInvalid.Errorf("%v", s.failure)
	}
	s.order()
	return s.hits, nil
}

// scan considers some blocks of a segment or, if there are none, all of it.
func (v *View) scan(ctx context.Context, s *search, of *Segment, blocks map[int]bool) error {
	r, err := v.reader(ctx, of)
	if r == nil {
		return err
	}
	rows := blockRows
	if blocks == nil || len(blocks)*blockRows > r.Len()/2 {
		blocks, rows = map[int]bool{}, 16*blockRows
		for block := 0; block*rows < r.Len(); block++ {
			blocks[block] = true
		}
	}
	for _, block := range slices.Sorted(maps.Keys(blocks)) {
		entries, err := r.Read(block*rows, (block+1)*rows)
		if err := cmp.Or(err, s.consider(entries)); err != nil {
			return err
		}
	}
	return nil
}

// locate returns, by segment, the blocks that the index gives for keys.
func (v *View) locate(ctx context.Context, keys []key) (map[string]map[int]bool, error) {
	blocks := map[string]map[int]bool{}
	for _, k := range keys {
		for _, shard := range []shardID{wholeShard, k.shard()} {
			parts, err := v.shard(ctx, shard)
			if err != nil {
				return nil, err
			}
			for _, part := range parts {
				for block := range blocksOf(part.postings, k) {
					if blocks[part.segment] == nil {
						blocks[part.segment] = map[int]bool{}
					}
					blocks[part.segment][block] = true
				}
			}
		}
	}
	return blocks, nil
}

// An indexPart is one segment's part of a shard.
type indexPart struct{ segment, postings string }

func (v *View) shard(ctx context.Context, id shardID) ([]indexPart, error) {
	parts, fetched := v.shards[id]
	if fetched || len(v.Segments) == 0 {
		return parts, nil
	}
	for e, err := range space.Scan(ctx, v.space, space.ReadOp{Search: space.Find(space.Match(indexEntries, space.Eq("shard", id)), 0)}) {
		if err != nil {
			return nil, err
		}
		parts = append(parts, indexPart{e.Fields.Get("segment").Text(), e.Fields.Get("postings").Text()})
	}
	v.shards[id] = parts
	return parts, v.checkFresh()
}

func (s *search) wants(typeName string, from, to int64) bool {
	return to >= s.from && from <= s.to && (s.types == nil || s.types[typeName])
}

func (s *search) consider(entries []space.Entry) error {
	for i := range entries {
		e := &entries[i]
		if timestamp := timestampOf(e); s.wants(e.Type, timestamp, timestamp) && s.hasKey(e.Fields) && s.satisfies(e) {
			s.hits, s.bytes = append(s.hits, hit{timestamp, e.ID, e.Type, e.Fields}), s.bytes+e.Fields.Size()
		}
	}
	if s.Max > 0 && len(s.hits) > s.Max {
		s.order()
	}
	if len(s.hits) > MaxResults || s.bytes > MaxResultBytes {
		return space.ErrTooLarge.Errorf("the matches are over the limit of %d activities or 128 MiB: narrow the look-up, ask for only the newest, or use SQL", MaxResults)
	}
	return nil
}

// order sorts the hits, and keeps the newest Max.
func (s *search) order() {
	slices.SortFunc(s.hits, func(a, b hit) int { return cmp.Or(cmp.Compare(a.timestamp, b.timestamp), cmp.Compare(a.id, b.id)) })
	if excess := len(s.hits) - s.Max; s.Max > 0 && excess > 0 {
		for _, h := range s.hits[:excess] {
			s.bytes -= h.fields.Size()
		}
		s.hits = slices.Delete(s.hits, 0, excess)
		s.from = s.hits[0].timestamp
	}
}

func (s *search) hasKey(fields space.Fields) bool {
	if s.keys == nil {
		return true
	} else if id, ok := fields.Lookup("unitId"); ok && s.units[activity.Text(id)] {
		return true
	} else if len(s.contexts) == 0 {
		return false
	}
	contexts, _ := fields.Lookup("context")
	for item := range contexts.Items() {
		if s.contexts[activity.ContextOf(item).Key()] {
			return true
		}
	}
	return false
}

func (s *search) satisfies(e *space.Entry) bool {
	if s.where == nil {
		return true
	}
	fields := e.Fields
	if _, own := fields.Lookup("type"); !own && slices.Contains(s.where.Fields(), "type") {
		fields = fields.With("type", space.String(e.Type))
	}
	holds, err := s.where.Holds(fields)
	s.failure, s.evaluated = cmp.Or(s.failure, err), s.evaluated || err == nil
	return holds
}
