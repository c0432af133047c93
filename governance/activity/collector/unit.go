package collector

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity"
)

// maxUnit is the most activities of a unit. A longer one goes on in another, of
// the same conversation.
const maxUnit = 1000

// A unit gathers the activities of one request. Its context carries it.
type unit struct {
	collector *Collector
	trace     traceContext
	// recording is fixed when the unit begins, so that none is half recorded.
	recording bool

	mu         sync.Mutex
	activities []activity.Activity
	ended      bool
	// properties and contexts go on the response.
	properties map[string]string
	contexts   []activity.Context
}

type unitKey struct{}

func unitOf(ctx context.Context) *unit {
	u, _ := ctx.Value(unitKey{}).(*unit)
	return u
}

func (c *Collector) newUnit(trace traceContext) *unit {
	return &unit{collector: c, trace: trace, recording: !c.off.Load()}
}

// Begin starts a unit, for work that is not an HTTP request. It is in the
// conversation of ctx's unit, if there is one. Call end when the work is done.
func (c *Collector) Begin(ctx context.Context) (_ context.Context, end func()) {
	u := c.childUnit(ctx)
	return context.WithValue(ctx, unitKey{}, u), u.end
}

func (c *Collector) childUnit(ctx context.Context) *unit {
	if outer := unitOf(ctx); outer != nil {
		return c.newUnit(outer.trace)
	}
	return c.newUnit(newTrace())
}

// Record adds an activity to ctx's unit, with the unit's Conversation and, unless
// it has one, the present Timestamp. If there is no unit it does nothing; if the
// unit has ended, the activity makes one of its own.
func Record(ctx context.Context, a activity.Activity) {
	if u := unitOf(ctx); u != nil && u.recording {
		a.Properties, a.Context = maps.Clone(a.Properties), append(slices.Clip(a.Context), u.conversation())
		u.add(&a)
	}
}

// SetProperty sets a property of the response to the request being served.
func SetProperty(ctx context.Context, name, value string) {
	annotate(ctx, func(u *unit) {
		if u.properties == nil {
			u.properties = map[string]string{}
		}
		u.properties[name] = value
	})
}

// AddContext ties the request being served to a context, such as the
// Conversation of an order's number.
func AddContext(ctx context.Context, c activity.Context) {
	annotate(ctx, func(u *unit) { u.contexts = append(u.contexts, c) })
}

func annotate(ctx context.Context, change func(*unit)) {
	if u := unitOf(ctx); u != nil && u.recording {
		u.mu.Lock()
		defer u.mu.Unlock()
		change(u)
	}
}

// Conversation returns the value of the Conversation context that ctx's unit
// puts on its activities: its W3C trace id. Without a unit it is "".
func Conversation(ctx context.Context) string {
	if u := unitOf(ctx); u != nil {
		return u.trace.id
	}
	return ""
}

func (u *unit) conversation() activity.Context {
	return activity.Context{Type: activity.Conversation, Value: u.trace.id}
}

func (u *unit) add(a *activity.Activity) {
	if !u.recording {
		return
	} else if a.Timestamp == 0 {
		a.Timestamp = time.Now().UnixMilli()
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.activities == nil {
		u.activities = make([]activity.Activity, 0, 2)
	}
	if u.activities = append(u.activities, *a); u.ended {
		u.submit(0)
	} else if len(u.activities) > maxUnit {
		// The request stays with its response, which is timed from it.
		u.submit(1)
	}
}

func (u *unit) end() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ended = true
	u.submit(0)
}

// submit hands over all but the first keep activities.
func (u *unit) submit(keep int) {
	if len(u.activities) > keep {
		u.collector.submit(activity.Unit{Origin: u.collector.config.Origin, Activities: u.activities[keep:]})
		u.activities = slices.Clone(u.activities[:keep])
	}
}
