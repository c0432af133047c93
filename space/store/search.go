package store

import (
	"cmp"
	"math"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// replyBudget bounds the entries of one reply, by their charged size. It leaves
// room under space.MaxCommandSize for the results of the other operations.
const replyBudget = 12 << 20

// search finds what a read, take or claim returns, cut to fit the reply.
func (s *Store) search(c *call, op *space.Search, q query, result *space.Result) ([]*record, error) {
	q.templates, q.limit = op.Templates, min(max(op.Max, 1), replyBudget/recordOverhead)
	found, err := s.find(c, q)
	if err != nil {
		return nil, err
	} else if len(found) == 0 {
		return nil, s.nothingFound(c, op, q)
	}
	result.More = len(found) == q.limit
	for i, r := range found {
		if c.replyBytes += r.size() + int64(len(r.typ.name)+len(r.writer.Value())); c.replyBytes > replyBudget {
			if result.More = true; i == 0 {
				return nil, errReplyTooLarge()
			}
			return found[:i], nil
		}
	}
	return found, nil
}

func errReplyTooLarge() error {
	return space.ErrTooLarge.Errorf("the reply would be over the limit of 16 MiB")
}

// nothingFound returns the error, if any, of a search without a match.
func (s *Store) nothingFound(c *call, op *space.Search, q query) error {
	for _, t := range op.Templates {
		if queue := s.queues[t.Queue]; queue != nil && queue.overflowed {
			return s.errGap(queue)
		}
	}
	if op.Required {
		return space.ErrNotFound.Errorf("nothing matches %.200s", op.Templates[0])
	}
	c.hopeless = op.IfExists && c.waits && !s.anyHeld(c, q)
	return nil
}

// anyHeld reports whether a match may come free when someone else's claim or
// transaction ends.
func (s *Store) anyHeld(c *call, q query) bool {
	for i := range q.templates {
		t := &q.templates[i]
		tables, _ := s.tablesOf(c, t, q.access) // the search has passed this check
		for _, h := range s.holds {
			if h == c.txn {
				continue
			}
			for r := range s.members(h) {
				if slices.Contains(tables, r.home()) && s.accepts(t, r) {
					return true
				}
			}
		}
	}
	return false
}

func (s *Store) entries(found []*record) []space.Entry {
	if len(found) == 0 {
		return nil
	}
	entries := make([]space.Entry, len(found))
	for i, r := range found {
		s.fill(&entries[i], r)
	}
	return entries
}

func (s *Store) read(c *call, op *space.ReadOp, result *space.Result) error {
	for _, t := range op.Templates {
		if q := s.queues[t.Queue]; q != nil && op.After != 0 && op.After < q.trimmed {
			return space.ErrGap.Errorf("the cursor is too old: subscription %s has dropped changes that follow it", t.Queue)
		}
	}
	found, err := s.search(c, &op.Search, query{access: space.ReadAccess, status: cmp.Or(op.Status, space.Ready), after: op.After}, result)
	result.Entries = s.entries(found)
	for i, r := range found {
		if op.Trail {
			result.Entries[i].Trail = r.trail.steps()
		}
		if c.txn != nil && s.lockable(c, r) && !slices.Contains(r.readers, c.txn) {
			locked := r.clone()
			locked.edit().readers = append(slices.Clip(r.readers), c.txn)
			s.replace(r, locked)
		}
	}
	return err
}

// lockable reports whether a transaction's read locks r. A lock stops updates,
// and the right to read must not be enough to hold up the platform.
func (s *Store) lockable(c *call, r *record) bool {
	return r.status == space.Ready && r.queue == nil && (!r.typ.platform || s.allows(&c.authority, space.TakeAccess, r.typ.name))
}

func (s *Store) take(c *call, op *space.TakeOp, result *space.Result) error {
	found, err := s.search(c, &op.Search, query{access: space.TakeAccess, status: space.Ready, exclusive: true}, result)
	result.Entries = s.entries(found)
	for _, r := range found {
		result.More = result.More || r.key != "" // the next of its key is now free
		if r.queue != nil {
			s.origins = append(s.origins, origin{r.id, r.queue.id})
		}
		if c.txn == nil || r.status == space.Uncommitted {
			s.remove(r, space.Taken)
			continue
		} else if err := checkHoldable(r); err != nil {
			return err
		}
		taken := r.with(space.Claimed, c.txn)
		if len(r.readers) > 0 {
			taken.edit().readers = nil
		}
		s.replace(r, taken)
	}
	return err
}

func (s *Store) countMatches(c *call, op space.CountOp, result *space.Result) (err error) {
	result.Count, err = s.count(c, query{templates: op.Templates, access: space.ReadAccess, status: cmp.Or(op.Status, space.Ready), limit: math.MaxInt})
	return err
}
