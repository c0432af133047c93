// Package store is the space's state machine.
//
// A Store is pure: the same calls in the same order give the same deliveries
// and the same snapshot, on any node. It has no clock, goroutine or I/O, and
// is not safe for concurrent use.
//
// Records are immutable. Every change to an entry is one call of replace,
// which swaps its record and keeps everything derived from records in step.
// So a command is undone by swapping back, a restore rebuilds the indexes by
// swapping records in, and a snapshot is a copy-on-write view.
//
// It is unstable: it is exported for the other packages of this module only.
package store

import (
	"github.com/tidwall/btree"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// A Store holds a space.
type Store struct {
	counters
	records  recordSet
	holds    map[uint64]*hold
	queues   map[string]*subscription
	sessions map[uint64]*session
	receipts map[receiptKey]*receipt

	// Derived from the above.
	tables      map[string]*table
	sweepAt     int // the number of tables at which empty ones are dropped
	catalog     catalog
	bytes       int64
	readLocks   int
	alarms      *btree.BTreeG[alarm]
	due         *postings // when a record's delay or lease ends, and its id
	subscribers templateIndex[*subscription]
	fullQueues  map[*subscription]struct{}
	waiting     waitList
	byConn      map[Conn]*session
	shares      map[string]share // by token
	hasher      hasher

	noGrowth   *space.Error // see RefuseGrowth
	effects    effects      // of the command being applied
	scratch    scratch
	origins    []origin // of the copies that the latest command took
	deliveries []Delivery
}

// counters are the scalar parts of the state.
type counters struct {
	now  Stamp
	term uint64
	// lastHandle numbers holds, subscriptions, waiters and receipts.
	lastHandle  uint64
	lastSession uint64
	lastID      space.ID
	ledger      ledger
}

// A ledger counts what became of users' entries.
type ledger struct{ written, taken, expired, cancelled int64 }

// A Stamp is a time from the log.
type Stamp struct {
	Clock space.Instant
	// Wall is the leader's wall clock, in Unix nanoseconds.
	Wall int64
}

// A Conn identifies a connection. A leader numbers its connections upwards
// from FirstConn of its term, so a client's later connection has a higher one.
type Conn uint64

// FirstConn returns the lowest Conn of a term.
func FirstConn(term uint64) Conn { return Conn(term << 32) }

// A Delivery is a response, and where to send it.
type Delivery struct {
	Conn Conn
	wire.Response
}

// New returns an empty store.
func New() *Store {
	return &Store{
		records:    recordSet{pages: map[space.ID]*page{}},
		waiting:    waitList{byHolder: map[holder][]*waiter{}},
		holds:      map[uint64]*hold{},
		queues:     map[string]*subscription{},
		sessions:   map[uint64]*session{},
		receipts:   map[receiptKey]*receipt{},
		tables:     map[string]*table{},
		catalog:    newCatalog(),
		alarms:     btree.NewBTreeGOptions(alarm.before, btree.Options{NoLocks: true}),
		due:        newPostings(),
		fullQueues: map[*subscription]struct{}{},
		byConn:     map[Conn]*session{},
		shares:     map[string]share{},
		hasher:     newHasher(),
	}
}

// Now returns the latest time that the store was given.
func (s *Store) Now() Stamp { return s.now }

// Term returns the term of the latest Elect.
func (s *Store) Term() uint64 { return s.term }

// Deliveries returns the responses produced since the last call. The slice is
// valid until the store is next used.
func (s *Store) Deliveries() []Delivery {
	out := s.deliveries
	s.deliveries = s.deliveries[:0]
	return out
}

func (s *Store) send(conn Conn, r wire.Response) {
	s.deliveries = append(s.deliveries, Delivery{conn, r})
}

func (s *Store) newHandle() uint64 {
	s.lastHandle++
	return s.lastHandle
}

func (s *Store) newID() space.ID {
	s.lastID++
	return s.lastID
}

func (s *Store) record(id space.ID) *record { return s.records.get(id) }
