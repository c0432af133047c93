package store

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// A query is a search as the tables see it.
type query struct {
	templates []space.Template
	access    space.Access
	status    space.Status
	after     space.Position
	limit     int
	// exclusive searches take what they find, so keys and read locks apply.
	exclusive bool
	txn       *hold
}

// scratch holds buffers that searches reuse.
type scratch struct {
	found  []*record
	tables []*table
	fields []string
	hashes []uint64
}

// find returns the first q.limit matches, valid until the next search.
func (s *Store) find(c *call, q query) ([]*record, error) {
	s.scratch.found = recycle(s.scratch.found)
	q.txn = c.txn
	for i := range q.templates {
		t := &q.templates[i]
		tables, err := s.tablesOf(c, t, q.access)
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			s.collect(&q, t, table)
		}
		if c.txn != nil && q.status&space.Ready != 0 {
			s.collectUncommitted(&q, t, tables)
		}
	}
	return q.order(s.scratch.found), nil
}

// order puts candidates in match order and cuts them to the limit. Of those
// that share a key, an exclusive search keeps only the oldest.
func (q *query) order(found []*record) []*record {
	if q.exclusive && len(found) > 1 && slices.ContainsFunc(found, func(r *record) bool { return r.key != "" }) {
		type line struct {
			*table
			key string
		}
		oldest := map[line]space.ID{}
		for _, r := range found {
			if id, ok := oldest[line{r.typ, r.key}]; !ok || r.id < id {
				oldest[line{r.typ, r.key}] = r.id
			}
		}
		found = slices.DeleteFunc(found, func(r *record) bool { return r.key != "" && oldest[line{r.typ, r.key}] != r.id })
	}
	slices.SortFunc(found, func(a, b *record) int { return cmp.Compare(a.position(), b.position()) })
	found = slices.Compact(found)
	return found[:min(len(found), q.limit)]
}

// accepts reports whether r, which is in one of t's tables, matches t.
func (s *Store) accepts(t *space.Template, r *record) bool {
	return (t.ID == 0 || t.ID == r.id) && (t.Unique == "" || t.Unique == r.unique) &&
		(r.queue == nil || t.Type == "" || s.isA(r.typ, t.Type)) && t.Accepts(r.fields)
}

// open reports whether nothing but its template keeps r from the query.
func (q *query) open(r *record) bool {
	if q.exclusive && (r.lockedAgainst(q.txn) || r.key != "" && r.typ.keys[r.key] != nil) {
		return false
	}
	return r.position() > q.after
}

// collect adds to the candidates at least the first q.limit matches in table.
func (s *Store) collect(q *query, t *space.Template, table *table) {
	switch {
	case table.count(q.status) == 0:
	case t.ID != 0:
		if r := s.record(t.ID); r.is(q.status) && r.home() == table && q.open(r) && s.accepts(t, r) {
			s.scratch.found = append(s.scratch.found, r)
		}
	case t.Unique != "":
		s.gather(q, t, table.uniques.items(s.hasher.text(t.Unique), 0), math.MaxInt)
	default:
		if q.status&space.Ready != 0 {
			s.collectReady(q, t, table)
		}
		if aside := q.status & space.Live &^ space.Ready; table.count(aside) > 0 {
			s.collectAside(*q, aside, t, table)
		}
		if q.status&space.Dead != 0 {
			s.gather(q, t, table.all.items(deadGroup, uint64(q.after)), q.limit)
		}
	}
}

// gather adds up to limit matches among the records at some positions or ids.
func (s *Store) gather(q *query, t *space.Template, positions iter.Seq[uint64], limit int) {
	for position := range positions {
		if r := s.record(space.Position(position).ID()); r.is(q.status) && q.open(r) && s.accepts(t, r) {
			s.scratch.found = append(s.scratch.found, r)
			if limit--; limit == 0 {
				return
			}
		}
	}
}

// collectAside finds entries that are claimed or delayed, which no index has.
func (s *Store) collectAside(q query, status space.Status, t *space.Template, table *table) {
	if q.status = status; table.count(status&^space.Claimed) > 0 {
		s.gather(&q, t, table.all.items(livingGroup, uint64(q.after)), q.limit)
		return
	}
	for _, h := range s.holds {
		for r := range s.members(h) {
			if r.is(status) && r.home() == table && q.open(r) && s.accepts(t, r) {
				s.scratch.found = append(s.scratch.found, r)
			}
		}
	}
}

// probe returns the index to search for t, and the hashes to look under. It is
// exact if they stand for all of t's conditions.
func (s *Store) probe(t *space.Template, table *table) (ix *index, hashes []uint64, exact bool) {
	s.scratch.fields = indexable(s.scratch.fields[:0], t.Where)
	ix = s.indexFor(table, s.scratch.fields)
	s.scratch.hashes = s.hasher.probes(s.scratch.hashes, ix.fields, t.Where)
	return ix, s.scratch.hashes, len(ix.fields) == len(t.Where) && (table.queue == nil || t.Type == "")
}

func (s *Store) collectReady(q *query, t *space.Template, table *table) {
	ix, hashes, exact := s.probe(t, table)
	// A lane's oldest match may lie behind its head, and with priorities it may
	// then outrank heads that were passed earlier. Only then must all be seen.
	headsDecide := exact && len(hashes) == 1 && len(q.templates) == 1 && s.readLocks == 0 && q.txn == nil
	for _, hash := range hashes {
		s.gather(q, t, ix.plain.items(hash, uint64(q.after)), q.limit)
		switch {
		case ix.keyed.Len() == 0:
		case !q.exclusive:
			s.gather(q, t, ix.keyed.items(hash, uint64(q.after)), q.limit)
		case headsDecide || table.keyedPriorities == 0 && q.txn == nil:
			s.gatherLanes(q, t, table, parkedLane{ix, hash}, q.limit)
		default:
			s.gatherLanes(q, t, table, parkedLane{ix, hash}, math.MaxInt)
		}
	}
}

// gatherLanes adds the oldest match of each free key, until limit heads have
// matched. It sets aside the lanes of held keys.
func (s *Store) gatherLanes(q *query, t *space.Template, table *table, lanes parkedLane, limit int) {
	var blocked []posting
	for position := range lanes.index.heads.items(lanes.hash, 0) {
		head := s.record(space.Position(position).ID())
		if held := table.keys[head.key]; held != nil {
			held.parked = append(held.parked, lanes)
			blocked = append(blocked, posting{lanes.hash, position})
			continue
		}
		for position := range lanes.index.lane(lanes.hash, head.key) {
			if r := s.record(position.ID()); q.open(r) && s.accepts(t, r) {
				if s.scratch.found = append(s.scratch.found, r); r == head {
					limit--
				}
				break
			}
		}
		if limit == 0 {
			break
		}
	}
	for _, at := range blocked {
		lanes.index.heads.Delete(at)
	}
}

// collectUncommitted adds what the query's own transaction has written.
func (s *Store) collectUncommitted(q *query, t *space.Template, tables []*table) {
	for r := range s.members(q.txn) {
		if r.is(space.Uncommitted) && r.readyAt <= s.now.Clock && slices.Contains(tables, r.typ) && q.open(r) && s.accepts(t, r) {
			s.scratch.found = append(s.scratch.found, r)
		}
	}
}

// count returns the number of matches. Where it can, it does not visit them:
// that trusts a 64-bit hash with a secret seed not to collide.
func (s *Store) count(c *call, q query) (n int64, err error) {
	t := &q.templates[0]
	if len(q.templates) > 1 || c.txn != nil || t.ID != 0 || t.Unique != "" {
		found, err := s.find(c, q)
		return int64(len(found)), err
	}
	tables, err := s.tablesOf(c, t, q.access)
	for _, table := range tables {
		if len(t.Where) == 0 && (table.queue == nil || t.Type == "") {
			n += table.count(q.status)
			continue
		}
		rest := q
		if q.status&space.Ready != 0 {
			if ix, hashes, exact := s.probe(t, table); exact {
				rest.status &^= space.Ready
				for _, hash := range hashes {
					n += int64(ix.plain.size(hash) + ix.keyed.size(hash))
				}
			}
		}
		s.scratch.found = recycle(s.scratch.found)
		s.collect(&rest, t, table)
		n += int64(len(s.scratch.found))
	}
	return n, err
}
