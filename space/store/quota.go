package store

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tuplegrid/tuplegrid/space"
)

// withHeadroom returns how far past a limit the commands that finish work may
// go. Without it a full space could never drain.
func withHeadroom(limit int64) int64 { return limit + max(limit/4, space.MaxCommandSize) }

// admit refuses to store growth more bytes of type t if the quota, or a durable
// subscription that watches t, is full.
func (s *Store) admit(c *call, t *table, growth int64) error {
	if isCatalogType(t.name) && c.deploys() { // so that the quota can always be raised
		return nil
	}
	over := func(used, limit int64) bool { return used > limit && (!c.settles || used > withHeadroom(limit)) }
	if quota := s.catalog.quota; quota > 0 && growth > 0 && over(s.bytes+growth, quota) {
		return s.errQuota(c)
	}
	var full *subscription
	for q := range s.fullQueues {
		watches := slices.ContainsFunc(q.Templates, func(template space.Template) bool { return s.covers(template.Type, t) })
		if watches && over(q.table.bytes+1, q.MaxBytes) && (full == nil || q.Name < full.Name) {
			full = q
		}
	}
	if full != nil {
		return space.ErrFull.Errorf("%s cannot be written: subscription %s watches it and is %s behind; see why with `space status`",
			t.name, full.Name, humanize.IBytes(uint64(full.table.bytes)))
	}
	return nil
}

func (s *Store) errQuota(c *call) error {
	stats := s.stats(&c.authority)
	holders := stats.Types
	for _, q := range stats.Queues {
		q.Name = "subscription " + q.Name
		holders = append(holders, q.TypeStats)
	}
	message := "the space is at its quota of " + humanize.IBytes(uint64(stats.Quota))
	if len(holders) > 0 {
		biggest := slices.MaxFunc(holders, func(a, b space.TypeStats) int { return cmp.Compare(a.Bytes, b.Bytes) })
		message += ", of which " + biggest.Name + " holds " + humanize.IBytes(uint64(biggest.Bytes))
	}
	return space.ErrFull.Errorf("%s; take entries, or raise it with `space quota`", message)
}

func (s *Store) noteFullness(q *subscription) {
	if full := q.Durable && q.table.bytes >= q.MaxBytes; full && !q.full {
		q.full, s.fullQueues[q] = true, struct{}{}
	} else if !full && q.full {
		q.full = false
		delete(s.fullQueues, q)
	}
}

func (s *Store) stats(a *authority) *space.Stats {
	stats := &space.Stats{
		Bytes: s.bytes, Quota: s.catalog.quota, Waiting: int64(s.waiting.count),
		Written: s.ledger.written, Taken: s.ledger.taken, Expired: s.ledger.expired, Cancelled: s.ledger.cancelled,
	}
	for _, t := range s.tables {
		if t.all.Len() > 0 && s.allows(a, space.ReadAccess, t.name) {
			stats.Types = append(stats.Types, t.stats())
		}
	}
	for _, q := range s.queues {
		if q.permit(a) == nil {
			stats.Queues = append(stats.Queues, space.QueueStats{TypeStats: q.table.stats(), MaxBytes: q.MaxBytes, Seq: q.seq})
		}
	}
	slices.SortFunc(stats.Types, func(a, b space.TypeStats) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(stats.Queues, func(a, b space.QueueStats) int { return strings.Compare(a.Name, b.Name) })
	return stats
}

// Stats describes the whole space.
func (s *Store) Stats() *space.Stats { return s.stats(&authority{principal: space.System}) }

func (t *table) stats() space.TypeStats {
	return space.TypeStats{
		Name: t.name, Bytes: t.bytes, Ready: t.count(space.Ready), Claimed: t.count(space.Claimed),
		Delayed: t.count(space.Delayed), BackingOff: t.count(space.BackingOff), Dead: t.count(space.Dead),
	}
}
