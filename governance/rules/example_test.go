package rules_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/rules"
	"github.com/tuplegrid/tuplegrid/space"
)

func ExampleTrial() {
	trial := rules.Trial{
		Rule: rules.Rule{File: "silent.siddhi", Source: `
			define stream Beat (host string);
			from every b=Beat -> not Beat[host == b.host] for 5 sec select b.host insert into Silent;`},
		Print: func(entry space.Fields) error {
			_, err := fmt.Println(entry)
			return err
		},
	}
	events := `{"type":"Beat","time":0,"fields":{"host":"web1"}} {"time":60000}`
	if err := trial.Run(context.Background(), space.ReadObjects(strings.NewReader(events))); err != nil {
		log.Fatal(err)
	}
	// Output: {"id":"1","type":"Silent","time":"1970-01-01T00:00:05Z","fields":{"host":"web1"}}
}
