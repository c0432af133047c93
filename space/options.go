package space

import (
	"reflect"
	"time"
)

// A WriteOption adjusts a write. See WriteOp for what each means.
type WriteOption func(*WriteOp)

// TTL gives the entry a lease.
func TTL(d time.Duration) WriteOption { return func(op *WriteOp) { op.TTL = d } }

// Delay hides the entry for a time.
func Delay(d time.Duration) WriteOption { return func(op *WriteOp) { op.Delay = d } }

// Priority puts the entry ahead of those with a lower one. The default is 0.
func Priority(p int16) WriteOption { return func(op *WriteOp) { op.Priority = p } }

// Key puts the entry in a line with the others of that key.
func Key(key string) WriteOption { return func(op *WriteOp) { op.Key = key } }

// Unique refuses the write while another entry holds the value.
func Unique(value string) WriteOption { return func(op *WriteOp) { op.Unique = value } }

// An Option narrows or adjusts a typed search. A Cond is an Option.
type Option interface{ apply(*query) }

type query struct {
	template Template
	wait     time.Duration
	lease    time.Duration
	ifExists bool
	err      error
}

type optionFunc func(*query)

func (f optionFunc) apply(q *query) { f(q) }

func (c Cond) apply(q *query) { q.template.Where = append(q.template.Where, c) }

// Like matches entries that equal example, a struct, in each field where that
// is not zero. To match a zero, use Eq or a pointer field.
func Like(example any) Option {
	return optionFunc(func(q *query) {
		e := encoder{sparse: true}
		if q.err = e.encode(reflect.ValueOf(example), MaxDepth); q.err != nil {
			return
		}
		var fields Fields
		fields, q.err = DecodeFields(string(e.b))
		q.template.Where = append(q.template.Where, Example(fields)...)
	})
}

// WithID matches only the entry with this id.
func WithID(id ID) Option {
	return optionFunc(func(q *query) {
		if q.template.ID = id; id == 0 { // which a template would take for any
			q.err = ErrInvalid.Errorf("an entry's id is never 0")
		}
	})
}

// WithUnique matches only the entry that holds this unique value.
func WithUnique(value string) Option {
	return optionFunc(func(q *query) {
		if q.template.Unique = value; value == "" {
			q.err = ErrInvalid.Errorf("a name or unique value must not be empty")
		}
	})
}

// Wait waits up to d for a match. By default a search does not wait.
func Wait(d time.Duration) Option { return optionFunc(func(q *query) { q.wait = d }) }

// IfExists makes Wait wait only while a claim or a transaction holds a match.
func IfExists() Option { return optionFunc(func(q *query) { q.ifExists = true }) }

// Lease sets how long a claim lasts unless renewed.
func Lease(d time.Duration) Option { return optionFunc(func(q *query) { q.lease = d }) }

func newQuery[T any](options []Option) (query, error) {
	q := query{template: Template{Type: TypeOf[T]()}}
	if q.template.Type == "" { // which a template would take for any
		return q, ErrInvalid.Errorf("%s names no entry type: use a named type, or a Template", reflect.TypeFor[T]())
	}
	for _, option := range options {
		if option.apply(&q); q.err != nil {
			break
		}
	}
	return q, q.err
}

func (q *query) search(limit int) Search {
	return Search{Templates: []Template{q.template}, Max: limit, IfExists: q.ifExists}
}
