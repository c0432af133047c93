package cep

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// stateVersion is the first byte of saved state. After it come the engine's
// clock and figures, a named section for each part of the program, and a CRC.
const stateVersion = 1

// A part is a piece of a program whose state is kept, or dropped, as a whole.
type part struct {
	id, name string
	code     func(*coder)
}

func (e *Engine) parts() []part {
	var parts []part
	if field := e.options.EventTime.Field; field != "" {
		parts = append(parts, part{"clock", "the event-time clock", e.waiting.code})
	}
	for _, t := range e.tables {
		parts = append(parts, part{t.ID, "table " + t.Name, t.code})
	}
	for _, q := range e.queries {
		parts = append(parts, part{q.ID, q.Name, q.code})
	}
	return parts
}

func (e *Engine) code(c *coder) {
	s := &e.stats
	codeInts(c, &e.frame.Now, &s.Events, &s.Rows, &s.Late, &s.Mismatched, &s.Duplicates)
	codeInts(c, &e.serial)
}

// Save returns the engine's state.
func (e *Engine) Save() []byte {
	c := &coder{data: []byte{stateVersion}}
	e.code(c)
	for _, p := range e.parts() {
		c.text(&p.id)
		start := len(c.data) + 8
		c.data = append(c.data, make([]byte, 8)...)
		p.code(c)
		binary.BigEndian.PutUint64(c.data[start-8:], uint64(len(c.data)-start))
	}
	return binary.BigEndian.AppendUint32(c.data, crc32.ChecksumIEEE(c.data))
}

// Restore returns an engine with saved state, which may be that of an earlier
// version of the program. Queries and tables that are unchanged keep theirs.
// The others start empty, and are named in reset.
func Restore(p *Program, options Options, saved []byte) (e *Engine, reset []string, err error) {
	end := len(saved) - crc32.Size
	if end < 1 || crc32.ChecksumIEEE(saved[:end]) != binary.BigEndian.Uint32(saved[end:]) {
		return nil, nil, space.ErrInvalid.Errorf("the rule's saved state is damaged")
	} else if saved[0] != stateVersion {
		return nil, nil, space.ErrInvalid.Errorf("the rule's state was saved in format %d, and this version reads format %d", saved[0], stateVersion)
	}
	e = New(p, options)
	c := &coder{loading: true, data: saved[1:end]}
	e.code(c)
	sections := map[string][]byte{}
	for len(c.data) > 0 {
		var id string
		c.text(&id)
		sections[id] = c.take(binary.BigEndian.Uint64(c.take(8)))
	}
	for _, p := range e.parts() {
		if section, ok := sections[p.id]; ok {
			p.code(&coder{loading: true, data: section})
		} else {
			reset = append(reset, p.name)
		}
	}
	return e, reset, nil
}

func (q *query) code(c *coder) {
	c.flags(&q.started)
	codeInts(c, &q.origin)
	runs := q.oldest
	if q.whole != nil {
		runs = []*run{q.whole}
	} else if !q.Lasting {
		for _, key := range slices.Sorted(maps.Keys(q.runs)) {
			runs = append(runs, q.runs[key])
		}
	}
	codeSlice(c, &runs, func(p **run) {
		if c.loading {
			*p = q.newRun("")
		}
		r := *p
		c.text(&r.key)
		codeInts(c, &r.bytes)
		r.selector.code(c)
		if r.source.code(c); c.loading {
			if r.account(); !q.Partitioned {
				q.whole = r
			}
		}
	})
}
