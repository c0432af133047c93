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
	if err := s.admitBytes(c, growth); err != nil {
		return err
	}
	var full *subscription
	for q := range s.fullQueues {
		watches := slices.ContainsFunc(q.Templates, func(template space.Template) bool { return s.covers(template.Type, t) })
		if watches && c.over(q.table.bytes+1, q.MaxBytes) && (full == nil || q.Name < full.Name) {
			full = q
		}
	}
	if full != nil {
		return errBehind(t.name, full)
	}
	return nil
}

func (c *call) over(used, limit int64) bool {
	return used > limit && (!c.settles || used > withHeadroom(limit))
}

func (s *Store) admitBytes(c *call, growth int64) error {
	switch quota := s.catalog.quota; {
	case growth <= 0:
		return nil
	case s.noGrowth != nil && !c.settles:
		return s.noGrowth
	case quota > 0 && c.over(s.bytes+growth, quota):
		return s.errQuota(c)
	default:
		return nil
	}
}

// RefuseGrowth makes the store answer producers with refusal, as at its quota,
// until it is called with nil. Snapshots do not keep the setting: for replicas
// to agree, it must follow from the log, and be made before each batch.
func (s *Store) RefuseGrowth(refusal *space.Error) { s.noGrowth = refusal }

func errBehind(typeName string, q *subscription) error {
	return space.ErrFull.Errorf("%s cannot be written: subscription %s watches it and is %s behind; see why with `space status`",
		typeName, q.Name, humanize.IBytes(uint64(q.table.bytes)))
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

// noteFullness follows a change in the size of a queue.
func (s *Store) noteFullness(q *subscription) {
	if !q.Durable {
		s.chargeQueue(q, q.overhead+q.table.bytes)
	}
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
		if t.all.len() > 0 && s.allows(a, space.ReadAccess, t.name) {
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

// describe answers a StatsOp.
func (s *Store) describe(c *call, result *space.Result) error {
	const lineSize = 64 // more than the encoding adds to a name
	result.Stats = s.stats(&c.authority)
	for _, t := range result.Stats.Types {
		c.replyBytes += int64(lineSize + len(t.Name))
	}
	for _, q := range result.Stats.Queues {
		c.replyBytes += int64(lineSize + len(q.Name))
	}
	if c.replyBytes += lineSize; c.replyBytes > replyBudget {
		return errReplyTooLarge()
	}
	return nil
}

// Stats describes the whole space.
func (s *Store) Stats() *space.Stats { return s.stats(&authority{principal: space.System}) }

func (t *table) stats() space.TypeStats {
	return space.TypeStats{
		Name: t.name, Bytes: t.bytes, Ready: t.count(space.Ready), Claimed: t.count(space.Claimed),
		Delayed: t.count(space.Delayed), BackingOff: t.count(space.BackingOff), Dead: t.count(space.Dead),
	}
}
