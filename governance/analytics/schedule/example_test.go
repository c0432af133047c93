package schedule_test

import (
	"fmt"
	"log"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/analytics/schedule"
)

func Example() {
	expression, err := schedule.Builder{Hours: []int{1}, Minutes: []int{0}}.Expression()
	if err != nil {
		log.Fatal(err)
	}
	nightly, err := schedule.Parse(expression, "Europe/Paris")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(expression)
	fmt.Println(nightly.Next(time.Date(2027, time.January, 15, 12, 0, 0, 0, time.UTC)))
	// Output:
	// 0 0 1 * * ? *
	// 2027-01-16 01:00:00 +0100 CET
}
