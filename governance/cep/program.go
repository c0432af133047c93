// Package cep is a complex event processing engine.
//
// It is pure, like the store: events and clock advances go in, rows come out,
// and its state can be saved. The same input gives the same output, however
// the clock's advances are cut. Front ends such as siddhiql make its Programs.
package cep

import "github.com/tuplegrid/tuplegrid/space"

// An Event is an entry that a program reads, or a row that it writes.
type Event struct {
	Type string
	// Time is in milliseconds.
	Time   int64
	Fields space.Fields
}

// A Program is a compiled set of queries. It is immutable.
type Program struct {
	// Inputs are the types of entry that it reads, and Outputs those that it
	// writes.
	Inputs, Outputs []string
	Queries         []Query
}

// An Expr computes a value from an event's fields and its group's aggregates.
type Expr func(fields space.Fields, aggregates []space.Value) space.Value

// A Query turns the events of one stream into rows of another.
type Query struct {
	// ID is the same for as long as the query's meaning is.
	ID         string
	From, Into string
	Filters    []Expr
	// Window is how many milliseconds an event counts for. Zero is for ever.
	Window     int64
	GroupBy    []Expr
	Aggregates []Aggregate
	Select     []Column
	// Having, which may be nil, sees the selected columns.
	Having Expr
}

// A Column is one field of a query's rows.
type Column struct {
	Name  string
	Value Expr
}

// An Aggregate sums up one expression over a group's events.
type Aggregate struct {
	// Of returns the aggregate of the values in the window, oldest first.
	Of       func(values []space.Value) space.Value
	Argument Expr
}
