package rig

import (
	"context"
	"log"
	"log/slog"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Example stands in for a node and `space deploy` in an example, which has no
// test to fail. The space runs the descriptor until ctx ends.
func (p Platform) Example(ctx context.Context, text string) space.Space {
	s := spacetest.New()
	plan, err := p.Load(text)
	if err == nil {
		_, err = grid.Deploy(ctx, s, plan)
	}
	if err != nil {
		log.Fatal(err)
	}
	for _, run := range p.runners(slog.Default()) {
		go func() { _ = run(ctx, s) }()
	}
	return s
}
