package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const maxExpression = 1024

// A set holds the values of one field.
type set []bool

func (s set) has(value int) bool { return value >= 0 && value < len(s) && s[value] }

// A field is one position of an expression.
type field struct {
	name        string
	least, most int
	// names stand for the values from least on.
	names []string
	// cycle is the number of values after which a range wraps, or zero if it
	// may not.
	cycle int
}

var (
	monthNames   = strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")
	weekdayNames = strings.Fields("SUN MON TUE WED THU FRI SAT")

	secondField        = field{"second", 0, 59, nil, 60}
	minuteField        = field{"minute", 0, 59, nil, 60}
	hourField          = field{"hour", 0, 23, nil, 24}
	dayField           = field{"day of the month", 1, 31, nil, 31}
	monthField         = field{"month", 1, 12, monthNames, 12}
	quartzWeekdayField = field{"day of the week", 1, 7, weekdayNames, 7}
	unixWeekdayField   = field{"day of the week", 0, 7, weekdayNames, 7}
	yearField          = field{"year", 1970, 2199, nil, 0}
)

func parse(expression string) (*Schedule, error) {
	if len(expression) > maxExpression {
		return nil, fmt.Errorf("it is over the limit of %d bytes", maxExpression)
	}
	words, parseDays := strings.Fields(strings.ToUpper(expression)), quartzDays
	switch len(words) {
	case 5:
		words, parseDays = append([]string{"0"}, words...), unixDays
	case 6, 7:
	default:
		return nil, fmt.Errorf(`it needs five fields, as in "0 1 * * *", or six or seven, as in "0 0 1 * * ?", and has %d`, len(words))
	}
	var s Schedule
	var errs [6]error
	s.seconds, errs[0] = secondField.parse(words[0])
	s.minutes, errs[1] = minuteField.parse(words[1])
	s.hours, errs[2] = hourField.parse(words[2])
	s.days, errs[3] = parseDays(words[3], words[5])
	s.months, errs[4] = monthField.parse(words[4])
	if len(words) == 7 && words[6] != "*" {
		s.years, errs[5] = yearField.parse(words[6])
	}
	s.everyHour = !slices.Contains(s.hours, false)
	return &s, cmp.Or(errs[:]...)
}

// parse reads a list of values and ranges.
func (f *field) parse(list string) (set, error) {
	values := make(set, f.most+1)
	for item := range strings.SplitSeq(list, ",") {
		first, last, step, err := f.parseRange(item)
		if err != nil {
			return nil, err
		}
		for v := first; v <= last; v += step {
			if v > f.most {
				values[v-f.cycle] = true
			} else {
				values[v] = true
			}
		}
	}
	return values, nil
}

// parseRange reads *, a or a-b, each with an optional /step. If the range
// wraps, last is past the field's end.
func (f *field) parseRange(item string) (first, last, step int, err error) {
	span, stepText, stepped := strings.Cut(item, "/")
	from, to, ranged := strings.Cut(span, "-")
	first, last, step = f.least, f.most, 1
	var errs [3]error
	if span != "*" && (span != "" || !stepped) {
		first, errs[0] = f.value(from)
	}
	if ranged {
		last, errs[1] = f.value(to)
	} else if !stepped && span != "*" {
		last = first
	}
	if stepped {
		step, errs[2] = number("the step of the "+f.name, stepText, 1, f.most)
	}
	if err = cmp.Or(errs[:]...); err == nil && last < first {
		if last += f.cycle; f.cycle == 0 {
			err = fmt.Errorf("the range %s runs backwards", span)
		}
	}
	return first, last, step, err
}

func (f *field) value(text string) (int, error) {
	if i := slices.Index(f.names, text); i >= 0 {
		return f.least + i, nil
	} else if text == "?" {
		return 0, errors.New("? stands alone, in one of the two day fields of an expression of six or seven fields")
	}
	return number("the "+f.name, text, f.least, f.most)
}

func number(what, text string, least, most int) (int, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil || int(n) < least || int(n) > most {
		return 0, fmt.Errorf("%s must be from %d to %d, not %.20q", what, least, most, text)
	}
	return int(n), nil
}
