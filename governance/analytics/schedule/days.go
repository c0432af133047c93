package schedule

import (
	"cmp"
	"errors"
	"strings"
	"time"
)

// A dayRule reports whether a schedule fires on a date.
type dayRule func(time.Time) bool

// unixDays reads Unix cron's day fields. Either may match, unless one of them
// starts with *.
func unixDays(ofMonth, ofWeek string) (dayRule, error) {
	days, daysErr := dayField.parse(ofMonth)
	weekdays, weekdaysErr := unixWeekdayField.parse(ofWeek)
	both := strings.HasPrefix(ofMonth, "*") || strings.HasPrefix(ofWeek, "*")
	return func(t time.Time) bool {
		day, weekday := days.has(t.Day()), weekdays.has(int(t.Weekday())) || weekdays.has(int(t.Weekday())+7)
		return day && weekday || !both && (day || weekday)
	}, cmp.Or(daysErr, weekdaysErr)
}

func quartzDays(ofMonth, ofWeek string) (dayRule, error) {
	switch {
	case (ofMonth == "?") == (ofWeek == "?"):
		return nil, errors.New("exactly one of the day of the month and the day of the week must be ?")
	case ofWeek == "?":
		return quartzMonthDays(ofMonth)
	default:
		return quartzWeekdays(ofWeek)
	}
}

// quartzMonthDays reads a list, or one of nW, L, L-n, LW and L-nW.
func quartzMonthDays(text string) (dayRule, error) {
	if !strings.ContainsAny(text, "LW") {
		days, err := dayField.parse(text)
		return func(t time.Time) bool { return days.has(t.Day()) }, err
	} else if strings.Contains(text, ",") {
		return nil, errors.New("a day with L or W cannot be part of a list")
	}
	text, working := strings.CutSuffix(text, "W")
	var day, beforeLast int
	var err error
	if offset, ok := strings.CutPrefix(text, "L-"); ok {
		beforeLast, err = number("the number after L-", offset, 0, 30)
	} else if text != "L" {
		day, err = dayField.value(text)
	}
	return func(t time.Time) bool {
		last := lastDay(t)
		target := cmp.Or(day, last-beforeLast)
		if working && target >= 1 && target <= last {
			target = nearestWorkingDay(date(t.Year(), t.Month(), target))
		}
		return t.Day() == target
	}, err
}

// nearestWorkingDay returns the day, Monday to Friday, that is nearest to t
// within its month.
func nearestWorkingDay(t time.Time) int {
	switch day, weekday := t.Day(), t.Weekday(); {
	case weekday == time.Saturday && day == 1:
		return day + 2
	case weekday == time.Saturday:
		return day - 1
	case weekday == time.Sunday && day == lastDay(t):
		return day - 2
	case weekday == time.Sunday:
		return day + 1
	default:
		return day
	}
}

// quartzWeekdays reads a list, or one of L, dL and d#n. Sunday is 1.
func quartzWeekdays(text string) (dayRule, error) {
	weekdayOf := func(t time.Time) int { return int(t.Weekday()) + 1 }
	if text == "L" {
		text = "SAT"
	}
	if strings.ContainsAny(text, "L#") && strings.Contains(text, ",") {
		return nil, errors.New("a day with L or # cannot be part of a list")
	} else if name, ok := strings.CutSuffix(text, "L"); ok {
		weekday, err := quartzWeekdayField.value(name)
		return func(t time.Time) bool { return weekdayOf(t) == weekday && t.Day()+7 > lastDay(t) }, err
	} else if name, nth, ok := strings.Cut(text, "#"); ok {
		weekday, weekdayErr := quartzWeekdayField.value(name)
		n, nthErr := number("the number after #", nth, 1, 5)
		return func(t time.Time) bool { return weekdayOf(t) == weekday && (t.Day()+6)/7 == n }, cmp.Or(weekdayErr, nthErr)
	}
	weekdays, err := quartzWeekdayField.parse(text)
	return func(t time.Time) bool { return weekdays.has(weekdayOf(t)) }, err
}

func lastDay(t time.Time) int { return date(t.Year(), t.Month()+1, 0).Day() }
