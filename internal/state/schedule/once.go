package schedule

import (
	"errors"
	"strings"
	"time"
)

// parseOnce reads an ISO 8601 time. A bare date means the start of that day.
func parseOnce(value string, zone *time.Location) (time.Time, error) {
	value = strings.Replace(strings.ToUpper(value), " ", "T", 1)
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if reading, err := time.Parse(layout, value); err == nil {
			return firstInstant(reading, zone), nil
		}
		if layout == time.DateOnly {
			break // a date takes no offset
		}
		for _, offset := range []string{"Z07:00", "Z0700", "Z07"} {
			if at, err := time.Parse(layout+offset, value); err == nil {
				return at.In(zone), nil
			}
		}
	}
	return time.Time{}, errors.New("write a real date and time as YYYY-MM-DDTHH:MM for local time, " +
		"with Z or an offset such as +01:00 for another zone, YYYY-MM-DD for the start of a day, " +
		"or a delay such as 20m")
}

// Resolve returns the value to store for a schedule that is set now. A delay such as
// 20m, for [Once], becomes the time at which it ends. Any other value stays as it is.
func Resolve(kind Kind, value string, now time.Time) string {
	delay := strings.TrimPrefix(strings.TrimSpace(value), "+")
	isNumber := strings.Trim(delay, "0123456789") == "" // more likely part of a date than milliseconds
	wait, err := parseInterval(delay)
	if kind != Once || isNumber || err != nil {
		return value
	}
	return now.Add(max(wait, time.Second)).Round(time.Second).Format(time.RFC3339)
}
