// Package plan is what the rule languages compile to, and the engine runs:
// typed streams, and queries whose expressions are Go functions. A plan holds
// no state. All times and spans are in milliseconds.
package plan

import "github.com/tuplegrid/tuplegrid/space"

// MaxSpan limits a length of time, so that no deadline overflows.
const MaxSpan = 1 << 50

// A Plan is one compiled rule file.
type Plan struct {
	Streams []*Stream
	Tables  []*Table
	// Queries run in this order.
	Queries []*Query
}

// A Stream carries rows from entries or queries to the queries that read it.
type Stream struct {
	// Index is its place in Plan.Streams.
	Index int
	// Name is the type of its entries. It is empty if it has none.
	Name       string
	Attributes []Attribute
	// External streams are fed from the space.
	External bool
	// Tracking streams also get the removals of entries.
	Tracking bool
	// Inner streams stay within one key of a partition.
	Inner bool
}

// An Attribute is one column of a stream or a table.
type Attribute struct {
	Name string
	Type Type
	// Default stands for a missing field.
	Default space.Value
}

// AddStream adds s to the plan, and returns it.
func (p *Plan) AddStream(s *Stream) *Stream {
	s.Index = len(p.Streams)
	p.Streams = append(p.Streams, s)
	return s
}

// A Row has a value for each attribute of its stream or table.
type Row = []space.Value

// A Frame is all that an expression can see.
type Frame struct {
	// Row is the event at hand: in a join, the left side and then the right.
	Row Row
	// Captures are the events that a pattern has bound, by Leg.Slot.
	Captures [][]Row
	// Stored is the row of a table that is being tested or changed.
	Stored               Row
	Aggregates, Selected Row
	// Time is the event's, and Now the engine's.
	Time, Now int64
	// Contains reports whether a lookup finds a row.
	Contains func(*Lookup) bool
}

// An Expr computes a value.
type Expr func(*Frame) space.Value

// A Cond is a test. A nil Cond always holds.
type Cond func(*Frame) bool

// Holds runs the test.
func (c Cond) Holds(f *Frame) bool { return c == nil || c(f) }

// And returns the test that both hold.
func (c Cond) And(other Cond) Cond {
	if c == nil {
		return other
	} else if other == nil {
		return c
	}
	return func(f *Frame) bool { return c(f) && other(f) }
}

// Column returns the expression for one attribute of the event at hand.
func Column(i int) Expr { return func(f *Frame) space.Value { return f.Row[i] } }

// Constant returns the expression for v.
func Constant(v space.Value) Expr { return func(*Frame) space.Value { return v } }

// A Query turns events into rows.
type Query struct {
	// ID stays the same for as long as saved state suits the query.
	ID string
	// Name is for people.
	Name   string
	Inputs []Input
	// Partitioned queries have a separate state for each key, which is dropped
	// when it is empty unless the query is Lasting.
	Partitioned, Lasting bool

	Source Source
	Select Selection
	Rate   Rate

	// The rows go Into a stream or, if that is nil, make a Change to a table.
	Into   *Stream
	Change *Change
	// Log gives the lines to log for each row, which is their Frame.Row.
	Log []Expr
}

// An Input feeds a query from a stream.
type Input struct {
	Stream *Stream
	// Port tells the source which of its inputs this is. On NoPort an event
	// only makes its key known.
	Port   int
	Filter Cond
	// Keys pick the partitions that an event goes to. With none, it stays in
	// its own if the stream is Inner, and else goes to all.
	Keys []Key
}

// NoPort is the port of an input that its source does not see.
const NoPort = -1

// A Key is an event's partition, if When holds and Value is not null.
type Key struct {
	When  Cond
	Value Expr
}

// A Selection makes a query's rows from what its source gives it.
type Selection struct {
	GroupBy    []Expr
	Aggregates []Aggregate
	Columns    []Expr
	Having     Cond
	OrderBy    []Order
	// Limit is 0 if there is none, and negative for no rows.
	Offset, Limit int
	// Current and Expired say which events make rows: those that enter the
	// window, and those that leave it.
	Current, Expired bool
}

// Retracts reports whether it matters to the selection that an event leaves.
func (s *Selection) Retracts() bool { return s.Expired || len(s.Aggregates) > 0 }

// An Order sorts by a selected column.
type Order struct {
	Column     int
	Descending bool
}

// An Aggregate sums up an expression over the events of a group.
type Aggregate struct {
	Func AggregateFunc
	// Argument, of the given Type, is nil for Count.
	Argument Expr
	Type     Type
	// Forever is set if no event is ever taken out of a Min or Max.
	Forever bool
}

// An AggregateFunc is a way to sum up values.
type AggregateFunc uint8

// The aggregate functions.
const (
	Count AggregateFunc = iota
	DistinctCount
	Sum
	Avg
	StdDev
	Min
	Max
	All
	Any
)

// A Rate limits a query's output, to once in so many Events or once a Period.
type Rate struct {
	Keep           Keep
	Events, Period int64
}

// Keep says which rows a Rate lets out.
type Keep uint8

// The choices of rows.
const (
	Unlimited Keep = iota
	KeepAll
	KeepFirst
	KeepLast
	// KeepLatest repeats the latest row of each group that has events.
	KeepLatest
	// KeepHeld repeats the rows of the events in the window.
	KeepHeld
)

// A Table holds rows in the order of their insertion.
type Table struct {
	// Index is its place in Plan.Tables.
	Index      int
	ID, Name   string
	Attributes []Attribute
	// Indexes list the columns that its lookups go by. If Unique is set, the
	// first is a primary key.
	Indexes [][]int
	Unique  bool
}

// A Lookup finds those rows of a table, or of a join's window, whose indexed
// columns equal Probe and for which Where holds.
type Lookup struct {
	Table *Table
	Index int
	Probe []Expr
	Where Cond
}

// A Change is what a query's row, as Frame.Row, does to a table.
type Change struct {
	Table *Table
	// Find, unless nil, selects the rows to Set or Delete.
	Find   *Lookup
	Set    []Assignment
	Delete bool
	// Insert adds the row if nothing was found.
	Insert bool
}

// An Assignment sets one column.
type Assignment struct {
	Column int
	Value  Expr
}
