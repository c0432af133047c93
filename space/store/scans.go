package store

import (
	"math"

	"github.com/dustin/go-humanize"

	"github.com/tuplegrid/tuplegrid/space"
)

// Everybody waits for a command, so it may not repeat a scan without end. Its
// first freeTemplates templates may scan any number of entries, and the rest
// maxScanned between them.
const (
	freeTemplates = 16
	maxScanned    = 10_000_000
)

// tablesToSearch is tablesOf, within the command's limit on scans.
//
// What it counts is the worst case, as the template and the number of entries
// tell it. The real cost depends on indexes, which differ between replicas.
func (s *Store) tablesToSearch(c *call, q *query, t *space.Template) ([]*table, error) {
	tables, err := s.tablesOf(c, t, q.access)
	if c.templates++; err != nil || c.templates <= freeTemplates || t.ID != 0 || t.Unique != "" {
		return tables, err
	}
	var scanned space.Status
	switch s.scratch.fields = indexable(s.scratch.fields[:0], t.Where); {
	case len(s.scratch.fields) > 0:
		scanned = q.status &^ space.Ready // which no index has
	case len(t.Where) > 0, q.limit == math.MaxInt && (len(q.templates) > 1 || c.txn != nil):
		scanned = q.status
	}
	for _, table := range tables {
		c.scanned += table.count(scanned)
	}
	if c.scanned > maxScanned {
		return nil, space.ErrTooLarge.Errorf("the command's searches may scan over %s entries, which is the limit; "+
			"send fewer in one command, or give each an equality condition", humanize.Comma(maxScanned))
	}
	return tables, nil
}
