package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tuplegrid/tuplegrid/cluster/internal/turns"
)

// How many requests of each costly kind a node serves at a time. Rules have a
// line of their own, since any token may send them. SQL waits in its engine.
const ruleTurns, lookUpTurns = 2, 4

// inTurn makes an operation wait in a line, before its body is read.
func inTurn(line *turns.Line, op huma.Operation) huma.Operation {
	op.Middlewares = append(op.Middlewares, func(hc huma.Context, next func(huma.Context)) {
		_, w := humago.Unwrap(hc)
		if err := line.Serve(hc.Context(), w, func(ctx context.Context) { next(huma.WithContext(hc, ctx)) }); err != nil {
			turnAway(hc, err)
		}
	})
	return op
}
