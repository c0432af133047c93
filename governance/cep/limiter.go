package cep

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
)

// A limiter lets a run's rows out at a rate.
type limiter struct {
	plan.Rate
	alarm alarm
	notes chain[*note]
	byKey map[string]*note
	seen  int64 // rows, since some were last let out
}

// A note is what a limiter remembers of a group, or of one row.
type note struct {
	key  string
	time int64
	row  plan.Row
	// n counts the rows seen, or the copies held. For the first row of a
	// period, it is when the next may pass.
	n    int64
	link link[*note]
}

func (n *note) size() int64 { return keySize + int64(len(n.key)) + rowSize(n.row) }

func newLimiter(r *run) *limiter {
	l := &limiter{Rate: r.query.Rate}
	l.alarm = alarm{run: r, owner: l}
	return l
}

// limit replaces the rows on the engine's stack, from first on, with those
// that are to go out now.
func (l *limiter) limit(first int) {
	e := l.alarm.run.engine
	rows := append(make([]result, 0, 4), e.rows[first:]...)
	e.rows = e.rows[:first]
	for _, r := range rows {
		if l.Keep == plan.KeepFirst {
			if l.isFirst(r.group) {
				e.rows = append(e.rows, r)
			}
		} else if l.hold(r); l.Events > 0 {
			if l.seen++; l.seen == l.Events {
				l.release()
			}
		}
	}
	l.schedule()
}

func (l *limiter) isFirst(group string) bool {
	if l.Period > 0 {
		l.unmute() // the row may come of an alarm that rang just before ours
	}
	n := l.byKey[group]
	first := n == nil
	if first {
		if n = l.note(group); l.Period > 0 {
			n.n = l.alarm.run.engine.frame.Now + l.Period
		}
	}
	if l.Events > 0 {
		if n.n++; n.n == l.Events {
			l.forget(n)
		}
	}
	return first
}

func (l *limiter) hold(r result) {
	key := r.group
	if l.Keep == plan.KeepHeld {
		key = string(l.alarm.run.engine.keyOfRow(r.values))
	}
	n := l.byKey[key]
	if l.Keep >= plan.KeepLatest && (r.gone || r.rejected) {
		if n != nil {
			if n.n--; n.n == 0 {
				l.forget(n)
			}
		}
		return
	}
	if n == nil {
		n = l.note(key)
	}
	if n.n == 0 || l.Keep == plan.KeepHeld {
		n.n++
	}
	l.alarm.run.bytes += rowSize(r.values) - rowSize(n.row)
	n.time, n.row = r.time, slices.Clone(r.values)
}

func (l *limiter) note(key string) *note {
	n := &note{key: key}
	l.file(n)
	l.alarm.run.bytes += n.size()
	return n
}

func (l *limiter) file(n *note) {
	if l.notes.append(&n.link, n); l.Keep != plan.KeepAll {
		put(&l.byKey, n.key, n)
	}
}

func (l *limiter) forget(n *note) {
	n.link.remove()
	drop(&l.byKey, n.key)
	l.alarm.run.bytes -= n.size()
}

func (l *limiter) release() {
	e := l.alarm.run.engine
	l.seen = 0
	for n := range l.notes.all() {
		if l.Keep >= plan.KeepLatest {
			n.time = e.frame.Now
		} else {
			l.forget(n)
		}
		for range n.n {
			e.rows = append(e.rows, result{time: n.time, values: n.row})
		}
	}
}

// schedule sets the alarm. Periods count from the start of the query.
func (l *limiter) schedule() {
	r := l.alarm.run
	switch now := r.engine.frame.Now; {
	case l.Period == 0 || l.notes.head == nil:
		l.alarm.stop()
	case l.Keep == plan.KeepFirst:
		l.alarm.set(l.notes.head.member.n, quiet)
	case l.alarm.place == 0:
		l.alarm.set(now+l.Period-floorMod(now-r.query.origin, l.Period), loud)
	}
}

func (l *limiter) ring() {
	if l.Keep == plan.KeepFirst {
		l.unmute()
	} else {
		l.release()
	}
	l.schedule()
}

// unmute forgets the groups whose period is over.
func (l *limiter) unmute() {
	for n := range l.notes.all() {
		if n.n > l.alarm.run.engine.frame.Now {
			break
		}
		l.forget(n)
	}
}

func (l *limiter) code(c *coder) {
	codeChain(c, &l.notes, func(n *note) {
		c.text(&n.key)
		codeInts(c, &n.time, &n.n)
		if c.row(&n.row); c.loading {
			l.file(n)
		}
	})
	codeInts(c, &l.seen)
	l.alarm.code(c)
}
