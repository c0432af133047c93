package worker_test

import (
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker"
)

func TestAPipesLateLineIsNotTheNextAnswer(t *testing.T) {
	for name, extra := range map[string]string{
		"short":                  `echo '{"late":true}'`,
		"more than a pipe holds": `printf '{"late":"%200000s"}\n' x`,
	} {
		t.Run(name, func(t *testing.T) {
			s := spacetest.NewLive(t)
			fill(t, s, 2)
			action := worker.Action{Pipe: sh(`while read -r line; do echo '{}'; sleep 0.2; ` + extra + `; sleep 0.2; done`)}
			run(t, s, worker.Spec{Name: "w", Take: tasks, Write: "Done", Action: action, Options: worker.Options{Backoff: time.Millisecond}}, worker.Runtime{})
			take := space.Command{Ops: []space.Op{space.TakeOp{Search: space.Find(space.Match("Done"), 1)}}, Wait: patience}
			for range 2 {
				if done := must(s.Do(t.Context(), take))(t).Last().Entries; len(done) == 0 || !done[0].Fields.Get("late").IsNull() {
					t.Fatalf("the result is %.100v", done)
				}
			}
		})
	}
}

func TestAPipeThatEndsBetweenLinesCostsNoAttempt(t *testing.T) {
	s := spacetest.NewLive(t)
	fill(t, s, 3)
	action := worker.Action{Pipe: sh(`read -r line; echo '{}'; sleep 0.1`)}
	run(t, s, worker.Spec{Name: "w", Take: tasks, Write: "Done", Action: action, Options: worker.Options{Attempts: 1}}, worker.Runtime{})
	type Done struct{}
	for range 3 {
		must(space.Take[Done](t.Context(), s, space.Wait(patience)))(t)
	}
}
