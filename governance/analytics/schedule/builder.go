package schedule

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// A Builder describes a schedule by its parts. A part that is left empty has
// every value, so the zero Builder fires each minute.
type Builder struct {
	Minutes, Hours []int
	// Days are those of the month. They cannot be combined with Weekdays.
	Days     []int
	Weekdays []time.Weekday
	Months   []time.Month
	Years    []int
}

// Expression returns the schedule in Quartz's syntax, with all seven fields.
func (b Builder) Expression() (string, error) {
	days, weekdays := list(b.Days, 0), "?"
	if len(b.Weekdays) > 0 {
		if len(b.Days) > 0 {
			return "", space.ErrInvalid.Errorf("a schedule names days of the month or days of the week, not both")
		}
		days, weekdays = "?", list(b.Weekdays, quartzWeekdayField.least)
	}
	expression := strings.Join([]string{"0", list(b.Minutes, 0), list(b.Hours, 0), days, list(b.Months, 0), weekdays, list(b.Years, 0)}, " ")
	if _, err := Parse(expression, ""); err != nil {
		return "", err
	}
	return expression, nil
}

func list[T ~int](values []T, offset int) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = strconv.Itoa(int(v) + offset)
	}
	return cmp.Or(strings.Join(texts, ","), "*")
}
