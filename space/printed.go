package space

import (
	"math"
	"time"
)

// Printed returns the entry in the shape that the CLI and HTTP show: id, type,
// time and fields, then whichever metadata is not at its default.
func (e *Entry) Printed() Fields {
	id := e.ID
	if e.Change.Kind != 0 {
		id = e.Change.Source
	}
	printed := append(make([]Field, 0, 16),
		Field{"id", String(id.String())}, Field{"type", String(e.Type)},
		Field{"time", Time(e.Time)}, Field{"fields", Map(e.Fields)})
	add := func(name string, v Value, show bool) {
		if show {
			printed = append(printed, Field{name, v})
		}
	}
	add("version", Int(int64(e.Version)), e.Version > 0)
	add("writer", String(e.Writer), e.Writer != "")
	add("priority", Int(int64(e.Priority)), e.Priority != 0)
	add("key", String(e.Key), e.Key != "")
	add("unique", String(e.Unique), e.Unique != "")
	add("expires", Time(e.Expires), !e.Expires.IsZero())
	add("attempt", Int(int64(e.Attempt)), e.Attempt > 0)
	if e.Status > Ready {
		add("status", String(e.Status.String()), true)
	}
	if e.Fence != 0 {
		add("claim", String(e.Claim().String()), true)
	}
	if e.Change.Kind != 0 {
		add("change", String(e.Change.Kind.String()), true)
		add("seq", Int(int64(e.Change.Seq)), true)
	}
	if len(e.Trail) > 0 {
		trail, _ := ValueOf(e.Trail) // every Step can be stored
		add("trail", trail, true)
	}
	return NewFields(printed...)
}

// MarshalJSON implements json.Marshaler with the entry's Printed form.
func (e Entry) MarshalJSON() ([]byte, error) { return e.Printed().MarshalJSON() }

// WriteOfPrinted returns the write that stores a printed entry again: its
// type, fields, priority, key, unique value and what is left, at now, of its
// lease.
func WriteOfPrinted(printed Fields, now time.Time) (WriteOp, error) {
	var p struct {
		Type, Key, Unique string
		Fields            *Fields
		Priority          int16
		Expires           time.Time
	}
	if err := printed.Decode(&p); err != nil {
		return WriteOp{}, err
	} else if p.Type == "" || p.Fields == nil {
		return WriteOp{}, ErrInvalid.Errorf(`an entry needs "type" and "fields"; to write bare fields, name their type`)
	}
	op := WriteOp{Type: p.Type, Fields: *p.Fields, Priority: p.Priority, Key: p.Key, Unique: p.Unique}
	if !p.Expires.IsZero() {
		op.TTL = min(max(p.Expires.Sub(now), 1), math.MaxInt64-1)
	}
	return op, nil
}
