package config

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

// The times that hold where the file is silent.
const (
	DefaultWait      = 45 * time.Second
	DefaultExpires   = time.Hour
	DefaultCollect   = 15 * time.Minute
	DefaultTimeout   = 10 * time.Minute
	DefaultRetention = 7 * day

	DefaultExpiresWithSend = day // nobody waits for such a call, and its approvers may be asleep
)

// A Duration is written like 45s, 1h30m, 7d or 7y. A year is 365 days.
type Duration time.Duration

// String gives the one spelling that revisions are digests of, so it never changes.
func (d Duration) String() string {
	if d <= 0 {
		return time.Duration(d).String()
	}
	rest := time.Duration(d)
	var text strings.Builder
	for i, unit := range []time.Duration{year, day, time.Hour, time.Minute} {
		if rest >= unit {
			text.WriteString(strconv.FormatInt(int64(rest/unit), 10))
			text.WriteByte("ydhm"[i])
			rest %= unit
		}
	}
	if rest > 0 {
		text.WriteString(rest.String())
	}
	return text.String()
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

var (
	longUnits   = lazyregexp.Compile(`^(?:(\d+)y)?(?:(\d+)w)?(?:(\d+)d)?([\d.].*)?$`)
	errDuration = errors.New("not a duration such as 45s, 1h30m, 7d or 7y (at most 292y)")
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parts := longUnits().FindStringSubmatch(string(text))
	if len(text) == 0 || parts == nil {
		return errDuration
	}
	total, err := time.ParseDuration(cmp.Or(parts[4], "0"))
	if err != nil {
		return errDuration
	}
	for i, unit := range []time.Duration{year, 7 * day, day} {
		count, err := strconv.ParseInt("0"+parts[i+1], 10, 64)
		if err != nil || count > int64((math.MaxInt64-total)/unit) {
			return errDuration
		}
		total += time.Duration(count) * unit
	}
	*d = Duration(total)
	return nil
}
