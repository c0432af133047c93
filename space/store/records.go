package store

import (
	"maps"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

const pageSize = 32

// A recordSet finds records by id. Ids are dense, so it keeps them in pages,
// which it shares with snapshots until it next changes them.
type recordSet struct {
	pages  map[space.ID]*page // by their first id
	recent *page              // a command's records are mostly neighbours
	epoch  uint64             // rises with each snapshot
}

type page struct {
	first space.ID
	epoch uint64 // a page of an earlier epoch belongs to a snapshot too
	used  int
	slots [pageSize]*record
}

func (rs *recordSet) page(id space.ID) *page {
	if first := id - id%pageSize; rs.recent == nil || rs.recent.first != first {
		rs.recent = rs.pages[first]
	}
	return rs.recent
}

func (rs *recordSet) get(id space.ID) *record {
	if p := rs.page(id); p != nil {
		return p.slots[id%pageSize]
	}
	return nil
}

// set stores r under id. A nil r removes what is there.
func (rs *recordSet) set(id space.ID, r *record) {
	p := rs.page(id)
	if p == nil || p.epoch != rs.epoch {
		own := &page{first: id - id%pageSize, epoch: rs.epoch}
		if p != nil {
			own.used, own.slots = p.used, p.slots
		}
		p, rs.recent, rs.pages[own.first] = own, own, own
	}
	slot := &p.slots[id%pageSize]
	if *slot != nil {
		p.used--
	}
	if *slot = r; r != nil {
		p.used++
	} else if p.used == 0 {
		delete(rs.pages, p.first)
		rs.recent = nil
	}
}

// freeze returns, in any order, pages that will never change again.
func (rs *recordSet) freeze() []*page {
	rs.epoch++
	return slices.AppendSeq(make([]*page, 0, len(rs.pages)), maps.Values(rs.pages))
}
