package api

import (
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/tuplegrid/tuplegrid/space"
)

const idempotencyHeader = "Idempotency-Key"

// idempotency numbers the changes that one request makes. If the request is
// repeated, the space answers each as it did before or, if it differs, refuses.
type idempotency struct {
	key     string
	changes atomic.Int64
}

// stamp gives cmd its key. All HTTP callers share the node's session, so the
// token's digest keeps their keys apart.
func (i *idempotency) stamp(cmd space.Command, digest string) space.Command {
	if i.key != "" && slices.ContainsFunc(cmd.Ops, isUnsafeToRepeat) {
		cmd.IdempotencyKey = i.key + " (" + digest[:16] + "/" + strconv.FormatInt(i.changes.Add(1), 10) + ")"
	}
	return cmd
}

func isUnsafeToRepeat(op space.Op) bool {
	switch op.(type) {
	case space.ReadOp, space.CountOp, space.CheckOp, space.StatsOp, space.TickOp, space.RenewOp, space.RenewTxnOp,
		space.SubscribeOp, space.UnsubscribeOp, space.TrimOp:
		return false
	default:
		return true
	}
}
