package siddhiql_test

import (
	"fmt"

	"github.com/tuplegrid/tuplegrid/governance/cep/siddhiql"
)

func ExampleCompile() {
	const calls = "define stream ApiCall (api string, status int);\n"
	program, _ := siddhiql.Compile("errors.siddhi", calls+"from ApiCall[status >= 500] select api insert into Failure;")
	fmt.Println(program.Inputs, program.Outputs)

	_, err := siddhiql.Compile("errors.siddhi", calls+"from ApiCall[code >= 500] select api insert into Failure;")
	fmt.Println(err)
	// Output:
	// [ApiCall] [Failure]
	// errors.siddhi:2:14: there is no attribute code; the attributes are: api, status
}
