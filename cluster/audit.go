package cluster

import (
	"context"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const (
	auditQueue     = "space.audit"
	auditRetention = 400 * 24 * time.Hour
)

// audited has the types whose changes are administrative acts, with the verbs
// for storing and for removing one.
var audited = []struct{ typeName, stored, removed string }{
	{space.TokenEntries, "create token", "revoke token"},
	{space.SettingEntries, "set", "unset"},
	{space.TypeOf[grid.Plan](), "deploy", "undeploy"},
	{"space.Pause", "pause", "resume"},
	{"space.Scale", "scale", "unscale"},
}

// auditSubscription copies each act in the act's own command, so none is missed,
// whichever interface it came through.
func auditSubscription() space.SubscribeOp {
	op := space.SubscribeOp{Name: auditQueue, Durable: true, On: space.Written | space.Updated | space.Taken | space.Cancelled}
	for _, a := range audited {
		op.Templates = append(op.Templates, space.Template{Type: a.typeName})
	}
	return op
}

// keepAudit turns the subscription's copies into acts, until it fails.
func keepAudit(ctx context.Context, s space.Space) error {
	s = space.OnPlatform(s)
	claim := space.ClaimOp{Search: space.Find(space.Template{Queue: auditQueue}, 16), Lease: time.Second}
	for ops := []space.Op{auditSubscription()}; ; {
		reply, err := s.Do(ctx, space.Command{Ops: append(ops, claim), Wait: space.Forever})
		if err != nil {
			return err
		}
		ops = nil
		for _, change := range reply.Last().Entries {
			write, err := space.NewWrite(actOf(change), space.TTL(auditRetention))
			if err != nil {
				return err
			}
			ops = append(ops, space.CompleteOp{Claim: space.Claim{ID: change.ID, Fence: change.Fence}}, write)
		}
	}
}

func actOf(change space.Entry) api.Act {
	var subject struct {
		Name                            string
		Value, Grants, Roles, Instances space.Value
	}
	_ = change.Fields.Decode(&subject) // an entry that does not fit is still recorded
	act := api.Act{Time: change.Time, By: change.Writer, Subject: subject.Name}
	removed := change.Change.Kind&(space.Taken|space.Cancelled) != 0
	for _, a := range audited {
		if a.typeName == change.Type && removed {
			act.Action = a.removed
		} else if a.typeName == change.Type {
			act.Action = a.stored
		}
	}
	for _, detail := range []space.Value{subject.Value, subject.Grants, subject.Roles, subject.Instances} {
		if text, err := detail.MarshalJSON(); err == nil && !removed && string(text) != "null" {
			act.Detail = strings.TrimSpace(act.Detail + " " + string(text))
		}
	}
	return act
}

// actOp returns the operation that records an act on the nodes themselves.
func actOp(by, action, subject string) space.WriteOp {
	op, _ := space.NewWrite(api.Act{Time: time.Now(), By: by, Action: action, Subject: subject}, space.TTL(auditRetention)) // it always encodes
	return op
}

// record records an act, and returns the space's time as of that.
func (n *Node) record(ctx context.Context, by, action, subject string) (space.Instant, error) {
	reply, err := space.Do(ctx, space.OnPlatform(n.system), actOp(by, action, subject))
	return reply.Clock, err
}
