package cep

import (
	"cmp"
	"container/heap"
)

// An alarm is loud if its ringing can make rows, and else quiet.
const (
	loud = iota
	quiet
)

// An alarm calls its owner when the clock reaches a time. Those due together
// ring in the order of their queries, and then of their setting.
type alarm struct {
	run    *run
	owner  interface{ ring() }
	due    int64
	serial uint64
	volume int
	place  int // in its agenda, from 1; 0 if it is not set
}

func (a *alarm) set(due int64, volume int) {
	if a.place != 0 && a.due == due && a.volume == volume {
		return
	}
	a.stop()
	a.due, a.volume, a.serial = due, volume, a.run.engine.nextSerial()
	heap.Push(&a.run.engine.alarms[volume], a)
}

func (a *alarm) stop() {
	if a.place != 0 {
		heap.Remove(&a.run.engine.alarms[a.volume], a.place-1)
	}
}

func (a *alarm) before(b *alarm) bool {
	if a.due != b.due {
		return a.due < b.due
	}
	return cmp.Or(cmp.Compare(a.run.query.rank, b.run.query.rank), cmp.Compare(a.serial, b.serial)) < 0
}

func (a *alarm) code(c *coder) {
	isSet := a.place != 0
	if c.flags(&isSet); !isSet {
		return
	}
	codeInts(c, &a.due)
	codeInts(c, &a.serial)
	if codeInts(c, &a.volume); c.loading {
		heap.Push(&a.run.engine.alarms[a.volume], a)
	}
}

// firstAlarm returns the next to ring. There must be one.
func (e *Engine) firstAlarm() *alarm {
	l, q := e.alarms[loud], e.alarms[quiet]
	if len(l) == 0 || len(q) > 0 && q[0].before(l[0]) {
		return q[0]
	}
	return l[0]
}

// An agenda is a heap of alarms.
type agenda []*alarm

func (h *agenda) Len() int           { return len(*h) }
func (h *agenda) Less(i, j int) bool { return (*h)[i].before((*h)[j]) }

func (h *agenda) Swap(i, j int) {
	a, b := (*h)[j], (*h)[i]
	(*h)[i], (*h)[j], a.place, b.place = a, b, i+1, j+1
}

func (h *agenda) Push(x any) {
	a, _ := x.(*alarm)
	*h = append(*h, a)
	a.place = len(*h)
}

func (h *agenda) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	(*h)[last], *h, a.place = nil, (*h)[:last], 0
	return a
}
