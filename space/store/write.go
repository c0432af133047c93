package store

import (
	"cmp"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
)

func (s *Store) write(c *call, op *space.WriteOp, result *space.Result) error {
	if err := s.permit(&c.authority, space.WriteAccess, op.Type); err != nil {
		return err
	}
	t := s.resolve(s.table(op.Type))
	r := &record{
		typ: t, fields: op.Fields.Clone(), wall: s.now.Wall, clock: s.now.Clock, writer: c.writer,
		extras: noExtras, version: 1, priority: op.Priority, status: space.Ready,
	}
	if t.declared != nil {
		var err error
		if r.fields, err = t.declared.Conform(r.fields); err != nil {
			return err
		}
		op.TTL = cmp.Or(op.TTL, t.declared.TTL)
		op.Key = cmp.Or(op.Key, fieldText(r.fields, t.declared.Key))
		op.Unique = cmp.Or(op.Unique, fieldText(r.fields, t.declared.Unique))
	}
	if op.TTL != 0 && op.Delay >= op.TTL {
		return space.ErrInvalid.Errorf("the %s would expire unseen: its TTL of %v counts from the write, and its delay is %v", op.Type, op.TTL, op.Delay)
	}
	s.applyOptions(c, op, r)
	if holder := s.holderOf(t, r.unique, c.txn); holder != nil {
		if !op.Replace || c.txn != nil {
			return errTaken(holder)
		}
		return s.overwrite(c, holder, r, result)
	}
	if err := cmp.Or(s.checkContents(c, r), s.admit(c, t, r.size())); err != nil {
		return err
	}
	r.id = s.newID()
	s.replace(nil, r)
	if c.txn == nil {
		s.noteWrite(r)
	} else if r.readyAt == 0 {
		s.effects.events = append(s.effects.events, event{kind: space.Written, after: r, within: c.txn, lastHandle: s.lastHandle})
	}
	c.lastWrite, result.ID, result.Version = r.id, r.id, r.version
	return nil
}

// fieldText returns the text that stands for a field as a key or unique value.
func fieldText(fields space.Fields, name string) string {
	if name == "" {
		return ""
	}
	switch v := fields.Get(name); {
	case v.IsNull():
		return ""
	case v.Kind() == space.KindString:
		return v.Text()
	default:
		return v.String()
	}
}

func (s *Store) applyOptions(c *call, op *space.WriteOp, r *record) {
	if op.Key != "" || op.Unique != "" || op.TTL != 0 || op.Delay != 0 || op.Ephemeral {
		r.extras = &extras{key: strings.Clone(op.Key), unique: strings.Clone(op.Unique)}
	}
	if op.TTL != 0 {
		r.expires = s.now.Clock.Add(op.TTL)
	}
	if op.Delay != 0 {
		r.status, r.readyAt = space.Delayed, s.now.Clock.Add(op.Delay)
	}
	if op.Ephemeral {
		r.session = c.session.id
	}
	if c.txn != nil {
		r.status, r.hold = space.Uncommitted, c.txn
	}
}

// noteWrite accounts for an entry that has just been committed.
func (s *Store) noteWrite(r *record) {
	if !r.typ.platform {
		s.ledger.written++
	}
	if r.status == space.Ready {
		s.announce(space.Written, nil, r)
	}
}

// holderOf returns the living record with a unique value, unless txn took it.
func (s *Store) holderOf(t *table, unique string, txn *hold) *record {
	if unique == "" {
		return nil
	}
	for id := range t.uniques.items(s.hasher.text(unique), 0) {
		r := s.record(space.ID(id))
		if r.unique == unique && r.status != space.Dead && (r.status != space.Claimed || r.hold != txn) {
			return r
		}
	}
	return nil
}

func errTaken(holder *record) error {
	return space.ErrExists.Errorf("%s %s already has the unique value %.80q", holder.typ.name, holder.id, holder.unique)
}

// overwrite gives an existing entry the fields, lease and owner of a write.
func (s *Store) overwrite(c *call, existing, written *record, result *space.Result) error {
	if err := s.permitUndoing(c, existing); err != nil {
		return err
	}
	next := existing.clone()
	next.fields = written.fields
	extras := next.edit()
	extras.expires, extras.session = written.expires, written.session
	c.lastWrite = existing.id
	return s.revise(c, existing, next, result)
}

func (s *Store) update(c *call, op space.UpdateOp, result *space.Result) error {
	r, err := s.entry(c, space.WriteAccess, op.ID, op.Version)
	if err != nil {
		return err
	}
	// Changing an entry destroys what it held, as a take does.
	if err := s.permitOn(&c.authority, space.TakeAccess, r); err != nil {
		return err
	}
	next := r.clone()
	if op.Replace {
		next.fields = op.Set.Clone()
	} else {
		next.fields = r.fields.Merge(op.Set)
	}
	return s.revise(c, r, next, result)
}

// revise stores an update from outside a claim.
func (s *Store) revise(c *call, before, after *record, result *space.Result) error {
	if before.hold != nil || len(before.readers) > 0 {
		return space.ErrConflict.Errorf("%s %s is held by a claim or a transaction", before.typ.name, before.id)
	}
	after.writer = c.writer
	return s.storeVersion(c, before, after, result)
}

// storeVersion checks and stores new fields for an entry.
func (s *Store) storeVersion(c *call, before, after *record, result *space.Result) error {
	if err := s.conform(c, after); err != nil {
		return err
	}
	if err := s.rederive(before, after); err != nil {
		return err
	}
	if err := s.admit(c, after.typ, int64(after.fields.Size()-before.fields.Size())); err != nil {
		return err
	}
	after.version, after.clock = before.version+1, s.now.Clock
	if before.hold == nil && before.queue == nil && s.stays(before, after) {
		after.clock = before.clock
	}
	s.replace(before, after)
	if !after.is(space.Delayed) { // which nobody has heard of yet
		s.announce(space.Updated, before, after)
	}
	result.ID, result.Version = after.id, after.version
	return nil
}

// rederive makes a key or a unique value that came from a declared field follow
// that field's change.
func (s *Store) rederive(before, after *record) error {
	declared := s.resolve(before.typ).declared
	if declared == nil || before.queue != nil {
		return nil
	}
	follow := func(current, field string) string {
		if field == "" || current != fieldText(before.fields, field) {
			return current
		}
		return fieldText(after.fields, field)
	}
	if key := follow(before.key, declared.Key); key != before.key {
		after.edit().key = strings.Clone(key)
	}
	if unique := follow(before.unique, declared.Unique); unique != before.unique {
		if holder := s.holderOf(before.typ, unique, nil); holder != nil && after.status != space.Dead {
			return errTaken(holder)
		}
		after.edit().unique = strings.Clone(unique)
	}
	return nil
}

// conform checks r's fields, converting them as its declared type asks.
func (s *Store) conform(c *call, r *record) (err error) {
	if declared := s.resolve(r.typ).declared; declared != nil && r.queue == nil {
		if r.fields, err = declared.Conform(r.fields); err != nil {
			return err
		}
	}
	return s.checkContents(c, r)
}

func (s *Store) checkContents(c *call, r *record) error {
	if r.typ.platform && isCatalogType(r.typ.name) {
		if err := s.checkCatalogEntry(c, r); err != nil {
			return err
		}
	}
	return space.CheckSize(r.fields)
}
