package cep

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
)

// An item is an event in a window, or a pair of them in a join.
type item struct {
	time int64
	due  int64 // when it leaves a sliding window
	size int64
	row  plan.Row // nil if nothing will look at it again
	// While it is counted, the selector keeps with it what to take out again.
	counted bool
	group   *group
	args    plan.Row
	joined  *membership
}

// A window tells a listener when items start and stop counting. The calls
// between two of endStep happen at one instant.
type window interface {
	add(*item)
	code(*coder)
}

type listener interface {
	enter(*item)
	leave(*item)
	endStep()
	codeItem(*coder, *item)
}

// windowBase is what all windows have.
type windowBase struct {
	*plan.Window
	alarm    alarm
	listener listener
	// watched is set if rows may come of an item's leaving.
	watched bool
}

// newWindow returns a window. A batch's items stay until the next one closes
// only if that is watched, or they are searched.
func newWindow(r *run, p *plan.Window, l listener, searched bool) window {
	base := windowBase{Window: p, alarm: alarm{run: r}, listener: l, watched: r.query.Select.Expired}
	switch p.Kind {
	case plan.Batch:
		w := &batchWindow{windowBase: base, lingers: base.watched || searched}
		w.alarm.owner = w
		return w
	case plan.Session:
		w := &sessionWindow{windowBase: base}
		w.alarm.owner = w
		return w
	default:
		w := &slidingWindow{windowBase: base}
		w.alarm.owner = w
		return w
	}
}

func (w *windowBase) now() int64 { return w.alarm.run.engine.frame.Now }

func (w *windowBase) expireAt(due int64) {
	if w.watched {
		w.alarm.set(due, loud)
	} else {
		w.alarm.set(due, quiet)
	}
}

// timeOf returns the time of the event at hand by the window's clock. Without
// one it can be in no window.
func (w *windowBase) timeOf(it *item) (time int64, ok bool) {
	if w.Clock == nil {
		return it.time, true
	}
	v := w.Clock(&w.alarm.run.engine.frame)
	if v.IsNull() {
		w.alarm.run.engine.stats.Mismatched++
		w.listener.leave(it)
	}
	return v.Int(), !v.IsNull()
}

func (w *windowBase) leaveAll(items []*item) {
	for _, it := range items {
		w.listener.leave(it)
	}
}

func (w *windowBase) codeItems(c *coder, items *[]*item) {
	codeSlice(c, items, func(it **item) {
		if c.loading {
			*it = new(item)
		}
		w.listener.codeItem(c, *it)
	})
}

// A slidingWindow holds the latest items: by time, by number or both.
type slidingWindow struct {
	windowBase
	items []*item
}

func (w *slidingWindow) add(it *item) {
	time, ok := w.timeOf(it)
	if !ok {
		return
	}
	if w.Clock != nil {
		w.expire(time)
	}
	if w.Length > 0 && int64(len(w.items)) == w.Length {
		w.dropOldest()
	}
	it.due = time + w.Span
	w.items = append(w.items, it)
	if w.listener.enter(it); w.Length == 0 {
		w.dropOldest()
	}
	w.endStep()
}

func (w *slidingWindow) ring() {
	w.expire(w.now())
	w.endStep()
}

func (w *slidingWindow) expire(now int64) {
	for len(w.items) > 0 && w.items[0].due <= now {
		w.dropOldest()
	}
}

func (w *slidingWindow) dropOldest() {
	it := w.items[0]
	if w.items[0], w.items = nil, w.items[1:]; len(w.items) == 0 {
		w.items = nil
	}
	w.listener.leave(it)
}

func (w *slidingWindow) endStep() {
	if w.listener.endStep(); w.Span > 0 && w.Clock == nil && len(w.items) > 0 {
		w.expireAt(w.items[0].due)
	}
}

func (w *slidingWindow) code(c *coder) {
	w.codeItems(c, &w.items)
	w.alarm.code(c)
}

// A batchWindow gives out its items together, when a batch closes.
type batchWindow struct {
	windowBase
	lingers          bool
	waiting, counted []*item
	end              int64 // of a batch; the others are whole spans from it
	begun            bool
}

func (w *batchWindow) add(it *item) {
	if w.Span > 0 && !w.place(it) {
		return
	}
	if w.Streaming {
		if int64(len(w.counted)) == w.Length {
			w.leaveAll(w.counted)
			w.counted = nil
		}
		w.counted = append(w.counted, it)
		w.listener.enter(it)
		w.listener.endStep()
	} else if w.waiting = append(w.waiting, it); int64(len(w.waiting)) == w.Length {
		w.close()
	}
}

// place makes the open batch the one that an item belongs to.
func (w *batchWindow) place(it *item) bool {
	time, ok := w.timeOf(it)
	if !ok {
		return false
	} else if w.Clock == nil {
		time = w.now()
	}
	switch {
	case !w.begun:
		if w.begun, w.end = true, time; w.Start != nil {
			w.end = w.Start(&w.alarm.run.engine.frame).Int()
		}
	case time < w.end:
		time = w.end - 1
	case w.Clock != nil:
		w.close()
	}
	if w.end = time + w.Span - floorMod(time-w.end, w.Span); w.Clock == nil {
		w.alarm.set(w.end, loud)
	}
	return true
}

func (w *batchWindow) close() {
	w.leaveAll(w.counted)
	w.counted, w.waiting = w.waiting, nil
	for _, it := range w.counted {
		w.listener.enter(it)
	}
	if w.listener.endStep(); !w.lingers {
		w.leaveAll(w.counted)
		w.listener.endStep()
		w.counted = nil
	}
}

func (w *batchWindow) ring() {
	if w.close(); len(w.counted) > 0 {
		w.end += w.Span
		w.alarm.set(w.end, loud)
	} else if w.alarm.run.query.Partitioned {
		w.begun = false // or each key that was ever seen would hold its grid
	}
}

func (w *batchWindow) code(c *coder) {
	w.codeItems(c, &w.waiting)
	w.codeItems(c, &w.counted)
	codeInts(c, &w.end)
	c.flags(&w.begun)
	w.alarm.code(c)
}

// A sessionWindow holds each key's items until none has come for a span.
type sessionWindow struct {
	windowBase
	byKey map[string]*session
	byDue chain[*session]
}

type session struct {
	key   string
	due   int64
	items []*item
	link  link[*session]
}

func (w *sessionWindow) add(it *item) {
	key, due := w.alarm.run.engine.keyOf(w.Key), it.time+w.Span
	if last := w.byDue.tail; last != nil {
		due = max(due, last.member.due)
	}
	s := w.byKey[string(key)]
	if s == nil {
		s = &session{key: string(key)}
		put(&w.byKey, s.key, s)
		w.alarm.run.bytes += keySize + int64(len(key))
	}
	s.link.remove()
	s.due, s.items = due, append(s.items, it)
	w.byDue.append(&s.link, s)
	w.listener.enter(it)
	w.endStep()
}

func (w *sessionWindow) ring() {
	for s := range w.byDue.all() {
		if s.due > w.now() {
			break
		}
		s.link.remove()
		drop(&w.byKey, s.key)
		w.alarm.run.bytes -= keySize + int64(len(s.key))
		w.leaveAll(s.items)
	}
	w.endStep()
}

func (w *sessionWindow) endStep() {
	if w.listener.endStep(); w.byDue.head != nil {
		w.expireAt(w.byDue.head.member.due)
	}
}

func (w *sessionWindow) code(c *coder) {
	codeChain(c, &w.byDue, func(s *session) {
		c.text(&s.key)
		codeInts(c, &s.due)
		if w.codeItems(c, &s.items); c.loading {
			put(&w.byKey, s.key, s)
			w.byDue.append(&s.link, s)
		}
	})
	w.alarm.code(c)
}

// A single is the source of a query on one stream.
type single struct {
	run    *run
	after  plan.Cond
	window window
	// keepsRows is set if a row is looked at after its arrival.
	keepsRows bool
	// spare has left the window. In a steady stream the next event takes it.
	spare *item
}

func newSingle(r *run, p *plan.Single) *single {
	s := &single{run: r, after: p.After}
	if w := p.Window; w != nil && (w.Kind == plan.Batch || r.query.Select.Retracts()) {
		s.window = newWindow(r, w, s, false)
		s.keepsRows = r.query.Select.Expired || w.Kind == plan.Batch && !w.Streaming
	}
	return s
}

func (s *single) accept(port int, time int64, row plan.Row) {
	if s.window == nil {
		if s.after.Holds(&s.run.engine.frame) {
			s.run.selector.add(nil)
			s.run.selector.endStep()
		}
		return
	}
	s.run.traceCapture(port, time, row)
	it := s.spare
	if s.spare = nil; it == nil {
		it = new(item)
	}
	if it.time, it.row, it.size = time, row, itemSize; s.keepsRows {
		it.row = slices.Clone(row)
		it.size += rowSize(row)
	}
	s.run.bytes += it.size
	if s.window.add(it); !s.keepsRows {
		it.row = nil
	}
}

func (s *single) enter(it *item) {
	f := &s.run.engine.frame
	if f.Row, f.Time = it.row, it.time; s.after.Holds(f) {
		s.run.selector.add(it)
	}
}

func (s *single) leave(it *item) {
	s.run.bytes -= it.size
	s.run.selector.remove(it)
	it.row, s.spare = nil, it
}

func (s *single) endStep() { s.run.selector.endStep() }

func (s *single) codeItem(c *coder, it *item) { s.run.selector.codeItem(c, it) }

func (s *single) code(c *coder) {
	if s.window != nil {
		s.window.code(c)
	}
}
