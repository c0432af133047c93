package store

import (
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/tuplegrid/tuplegrid/space"
)

// A record is one state of an entry. It never changes once it is in the store.
type record struct {
	id     space.ID
	typ    *table // of its type; see home
	fields space.Fields
	wall   int64         // of the write
	clock  space.Instant // of the write or the last update
	writer unique.Handle[string]
	hold   *hold // set exactly if it is Claimed or Uncommitted
	trail  *note
	*extras
	version  uint32
	attempt  int32
	priority int16
	status   space.Status
	suspect  bool // its last claim lapsed, so it may be what killed the claimer
}

// extras are the parts that most entries lack. They are immutable too.
type extras struct {
	key, unique string
	expires     space.Instant // 0 is never
	readyAt     space.Instant // when a delay or a backoff ends
	session     uint64        // that an ephemeral entry ends with
	readers     []*hold       // transactions with a read lock
	queue       *subscription // that holds this copy
	change      space.Change
}

var noExtras = new(extras)

// recordOverhead is what the quota charges for a record and its index entries.
const recordOverhead = 200

// home returns the table that holds r.
func (r *record) home() *table {
	if r.queue != nil {
		return r.queue.table
	}
	return r.typ
}

func (r *record) position() space.Position { return space.PositionOf(r.priority, r.id) }

func (r *record) size() int64 {
	return int64(recordOverhead+r.fields.Size()+len(r.key)+len(r.unique)) + r.trail.size()
}

// duePosting files r under when time alone next changes it, if ever.
func duePosting(r *record) posting {
	switch {
	case r.is(space.Delayed|space.BackingOff|space.Uncommitted) && r.readyAt != 0 && (r.expires == 0 || r.readyAt < r.expires):
		return posting{uint64(r.readyAt), uint64(r.id)}
	case r != nil && r.expires != 0:
		return posting{uint64(r.expires), uint64(r.id)}
	default:
		return posting{}
	}
}

func (r *record) is(statuses space.Status) bool { return r != nil && r.status&statuses != 0 }

// holdsKey reports whether r keeps the other entries of its key waiting.
func (r *record) holdsKey() bool { return r.is(space.Claimed|space.BackingOff) && r.key != "" }

// keyIsHeld reports whether r must wait for another entry of its key.
func (r *record) keyIsHeld() bool { return r.key != "" && r.typ.keys[r.key] != nil }

// lockedAgainst reports whether a transaction other than txn has read r.
func (r *record) lockedAgainst(txn *hold) bool {
	return len(r.readers) > 1 || len(r.readers) == 1 && r.readers[0] != txn
}

// with returns a copy of r with a status, and under a hold or none.
func (r *record) with(status space.Status, h *hold) *record {
	next := *r
	next.status, next.hold = status, h
	return &next
}

func (r *record) clone() *record { return r.with(r.status, r.hold) }

// edit gives r, a copy that is not yet in the store, extras of its own.
func (r *record) edit() *extras {
	r.extras = new(*r.extras)
	return r.extras
}

// fill describes r in e. It leaves out the fence and the trail.
func (s *Store) fill(e *space.Entry, r *record) {
	e.ID, e.Type, e.Fields = r.id, r.typ.name, r.fields
	e.Time, e.Clock = time.Unix(0, r.wall).UTC(), r.clock
	e.Version, e.Priority, e.Status, e.Attempt = r.version, r.priority, r.status, int(r.attempt)
	e.Key, e.Unique, e.Writer, e.Change = r.key, r.unique, r.writer.Value(), r.change
	if e.Session = r.session; r.expires != 0 {
		e.Expires = s.wallTime().Add(r.expires.Sub(s.now.Clock))
	}
}

func (s *Store) wallTime() time.Time { return time.Unix(0, s.now.Wall).UTC() }

// A note is the latest step of a trail. Records share the earlier ones.
type note struct {
	earlier *note
	wall    int64
	worker  string
	failure string
	attempt int32
	length  int32 // of the trail that ends here
	bytes   int64 // likewise
}

const (
	// A trail is cut to half of maxTrail when it reaches that.
	maxTrail     = 64
	maxErrorSize = 2 << 10
	noteOverhead = 64
)

func (n *note) size() int64 {
	if n == nil {
		return 0
	}
	return n.bytes
}

// then returns the trail with a step added.
func (n *note) then(step space.Step) *note {
	if n != nil && n.length >= maxTrail {
		n = trailOf(n.steps()[maxTrail/2:])
	}
	next := &note{earlier: n, wall: step.Time.UnixNano(), worker: step.Worker, attempt: int32(step.Attempt), length: 1}
	if step.Error != "" {
		next.failure = strings.Clone(strings.ToValidUTF8(step.Error[:min(len(step.Error), maxErrorSize)], ""))
	}
	next.bytes = n.size() + noteOverhead + int64(len(next.worker)+len(next.failure))
	if n != nil {
		next.length += n.length
	}
	return next
}

func trailOf(steps []space.Step) (trail *note) {
	for _, step := range steps {
		step.Worker = strings.Clone(step.Worker)
		trail = trail.then(step)
	}
	return trail
}

func (n *note) steps() (steps []space.Step) {
	for ; n != nil; n = n.earlier {
		steps = append(steps, space.Step{Time: time.Unix(0, n.wall).UTC(), Worker: n.worker, Attempt: int(n.attempt), Error: n.failure})
	}
	slices.Reverse(steps)
	return steps
}
