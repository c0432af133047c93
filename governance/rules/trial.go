package rules

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/space"
)

// A Trial runs a rule on recorded entries, with no space.
type Trial struct {
	Rule Rule
	// Observe, unless empty, names the streams to print in place of the outputs.
	Observe []string
	// Print gets each entry that the rule would write, in its printed shape.
	Print func(space.Fields) error
	// Log, unless nil, gets the lines that the rule prints, and warnings. With
	// Trace it also gets a line for each event, each capture and each match.
	Log   func(line string)
	Trace bool
}

// Run feeds the rule printed entries. The time of one may also be Unix
// milliseconds, or be left out to keep the last. One with only a time moves the
// clock.
func (t *Trial) Run(ctx context.Context, entries iter.Seq2[space.Object, error]) error {
	program, err := t.Rule.Compile()
	if err == nil && len(t.Observe) > 0 {
		program, err = program.WithOutputs(t.Observe...)
	}
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	engine := cep.New(program, t.options(ctx, fail))
	var event cep.Event
	var unread []string
	for object, err := range entries {
		if err != nil {
			return err
		} else if event, err = eventOf(object, event.Time); err != nil {
			return fmt.Errorf("line %d: %w", object.Line, err)
		}
		_, err = advance(engine, event.Time, func() bool { return ctx.Err() == nil })
		switch {
		case err != nil || ctx.Err() != nil:
		case engine.Reads(event.Type):
			err = engine.Push(event)
		case event.Type != "" && len(unread) < 20 && !slices.Contains(unread, event.Type):
			unread = append(unread, event.Type)
			t.log("line %d: the rule does not read %s", object.Line, event.Type)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", object.Line, err)
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	err = engine.Flush()
	if n := engine.Stats().Mismatched; n > 0 {
		t.log("%d fields were not of their declared type, and were read as null", n)
	}
	return cmp.Or(err, context.Cause(ctx))
}

func (t *Trial) log(format string, args ...any) {
	if t.Log != nil {
		t.Log(fmt.Sprintf(format, args...))
	}
}

func (t *Trial) options(ctx context.Context, fail func(error)) cep.Options {
	options, printed := t.Rule.options(), 0
	options.Log, options.Emit = t.Log, func(row cep.Row) {
		if printed++; ctx.Err() != nil {
			return
		}
		if err := t.Print(space.NewFields(
			space.F("id", strconv.Itoa(printed)), space.F("type", row.Type),
			space.F("time", time.UnixMilli(row.Time)), space.F("fields", space.Map(row.Fields())),
		)); err != nil {
			fail(err)
		}
	}
	if t.Trace {
		options.Trace = func(step cep.Trace) {
			what := "event"
			if step.Matched {
				what = "  " + step.Query + " matched:"
			} else if step.Query != "" {
				what = "  " + step.Query + " captured"
			}
			t.log("%s %s %s %s", time.UnixMilli(step.Row.Time).UTC().Format("15:04:05.000"), what, step.Row.Type, step.Row.Fields())
		}
	}
	return options
}

// The times that RFC 3339 can print, in Unix milliseconds.
const earliest, latest = -62135596800000, 253402300799999

func eventOf(object space.Object, previous int64) (cep.Event, error) {
	printed := object.Fields
	name, fields, at := printed.Get("type"), printed.Get("fields"), printed.Get("time")
	event := cep.Event{Type: name.Text(), Fields: fields.Fields(), Time: previous}
	if parsed, err := time.Parse(time.RFC3339Nano, at.Text()); err == nil {
		event.Time = parsed.UnixMilli()
	} else if millis, ok := at.ExactInt(); ok && millis >= earliest && millis <= latest {
		event.Time = millis
	} else if !at.IsNull() {
		return event, space.ErrInvalid.Errorf("the time must be in RFC 3339 or Unix milliseconds, not %.40s", at)
	}
	switch {
	case event.Type == "" && (at.IsNull() || printed.Len() > 1):
		return event, space.ErrInvalid.Errorf(`an entry needs "type" and "fields"; a line with only "time" moves the clock`)
	case !fields.IsNull() && fields.Kind() != space.KindMap:
		return event, space.ErrInvalid.Errorf(`"fields" must be an object, not %s`, fields.Kind())
	}
	id := printed.Get("id")
	if event.ID = space.ID(id.Int()); event.ID == 0 {
		event.ID, _ = space.ParseID(id.Text()) // without one, it is an entry of its own
	}
	event.ID = cmp.Or(event.ID, 1<<62+space.ID(object.Line))
	event.Removed = slices.Contains([]string{"taken", "expired", "cancelled"}, printed.Get("change").Text())
	return event, nil
}
