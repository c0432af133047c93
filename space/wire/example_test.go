package wire_test

import (
	"fmt"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

func Example() {
	sent := wire.Request{Seq: 7, Command: space.Command{Ops: []space.Op{space.CancelOp{ID: 42}}}}
	var received wire.Request
	err := wire.Decode(wire.Encode(&sent), &received)
	fmt.Printf("%d %+v %v\n", received.Seq, received.Command.Ops[0], err)
	// Output: 7 {ID:42 Version:0} <nil>
}
