package cep_test

import (
	"fmt"
	"log"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/governance/cep/siddhiql"
	"github.com/tuplegrid/tuplegrid/space"
)

func Example() {
	program, err := siddhiql.Compile("unpaid.siddhi", `
		define stream Orders (id string);
		define stream Payment (orderId string);
		from every o=Orders -> not Payment[orderId == o.id] for 30 sec select o.id insert into Unpaid;`)
	if err != nil {
		log.Fatal(err)
	}
	options := cep.Options{Emit: func(row cep.Row) { fmt.Println(row.Time, row.Type, row.Fields()) }}
	engine := cep.New(program, options)
	if err := engine.Push(cep.Event{Type: "Orders", Time: 1000, Fields: space.NewFields(space.F("id", "o1"))}); err != nil {
		log.Fatal(err)
	}

	// Another engine goes on from the saved state.
	if engine, _, err = cep.Restore(program, options, engine.Save()); err != nil {
		log.Fatal(err)
	} else if err := engine.Advance(60_000); err != nil {
		log.Fatal(err)
	}
	// Output: 31000 Unpaid {"id":"o1"}
}
