package activity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/google/uuid"

	"github.com/tuplegrid/tuplegrid/space"
)

// ErrNoStore reports a space that is not ready for the standard types of
// activity. It is also a space.ErrConflict.
var ErrNoStore error = space.ErrConflict.Errorf("no deployment collects activity: deploy one with an `activity:` section, such as `space activity descriptor` prints")

// Store writes all the activities of units, or none, and returns when they are
// durable. It first gives a UUID to each unit without an id, and sets each
// activity's UnitID and UnitIndex. A response whose request is in its unit gets
// the field responseTime, in milliseconds.
func Store(ctx context.Context, s space.Space, units []Unit) error {
	var writes []space.WriteOp
	var types []string
	for i := range units {
		u := &units[i]
		if u.ID == "" {
			u.ID = uuid.NewString()
		}
		var err error
		if writes, err = u.appendWrites(writes); err != nil {
			return fmt.Errorf("unit %.80s: %w", u.ID, err)
		}
		for j := range u.Activities {
			if name := u.Activities[j].Type; !slices.Contains(types, name) && len(types) <= space.MaxTemplates {
				types = append(types, name)
			}
		}
	}
	if len(types) > space.MaxTemplates {
		return space.ErrTooLarge.Errorf("the units have more than the limit of %d types of activity", space.MaxTemplates)
	} else if err := checkTypes(ctx, s, types); err != nil || len(writes) == 0 {
		return err
	}
	_, err := space.WriteBatch(ctx, s, writes)
	if refusal, ok := errors.AsType[*space.Error](err); ok && refusal.Op < len(writes) && (refusal.Code == space.ErrInvalid || refusal.Code == space.ErrTooLarge) {
		fields := writes[refusal.Op].Fields
		return fmt.Errorf("unit %.80s: activity %d: %w", fields.Get("unitId").Text(), fields.Get("unitIndex").Int(), err)
	}
	return err
}

func (u *Unit) appendWrites(writes []space.WriteOp) ([]space.WriteOp, error) {
	origin := u.Origin.value()
	var exchanges Exchanges[int64]
	for i := range u.Activities {
		a := &u.Activities[i]
		if a.UnitID, a.UnitIndex = u.ID, i; a.Type == "" {
			return nil, space.ErrInvalid.Errorf("activity %d has no type", i)
		}
		for _, c := range a.Context {
			if err := c.Type.Check(); err != nil {
				return nil, fmt.Errorf("activity %d: %w", i, err)
			}
		}
		var responseTime space.Value
		if a.IsRequest() {
			exchanges.Open(a, a.Timestamp)
		} else if asked, ok := exchanges.Close(a); ok {
			responseTime = space.Int(a.Timestamp - asked)
		}
		writes = append(writes, space.WriteOp{Type: a.Type, Fields: a.fields(origin, responseTime)})
	}
	return writes, nil
}

// checkTypes refuses a type whose entries the store would never take.
func checkTypes(ctx context.Context, s space.Space, names []string) error {
	family, err := Family(ctx, s, Entries)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !family[name] && IsStandard(name) {
			return ErrNoStore
		} else if !family[name] {
			return space.ErrInvalid.Errorf("%.80q is not a type of activity: use a standard one, such as CustomActivity, or declare it with `extends: Activity`", name)
		}
	}
	return nil
}

// Family returns the set of a type and all its declared subtypes.
func Family(ctx context.Context, s space.Space, typeName string) (map[string]bool, error) {
	subtypes := map[string][]string{}
	for e, err := range space.Scan(ctx, s, space.ReadOp{Search: space.Find(space.Match(space.TypeEntries), 0)}) {
		if err != nil {
			return nil, err
		}
		super := e.Fields.Get("extends").Text()
		subtypes[super] = append(subtypes[super], e.Unique)
	}
	family := map[string]bool{}
	for next := []string{typeName}; len(next) > 0; next = next[1:] {
		if !family[next[0]] {
			family[next[0]], next = true, append(next, subtypes[next[0]]...)
		}
	}
	return family, nil
}

// ReadUnits reads RTGov's JSON: an array of units, or units one after another.
func ReadUnits(r io.Reader) (units []Unit, _ error) {
	for object, err := range space.ReadObjects(r) {
		if err != nil {
			return nil, err
		}
		u, err := unitOf(object.Fields)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", object.Line, err)
		}
		units = append(units, u)
	}
	return units, nil
}

func unitOf(fields space.Fields) (u Unit, _ error) {
	for name, v := range fields.All() {
		switch {
		case v.IsNull():
		case name == "id":
			u.ID = Text(v)
		case name == "origin" && v.Kind() == space.KindMap:
			if err := v.Fields().Decode(&u.Origin); err != nil {
				return Unit{}, fmt.Errorf("origin: %w", err)
			}
		case name == "activityTypes" && v.Kind() == space.KindList:
			u.Activities = make([]Activity, 0, v.Len())
			for item := range v.Items() {
				u.Activities = append(u.Activities, fromJSON(item.Fields()))
			}
		default:
			return Unit{}, space.ErrInvalid.Errorf("a unit has an id, an origin (an object) and activityTypes (an array), not %.40q as %s", name, v.Kind())
		}
	}
	return u, nil
}

// Units groups activities, in the order in which they were stored, by their
// unit. Of a unit that was stored more than once it keeps the last. An activity
// without a UnitID is a unit by itself.
func Units(activities []Activity) (units []Unit) {
	places := map[string]int{}
	for _, a := range activities {
		i, seen := places[a.UnitID]
		if !seen || a.UnitID == "" {
			i, places[a.UnitID] = len(units), len(units)
			units = append(units, Unit{ID: a.UnitID})
		}
		u := &units[i]
		if n := len(u.Activities); n > 0 && a.UnitIndex == 0 && (u.Activities[n-1].UnitIndex > 0 || u.Activities[n-1].same(&a)) {
			u.Activities = nil
		}
		u.Activities, u.Origin = append(u.Activities, a), cmp.Or(a.Origin, u.Origin)
	}
	return units
}

func (a *Activity) same(b *Activity) bool {
	return a.Type == b.Type && a.Timestamp != 0 && a.Fields() == b.Fields()
}
