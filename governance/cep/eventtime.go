package cep

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/space"
)

// EventTime runs an engine's clock by a field of its events. The times given to
// Push and Advance are then those of arrival.
//
// Events wait until one has come that is more than Lateness after them, and are
// processed in order of time. One that comes later still is processed at once,
// and counted as late.
type EventTime struct {
	// Field holds a time, Unix milliseconds, or text in RFC 3339.
	Field    string        `space:",omitempty"`
	Lateness time.Duration `space:",omitempty"`
	// Idle is the silence after which the clock moves as arrival time does, so
	// that timers fire. Zero is Lateness, but at least a second.
	Idle time.Duration `space:",omitempty"`
}

// maxAhead is how far past its arrival an event's time is believed, unless the
// arrival is 0, for unknown. One wrong clock must not make all later events late.
const maxAhead = 24 * time.Hour

// A reorderer holds events until their order is certain.
type reorderer struct {
	engine         *Engine
	lateness, idle int64
	events         *btree.BTreeG[*delayed]
	bytes          int64
	seen           bool
	newest         int64 // event time
	arrival        int64 // of the last event
}

type delayed struct {
	Event
	serial uint64
}

func (r *reorderer) init(e *Engine) {
	options := e.options.EventTime
	r.engine, r.lateness = e, options.Lateness.Milliseconds()
	r.idle = cmp.Or(options.Idle, max(options.Lateness, time.Second)).Milliseconds()
	// Events of one time go by their contents, so that their arrival has no say.
	r.events = btree.NewBTreeGOptions(func(a, b *delayed) bool {
		if a.Time != b.Time {
			return a.Time < b.Time
		}
		return cmp.Or(strings.Compare(a.Type, b.Type), strings.Compare(a.Fields.Encoded(), b.Fields.Encoded()), cmp.Compare(a.serial, b.serial)) < 0
	}, btree.Options{NoLocks: true})
}

func (r *reorderer) push(event Event) {
	e := r.engine
	if r.advance(event.Time); e.err != nil {
		return
	}
	r.arrival = event.Time
	at, ok := timeOf(event.Fields.Get(e.options.EventTime.Field))
	if ok && (r.arrival == 0 || at <= r.arrival+maxAhead.Milliseconds()) {
		event.Time = at
	} else if e.stats.Mismatched++; r.seen {
		event.Time = max(r.newest, e.frame.Now)
	}
	if !r.seen || event.Time > r.newest {
		r.seen, r.newest = true, event.Time
	}
	if r.lateness == 0 {
		r.release(event.Time)
		e.process(&event)
		return
	}
	if certain := r.newest - r.lateness - 1; event.Time <= certain && event.Time >= e.frame.Now {
		e.stats.Late++ // although the clock has not passed it
	}
	event.Fields = event.Fields.Clone()
	r.hold(&delayed{event, e.nextSerial()})
	r.release(max(r.newest-r.lateness-1, e.frame.Now))
	e.tidy()
}

func timeOf(v space.Value) (int64, bool) {
	if t, err := time.Parse(time.RFC3339Nano, v.Text()); err == nil {
		return t.UnixMilli(), true
	}
	v, _ = plan.Long.Admit(v)
	return v.Int(), !v.IsNull() && v.Int() > -plan.MaxSpan && v.Int() < plan.MaxSpan
}

func (r *reorderer) hold(d *delayed) {
	r.events.Set(d)
	r.charge(d, 1)
}

func (r *reorderer) charge(d *delayed, sign int64) {
	size := sign * (itemSize + int64(d.Fields.Size()))
	r.bytes += size
	r.engine.stats.StateBytes += size
}

// release processes the events up to a time, and moves the clock there.
func (r *reorderer) release(through int64) {
	e := r.engine
	for e.err == nil {
		d, ok := r.events.Min()
		if !ok || d.Time > through {
			break
		}
		r.events.PopMin()
		r.charge(d, -1)
		e.process(&d.Event)
	}
	// The first event to be processed starts the engine, whichever came first.
	if e.frame.Now != math.MinInt64 {
		e.advance(through)
	}
}

// advance notes that nothing has arrived up to a time.
func (r *reorderer) advance(to int64) {
	if silence := to - r.arrival; r.seen && silence >= r.idle {
		r.release(r.newest + silence - r.lateness)
	}
}

// nextTimer returns the arrival time at which the clock reaches due, or the
// next event that waits.
func (r *reorderer) nextTimer(due int64) int64 {
	if d, ok := r.events.Min(); ok {
		due = min(due, d.Time)
	}
	if due == math.MaxInt64 || !r.seen {
		return math.MaxInt64
	}
	return r.arrival + max(r.idle, due-r.newest+r.lateness)
}

// Flush processes the events that wait for late ones, as at the end of input.
func (e *Engine) Flush() error {
	if last, ok := e.waiting.events.Max(); ok {
		e.waiting.release(last.Time)
	}
	return e.err
}

func (r *reorderer) code(c *coder) {
	c.flags(&r.seen)
	codeInts(c, &r.newest, &r.arrival)
	events := r.events.Items()
	codeSlice(c, &events, func(p **delayed) {
		if c.loading {
			*p = new(delayed)
		}
		d := *p
		fields := space.Map(d.Fields)
		c.text(&d.Type)
		c.value(&fields)
		codeSlice(c, &d.Supertypes, c.text)
		codeInts(c, &d.Time)
		codeInts(c, &d.ID)
		codeInts(c, &d.serial)
		if c.flags(&d.Removed); c.loading {
			d.Fields = fields.Fields()
			r.hold(d)
		}
	})
}
