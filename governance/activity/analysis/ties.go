package analysis

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/space"
)

// A link is one end of a Link context.
type link struct{ timestamp, timeframe int64 }

func (l link) reaches(target link) bool {
	return l.timeframe > 0 && target.timestamp >= l.timestamp && target.timestamp-l.timestamp <= l.timeframe
}

// A frontier holds the contexts to follow next, a Link with its known ends.
type frontier map[activity.Context][]link

func (f frontier) ties(a *activity.Activity) bool {
	return slices.ContainsFunc(a.Context, func(c activity.Context) bool {
		ends, wanted := f[c.Key()]
		own := link{a.Timestamp, c.Timeframe}
		return wanted && (ends == nil || slices.ContainsFunc(ends, func(end link) bool { return end.reaches(own) || own.reaches(end) }))
	})
}

func tiedUnits(ctx context.Context, v *archive.View, start activity.Context) (units []activity.Unit, _ error) {
	loaded, followed := map[string]bool{}, map[activity.Context]bool{start.Key(): true}
	for next := (frontier{start.Key(): nil}); len(next) > 0; {
		found, err := newUnits(ctx, v, next, loaded)
		if units = append(units, found...); err != nil {
			return nil, err
		}
		next = frontier{}
		for _, u := range found {
			for _, a := range u.Activities {
				for _, c := range a.Context {
					if c.Type == activity.Link {
						next[c.Key()] = append(next[c.Key()], link{a.Timestamp, c.Timeframe})
					} else if !followed[c.Key()] {
						next[c.Key()], followed[c.Key()] = nil, true
					}
				}
			}
		}
	}
	return units, nil
}

// newUnits returns the units that are tied to the frontier and not yet loaded.
func newUnits(ctx context.Context, v *archive.View, next frontier, loaded map[string]bool) (units []activity.Unit, _ error) {
	found, err := v.Find(ctx, archive.Query{Contexts: slices.Collect(maps.Keys(next))})
	var ids []string
	for _, a := range found {
		id := a.UnitID
		if id == "" {
			id = "\x00" + a.Type + a.Fields().Encoded()
		}
		if loaded[id] || !next.ties(&a) {
			continue
		} else if loaded[id] = true; a.UnitID == "" {
			units = append(units, activity.Unit{Activities: []activity.Activity{a}})
		} else {
			ids = append(ids, id)
		}
	}
	if len(loaded) > MaxTraceUnits {
		return nil, space.ErrTooLarge.Errorf("the context is tied to more than the limit of %d units", MaxTraceUnits)
	} else if len(ids) == 0 {
		return units, err
	}
	whole, err := v.Units(ctx, archive.Query{Units: ids})
	return append(units, whole...), err
}

// placeLooseSteps puts what a unit did outside any call of its own into the call
// that it worked for.
func (f *forest) placeLooseSteps() {
	sources := map[string][]*activity.Activity{}
	for a, call := range f.at {
		if a == nil || call == nil {
			continue
		}
		for _, c := range a.Context {
			if c.Type == activity.Link && c.Timeframe > 0 {
				sources[c.Value] = append(sources[c.Value], a)
			}
		}
	}
	hosts := map[*activity.Unit]*step{}
	f.roots = slices.DeleteFunc(f.roots, func(root *step) bool {
		if root.task == nil && root.client.request == nil {
			return false
		}
		host, known := hosts[root.unit]
		if !known {
			host = cmp.Or(f.linkedCall(root.unit, sources), f.callDuring(root))
			hosts[root.unit] = host
		}
		if host == nil || host.within(root) {
			return false
		}
		host.adopt(root)
		slices.SortStableFunc(host.steps, func(a, b *step) int { return cmp.Compare(a.first().Timestamp, b.first().Timestamp) })
		return true
	})
}

// linkedCall returns the call of the latest source of a Link to a unit, or nil.
func (f *forest) linkedCall(u *activity.Unit, sources map[string][]*activity.Activity) *step {
	var latest *activity.Activity
	for i := range u.Activities {
		target := &u.Activities[i]
		for _, c := range target.Context {
			if c.Type != activity.Link || c.Timeframe > 0 {
				continue
			}
			for _, source := range sources[c.Value] {
				if (frontier{c.Key(): {{timestamp: target.Timestamp}}}).ties(source) && (latest == nil || source.Timestamp > latest.Timestamp) {
					latest = source
				}
			}
		}
	}
	if latest == nil {
		return nil
	}
	return f.at[latest]
}

// callDuring returns the last call to begin, in another unit, of those that were
// being served when a step began, or nil.
func (f *forest) callDuring(s *step) (host *step) {
	at := s.first()
	for _, call := range f.calls {
		served := call.server
		if served.response != nil && served.request.UnitID != at.UnitID && !call.within(s) &&
			served.request.Timestamp <= at.Timestamp && at.Timestamp <= served.response.Timestamp &&
			(host == nil || served.request.Timestamp >= host.server.request.Timestamp) {
			host = call
		}
	}
	return host
}
