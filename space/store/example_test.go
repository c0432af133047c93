package store_test

import (
	"fmt"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/store"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// The caller supplies time and requests, and carries the responses away.
func Example() {
	s, conn := store.New(), store.FirstConn(1)
	s.Elect(1, store.Stamp{Clock: 1})
	s.Apply(conn, &wire.Request{Kind: wire.Attach})
	s.Apply(conn, &wire.Request{Seq: 1, Command: space.Command{Ops: []space.Op{
		space.WriteOp{Type: "Note", Fields: space.NewFields(space.F("text", "hello"))},
		space.TakeOp{Search: space.Find(space.Match("Note"), 1)},
	}}})
	responses := s.Deliveries()
	fmt.Println(responses[len(responses)-1].Reply.Last().Entries[0].Fields)
	// Output: {"text":"hello"}
}
