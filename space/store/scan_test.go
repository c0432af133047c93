package store

import (
	"cmp"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// The functions of this file are the store's naive twin: they use its records,
// and nothing that it derives from them.

func allRecords(s *Store) (all []*record) {
	for id := range s.lastID + 1 {
		if r := s.record(id); r != nil {
			all = append(all, r)
		}
	}
	return all
}

func naiveMatch(s *Store, templates []space.Template, r *record) bool {
	return slices.ContainsFunc(templates, func(t space.Template) bool {
		queue := ""
		if r.queue != nil {
			queue = r.queue.Name
		}
		ofType := t.Type == r.typ.name || t.Type == "" && !r.typ.platform || t.Type != "" && s.catalog.types[r.typ.name].Extends == t.Type
		return queue == t.Queue && ofType && (t.ID == 0 || t.ID == r.id) && (t.Unique == "" || t.Unique == r.unique) && t.Accepts(r.fields)
	})
}

// naiveSearch returns the ids that a read, take, claim or count is to find.
func naiveSearch(s *Store, op space.Op, txnID space.Txn) (ids []space.ID) {
	all, txn := allRecords(s), s.holds[uint64(txnID)]
	search, _ := space.SearchOf(op)
	limit, status, after, exclusive := max(search.Max, 1), space.Ready, space.Position(0), true
	claim, isClaim := op.(space.ClaimOp)
	switch op := op.(type) {
	case space.ReadOp:
		status, after, exclusive = cmp.Or(op.Status, space.Ready), op.After, false
	case space.CountOp:
		search.Templates, status, limit, exclusive = op.Templates, cmp.Or(op.Status, space.Ready), math.MaxInt, false
	}
	busy, held := map[line]bool{}, 0
	for _, r := range all {
		if r.key != "" && r.is(space.Claimed|space.BackingOff) {
			busy[line{r.typ, r.key}] = true
		}
		if r.is(space.Claimed) && r.hold.worker == claim.Worker {
			held++
		}
	}
	if claim.Limit > 0 {
		limit = max(0, min(limit, claim.Limit-held))
	}
	var found []*record
	for _, r := range all {
		own := r.is(space.Uncommitted) && r.hold == txn && status&space.Ready != 0 && r.readyAt <= s.now.Clock
		locked := slices.ContainsFunc(r.readers, func(h *hold) bool { return h != txn })
		if !r.is(status) && !own || r.position() <= after || !naiveMatch(s, search.Templates, r) || exclusive && (locked || busy[line{r.typ, r.key}]) {
			continue
		}
		found = append(found, r)
		busy[line{r.typ, r.key}] = r.key != ""
	}
	slices.SortStableFunc(found, func(a, b *record) int { return cmp.Compare(b.priority, a.priority) })
	for i, r := range found[:min(len(found), limit)] {
		if isClaim && i > 0 && (r.suspect || found[0].suspect) {
			break
		}
		ids = append(ids, r.id)
	}
	return ids
}

func idsOf(entries []space.Entry) (ids []space.ID) {
	for _, e := range entries {
		ids = append(ids, e.ID)
	}
	return ids
}

// checkNobodyOversleeps fails if a blocked call has something to return.
func checkNobodyOversleeps(t *testing.T, s *Store) {
	t.Helper()
	for _, client := range s.sessions {
		for _, w := range client.waiters {
			txn := s.holds[uint64(w.retry.Txn)]
			held := slices.ContainsFunc(allRecords(s), func(r *record) bool {
				holders := append(slices.Clip(r.readers), r.hold)
				return naiveMatch(s, w.search.Templates, r) && slices.ContainsFunc(holders, func(h *hold) bool { return h != nil && h != txn })
			})
			if ids := naiveSearch(s, w.retry.Ops[0], w.retry.Txn); len(ids) > 0 {
				t.Fatalf("%+v waits, though it would find %v", w.retry, ids)
			} else if w.retry.Txn != 0 && txn == nil {
				t.Fatalf("%+v waits in a transaction that has ended", w.retry)
			} else if w.search.IfExists && !held {
				t.Fatalf("%+v waits, though nobody holds a match", w.retry)
			}
		}
	}
}

func checkAccounts(t *testing.T, s *Store) {
	t.Helper()
	var bytes, present int64
	for _, r := range allRecords(s) {
		if bytes += r.size(); r.queue == nil && !r.typ.platform && r.status != space.Uncommitted {
			present++
		}
	}
	for _, r := range s.receipts {
		bytes += r.size()
	}
	if got := s.Stats(); got.Bytes != bytes || got.Written != got.Taken+got.Expired+got.Cancelled+present {
		t.Fatalf("the stats are %+v, with %d entries present and %d bytes held", got, present, bytes)
	}
}

func TestIndexedSearchesAgreeWithALinearScan(t *testing.T) {
	found, filtered := 0, 0
	forSeeds(t, func(t *testing.T, seed uint64) {
		d := newDriver(t)
		g := newGenerator(seed, d.Store)
		if seed%4 == 1 { // which a table this small would not earn
			d.buildIndex(d.table("Base"), index{fields: []string{"a"}, ordered: true})
		}
		for range 500 {
			if g.IntN(12) == 0 {
				d.pass(g.span() / 3)
				d.Deliveries()
			}
			cmd := g.command()
			_, isSearch := space.SearchOf(cmd.Ops[0])
			_, isCount := cmd.Ops[0].(space.CountOp)
			want := naiveSearch(d.Store, cmd.Ops[0], cmd.Txn)
			out := d.submit(cmd)
			if len(out) > 0 && out[0].Seq == d.seq && out[0].Err == nil && cmd.IdempotencyKey == "" {
				got := out[0].Reply.Results[0]
				if isSearch && !slices.Equal(idsOf(got.Entries), want) || isCount && got.Count != int64(len(want)) {
					t.Fatalf("%+v found %v and counted %d; a scan finds %v", cmd, idsOf(got.Entries), got.Count, want)
				}
				found += len(got.Entries)
			}
			checkNobodyOversleeps(t, d.Store)
			checkAccounts(t, d.Store)
		}
		for _, table := range d.tables {
			if slices.ContainsFunc(table.indexes, func(ix *index) bool { return len(ix.filter.Where) > 0 }) {
				filtered++
			}
		}
		d.pass(48 * time.Hour)
		checkAccounts(t, d.Store)
	})
	if *onlySeed == 0 && (found == 0 || filtered == 0) {
		t.Errorf("the searches found %d entries, and %d tables got a filtered index: the generator is too tame", found, filtered)
	}
}

func TestRangesAgreeWithALinearScan(t *testing.T) {
	var values []space.Value
	for i := range int64(12) {
		values = append(values, space.Int(i-6), space.Float(float64(i-6)/4), space.Int(1<<53+i), space.Int(math.MinInt64+i),
			space.String("a common prefix"[:i]), space.Time(time.Unix(i/4-1, i)))
	}
	values = append(values, space.Value{}, space.Bool(true), space.Bool(false), space.Float(math.NaN()), space.Float(math.Inf(-1)), space.Float(math.Copysign(0, -1)))
	forSeeds(t, func(t *testing.T, seed uint64) {
		d := newDriver(t)
		g := newGenerator(seed, d.Store)
		write := func(int) space.WriteOp {
			return space.WriteOp{Type: "Job", Fields: space.NewFields(space.F("a", oneOf(g, values...))), Key: rarely(g, 3, "k1", "k2"), Priority: rarely[int16](g, 5, 1)}
		}
		d.load(200, write)
		d.buildIndex(d.tables["Job"], index{fields: []string{"a"}, ordered: true})
		for range 100 {
			bound := func() space.Cond {
				return space.Cond{Field: "a", Op: oneOf(g, space.OpLt, space.OpLe, space.OpGt, space.OpGe), Value: oneOf(g, values...)}
			}
			search := space.Find(space.Match("Job", []space.Cond{bound(), bound()}[g.IntN(2):]...), oneOf(g, 1, 3, 500))
			op := oneOf[space.Op](g, space.ReadOp{Search: search}, space.TakeOp{Search: search})
			want := naiveSearch(d.Store, op, 0)
			if got := idsOf(d.do(op).Entries); !slices.Equal(got, want) {
				t.Fatalf("%+v found %v; a scan finds %v", op, got, want)
			}
			d.load(200-int(d.tables["Job"].count(space.Ready)), write)
		}
	})
}
