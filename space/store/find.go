package store

import (
	"cmp"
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
	// cutoff, if not zero, is a position that limit candidates come before.
	cutoff space.Position
	// distinct is how many candidates there were when repeats were last dropped.
	distinct int
	// total, unless nil, counts the matches, which are then not collected.
	total *int64
}

// scratch holds buffers that searches reuse.
type scratch struct {
	found    []*record
	tables   []*table
	fields   []string
	hashes   []uint64
	rejected int64 // counts the records that searches have passed over
}

// find returns the first q.limit matches, valid until the next search.
func (s *Store) find(c *call, q query) ([]*record, error) {
	s.scratch.found = recycle(s.scratch.found)
	q.txn = c.txn
	for i := range q.templates {
		t := &q.templates[i]
		tables, err := s.tablesToSearch(c, &q, t)
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			s.collect(&q, t, table)
			s.prune(&q)
		}
	}
	return q.order(s.scratch.found), nil
}

// prune drops candidates that cannot be among the first, so that a search of
// many tables or templates does not collect a full page from each.
func (s *Store) prune(q *query) {
	found := s.scratch.found
	if len(q.templates) > 1 && len(found)/2 > q.distinct { // templates may overlap
		found = inMatchOrder(found)
		s.scratch.found, q.distinct = found, len(found)
	}
	if len(found)/2 < q.limit || q.exclusive && slices.ContainsFunc(found, hasKey) {
		return
	}
	if s.scratch.found = q.order(found); len(s.scratch.found) == q.limit {
		q.cutoff = s.scratch.found[q.limit-1].position()
	}
}

func hasKey(r *record) bool { return r.key != "" }

// order puts candidates in match order and cuts them to the limit. Of those
// that share a key, an exclusive search keeps only the oldest.
func (q *query) order(found []*record) []*record {
	if q.exclusive && len(found) > 1 && slices.ContainsFunc(found, hasKey) {
		oldest := map[line]space.ID{}
		for _, r := range found {
			if id, ok := oldest[line{r.typ, r.key}]; !ok || r.id < id {
				oldest[line{r.typ, r.key}] = r.id
			}
		}
		found = slices.DeleteFunc(found, func(r *record) bool { return r.key != "" && oldest[line{r.typ, r.key}] != r.id })
	}
	found = inMatchOrder(found)
	return found[:min(len(found), q.limit)]
}

// inMatchOrder sorts records and drops repeats.
func inMatchOrder(found []*record) []*record {
	slices.SortFunc(found, func(a, b *record) int { return cmp.Compare(a.position(), b.position()) })
	return slices.Compact(found)
}

// accepts reports whether r, which is in one of t's tables, matches t.
func (s *Store) accepts(t *space.Template, r *record) bool {
	return (t.ID == 0 || t.ID == r.id) && (t.Unique == "" || t.Unique == r.unique) &&
		(r.queue == nil || t.Type == "" || s.isA(r.typ, t.Type)) && s.satisfies(t.Where, r.fields)
}

// matches reports whether the query, by way of t, may return r.
func (s *Store) matches(q *query, t *space.Template, r *record) bool {
	visible := r.is(q.status) ||
		r.is(space.Uncommitted) && r.hold == q.txn && q.status&space.Ready != 0 && r.readyAt == 0
	if !visible || r.position() <= q.after || q.exclusive && (r.lockedAgainst(q.txn) || r.keyIsHeld()) {
		return false
	} else if !s.accepts(t, r) {
		s.scratch.rejected++
		return false
	}
	return true
}

// consider makes r a candidate if it matches.
func (s *Store) consider(q *query, t *space.Template, r *record) bool {
	ok := s.matches(q, t, r)
	if ok && q.total != nil {
		*q.total++
	} else if ok {
		s.scratch.found = append(s.scratch.found, r)
	}
	return ok
}

// collect adds to the candidates at least the first q.limit matches in table.
func (s *Store) collect(q *query, t *space.Template, table *table) {
	wants := func(status space.Status) bool { return table.count(q.status&status) > 0 }
	switch {
	case t.ID != 0:
		if r := s.record(t.ID); r != nil && r.home() == table {
			s.consider(q, t, r)
		}
	case t.Unique != "":
		s.collectUnique(q, t, table, s.hasher.text(t.Unique))
		if wants(space.Dead) {
			s.collectUnique(q, t, table, s.hasher.text(t.Unique)+1)
		}
	default:
		if wants(space.Ready) {
			s.collectReady(q, t, table)
		}
		if wants(space.Claimed) {
			s.collectClaimed(q, t, table)
		}
		if wants(space.Delayed | space.BackingOff) {
			s.gather(q, t, table.all, sleepingGroup)
		}
		if wants(space.Dead) {
			s.gather(q, t, table.all, deadGroup)
		}
		if q.txn != nil && table.count(space.Uncommitted) > 0 {
			s.collectUncommitted(*q, t, table)
		}
	}
}

func (s *Store) collectUnique(q *query, t *space.Template, table *table, group uint64) {
	for id := range table.uniques.items(group, 0) {
		s.consider(q, t, s.record(space.ID(id)))
	}
}

// gather adds the first q.limit matches among a group of positions.
func (s *Store) gather(q *query, t *space.Template, positions *postings, group uint64) {
	wanted := q.limit
	for position := range positions.items(group, uint64(q.after)) {
		if q.cutoff != 0 && space.Position(position) > q.cutoff {
			return
		} else if s.consider(q, t, s.record(space.Position(position).ID())) {
			if wanted--; wanted == 0 {
				return
			}
		}
	}
}

// collectUncommitted adds what the query's own transaction has written.
func (s *Store) collectUncommitted(q query, t *space.Template, table *table) {
	if q.exclusive && table.keyedUncommitted > 0 { // any of them may displace another of its key
		q.limit, q.cutoff = math.MaxInt, 0
	}
	s.gather(&q, t, table.all, uncommittedGroup(q.txn))
}

// collectClaimed finds claimed entries, which no index has, by their holds.
func (s *Store) collectClaimed(q *query, t *space.Template, table *table) {
	for _, h := range s.holds {
		for r := range s.members(h) {
			if r.status == space.Claimed && r.home() == table {
				s.consider(q, t, r)
			}
		}
	}
}

func (s *Store) collectReady(q *query, t *space.Template, table *table) {
	if len(t.Where) == 0 && table.count(space.Claimed) == 0 && (!q.exclusive || table.lines.len() == 0) {
		s.gather(q, t, table.all, activeGroup) // an index would hold just the same
		return
	}
	p, rejected := s.planFor(t, table), s.scratch.rejected
	defer func() { s.noteWaste(t, table, s.scratch.rejected-rejected) }()
	if s.collectRange(q, t, table, p) {
		return
	}
	// A lane's oldest match may lie behind its head, and with priorities it may
	// then outrank heads that were passed earlier. Only then must all be seen.
	headsDecide := p.exact && len(p.hashes) == 1 && len(q.templates) == 1 && s.readLocks == 0 && q.txn == nil
	for _, hash := range p.hashes {
		s.gather(q, t, p.index.plain, hash)
		switch {
		case p.index.keyed.len() == 0:
		case !q.exclusive:
			s.gather(q, t, p.index.keyed, hash)
		case headsDecide || table.keyedPriorities == 0:
			s.gatherLanes(q, t, table, parkedLane{p.index, hash}, q.limit)
		default:
			s.gatherLanes(q, t, table, parkedLane{p.index, hash}, math.MaxInt)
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
			if r := s.record(position.ID()); s.consider(q, t, r) {
				if r == head {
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
		lanes.index.heads.remove(at)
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
	tables, err := s.tablesToSearch(c, &q, t)
	for _, table := range tables {
		if len(t.Where) == 0 && (table.queue == nil || t.Type == "") {
			n += table.count(q.status)
			continue
		}
		rest := q
		rest.total = &n
		if table.count(q.status&space.Ready) > 0 {
			if p := s.planFor(t, table); p.exact {
				rest.status &^= space.Ready
				n += int64(p.size())
			}
		}
		s.collect(&rest, t, table)
	}
	return n, err
}
