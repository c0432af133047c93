package vepl_test

import (
	"fmt"
	"log"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/governance/cep/vepl"
	"github.com/tuplegrid/tuplegrid/space"
)

func ExampleCompile() {
	program, err := vepl.Compile("logins.vepl", `
		atomicEvent Failure(user: String)
		atomicEvent Success(user: String)
		complexEvent guessed(user: String) { as (Failure(user){2} -> Success(user))[60000] }
		rule Suspect on guessed { System.out.println("look at " + user) }`, vepl.Chronicle)
	if err != nil {
		log.Fatal(err)
	}
	engine := cep.New(program, cep.Options{
		Log:  func(line string) { fmt.Println(line) },
		Emit: func(row cep.Row) { fmt.Println(row.Type, row.Fields()) },
	})
	for _, name := range []string{"Failure", "Failure", "Success"} {
		if err := engine.Push(cep.Event{Type: name, Fields: space.NewFields(space.F("user", "ada"))}); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// look at ada
	// Suspect {"user":"ada"}
}
