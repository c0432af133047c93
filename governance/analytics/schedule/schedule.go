// Package schedule reads cron expressions, in Quartz's syntax (six or seven
// fields) or in Unix cron's (five), and finds the times that they name.
//
// When the clocks go forward, a time that is skipped fires as much later as they
// jumped. When they go back, a time that is repeated fires the first time only,
// unless the schedule names every hour of the day.
package schedule

import (
	"time"
	_ "time/tzdata" // a node may run where the system has no zones

	"github.com/tuplegrid/tuplegrid/space"
)

// searchYears bounds a search: the calendar repeats after this many years.
const searchYears = 400

// A Schedule is a set of times.
type Schedule struct {
	seconds, minutes, hours, months set
	// years is nil if any will do.
	years     set
	days      dayRule
	everyHour bool
	zone      *time.Location
}

// Parse reads an expression whose times are those of an IANA zone, such as
// Europe/Paris. An empty zone is UTC. Errors are space.ErrInvalid.
func Parse(expression, zone string) (*Schedule, error) {
	s, err := parse(expression)
	if err != nil {
		return nil, space.ErrInvalid.Errorf("%.80q is not a schedule: %v", expression, err)
	}
	// Local would differ from node to node.
	if s.zone, err = time.LoadLocation(zone); err != nil || zone == "Local" {
		return nil, space.ErrInvalid.Errorf("%.60q is not a time zone: use a name such as UTC or Europe/Paris", zone)
	}
	return s, nil
}

// Upcoming returns the first count times strictly after t, or fewer if the
// schedule ends.
func (s *Schedule) Upcoming(t time.Time, count int) []time.Time {
	times := []time.Time{}
	for len(times) < count {
		if t = s.Next(t); t.IsZero() {
			break
		}
		times = append(times, t)
	}
	return times
}

// Next returns the first time strictly after t, in the schedule's zone. It is
// zero if the schedule has ended.
func (s *Schedule) Next(t time.Time) time.Time {
	for from := t.Truncate(time.Second).Add(time.Second).In(s.zone); ; {
		start, end := from.ZoneBounds()
		if !end.IsZero() && !end.After(from) { // package time ends a leap year a day early
			end = from.Add(24 * time.Hour)
		}
		next := s.nextInPeriod(from, start)
		if !next.IsZero() && (end.IsZero() || next.Before(end)) {
			return next.In(s.zone)
		}
		// The next period may repeat times that are already past in this one.
		if end.IsZero() || next.IsZero() && end.Sub(t) > 48*time.Hour {
			return time.Time{}
		}
		from = end
	}
}

// nextInPeriod returns the first time from then on, supposing that the clocks,
// which last changed at start, never change again.
func (s *Schedule) nextInPeriod(from, start time.Time) time.Time {
	offset := offsetAt(from)
	before := offset
	if !start.IsZero() {
		before = offsetAt(start.Add(-time.Second))
	}
	jump := offset - before
	if repeatEnds := start.Add(-jump); jump < 0 && !s.everyHour && from.Before(repeatEnds) {
		from = repeatEnds
	}
	next := s.nextAtOffset(from, offset)
	if gapEnds := start.Add(jump); jump > 0 && from.Before(gapEnds) {
		skipped := s.nextAtOffset(from, before)
		if !skipped.IsZero() && skipped.Before(gapEnds) && (next.IsZero() || skipped.Before(next)) {
			return skipped
		}
	}
	return next
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// nextAtOffset returns the first time from then on, by a clock that is offset
// from UTC.
func (s *Schedule) nextAtOffset(from time.Time, offset time.Duration) time.Time {
	t := from.UTC().Add(offset)
	for last := max(t.Year(), yearField.most) + searchYears; t.Year() <= last; {
		year, month, day := t.Date()
		switch {
		case s.years != nil && !s.years.has(year):
			t = date(year+1, time.January, 1)
		case !s.months.has(int(month)):
			t = date(year, month+1, 1)
		case !s.days(t):
			t = date(year, month, day+1)
		case !s.hours.has(t.Hour()):
			t = t.Truncate(time.Hour).Add(time.Hour)
		case !s.minutes.has(t.Minute()):
			t = t.Truncate(time.Minute).Add(time.Minute)
		case !s.seconds.has(t.Second()):
			t = t.Add(time.Second)
		default:
			return t.Add(-offset)
		}
	}
	return time.Time{}
}

func date(year int, month time.Month, day int) time.Time {
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}
