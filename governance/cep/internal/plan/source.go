package plan

// A Source is a *Single, *Join, *Pattern, *Automaton or *Watch.
type Source interface{ source() }

func (*Single) source()    {}
func (*Join) source()      {}
func (*Pattern) source()   {}
func (*Automaton) source() {}
func (*Watch) source()     {}

// A Single reads one stream.
type Single struct {
	// Window is nil if events never leave.
	Window *Window
	// After filters what the window gives out.
	After Cond
}

// A Window says when events count.
type Window struct {
	Kind WindowKind
	// Span is 0, and Length negative, if there is no such bound.
	Span, Length int64
	// Clock, unless nil, gives the events' times, and only they move it.
	Clock Expr
	// Start, unless nil, is a time at which a batch begins.
	Start Expr
	// Key tells sessions apart.
	Key []Expr
	// Streaming batches give out each event when it comes.
	Streaming bool
}

// A WindowKind is a family of windows.
type WindowKind uint8

// The kinds of window.
const (
	Sliding WindowKind = iota
	Batch
	Session
)

// A Join pairs the events of two sides, which are its ports 0 and 1.
type Join struct{ Sides [2]Side }

// A Side of a join is a window or, if that is nil, a table.
type Side struct {
	Single
	// Offset and Width are its place in the joined row.
	Offset, Width int
	// Columns index the window.
	Columns []int
	// Triggers is set if its events make rows, and Outer if they do so even
	// with no partner.
	Triggers, Outer bool
	// Partners finds rows of the other side.
	Partners Lookup
}

// MaxLegs limits the events that one pattern names.
const MaxLegs = 64

// A Pattern matches steps in order.
type Pattern struct {
	Steps []Step
	// Legs are those of all steps, by slot.
	Legs []*Leg
	// Every lists the runs of steps that start again, inner ones first.
	Every []Run
	// Within, unless negative, limits the time from the first event to the last.
	Within int64
	// Strict patterns, or sequences, allow no event between their steps.
	Strict bool
}

// A Run is the steps From one through another.
type Run struct{ From, Through int }

// A Step is from Min to Max events of one leg, or else one event for both of
// two legs, Or for either.
type Step struct {
	Legs     []*Leg
	Or       bool
	Min, Max int
}

// A Leg is an event that must come, or must not.
type Leg struct {
	Slot, Port int
	// Accepts sees only the event, and Where the captures too.
	Accepts, Where Cond
	// Where can hold only if Probe, of the event, equals Key, of the captures.
	Probe, Key []Expr
	Absent     bool
	// For is how long an absence must last. If it is 0, that is until the
	// other leg is met.
	For int64
}

// An Automaton moves tokens, which are partial matches, between states. Its
// rows are the values of its variables.
type Automaton struct {
	// States begin with the start.
	States    []State
	Variables int
	// Windows are the limits that edges refer to.
	Windows []int64
	Context Context
}

// A Context says what an event that moves no token does.
type Context uint8

// The contexts.
const (
	// Chronicle ignores it.
	Chronicle Context = iota
	// Immediate drops all tokens.
	Immediate
	// StrictImmediate has one token at most. It drops it, and starts again.
	StrictImmediate
)

// A State is a place for tokens. One with no edges is the end.
type State struct {
	// Edges are tried in order.
	Edges []Edge
}

// An Edge takes a token to another state.
type Edge struct {
	// Ports are those whose events it takes or, if Negated, does not.
	Ports   []int
	Negated bool
	// Binds tie attributes to variables. Known are those among them whose
	// variable every token here has bound.
	Binds, Known []Bind
	// Opens are the windows that the event starts, and Within those that it
	// must fall in.
	Opens, Within []int
	To            int
}

// A Bind ties an attribute to a variable.
type Bind struct{ Attribute, Variable int }

// A Watch gives a row when an entry starts to match or, if Lost, stops.
type Watch struct {
	Matches Cond
	// Values identify a match. A nil one is the entry's id.
	Values []Expr
	Lost   bool
}
