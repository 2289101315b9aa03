// Package phrase puts counts, times, digests and long texts into messages.
package phrase

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// Count returns a number and its noun: "1 entry", "2 entries".
func Count[N ~int | ~int64](n N, noun string) string {
	return strconv.FormatInt(int64(n), 10) + " " + Plural(n, noun)
}

// Plural returns the form of a noun that goes with a number.
func Plural[N ~int | ~int64](n N, noun string) string {
	if n == 1 {
		return noun
	}
	if stem, ok := strings.CutSuffix(noun, "ry"); ok {
		return stem + "ries"
	}
	return noun + "s"
}

// Short abbreviates a digest.
func Short(digest string) string {
	digest = strings.TrimPrefix(digest, "v1:")
	return digest[:min(len(digest), 12)]
}

// Clip keeps at most limit bytes of text, in whole characters, and marks a cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// OneLine puts a single space for each run of white space, and none at either end.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// List returns "a", "a and b", "a, b and c" or, past the limit, "a, b and 9 " followed by others.
func List(items []string, limit int, others string) string {
	if len(items) > limit {
		items = append(items[:limit-1:limit-1], strconv.Itoa(len(items)-limit+1)+" "+others)
	}
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

// timeLayout gives the zone as a number, since a short name such as IST can mean several.
const timeLayout = time.DateTime + " UTC-07:00"

// Time returns a moment in the local zone, to the second, and says which zone that is.
func Time(t time.Time) string { return strings.TrimSuffix(t.Local().Format(timeLayout), "+00:00") }

var (
	writtenTime = lazyregexp.Compile(`^(\d{4}-\d\d-\d\d)(?:[Tt]|\s+)(\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)?\s*(.*)$`)
	writtenZone = lazyregexp.Compile(`^(?i:Z|UTC|(?:UTC)?([+-])(\d\d?):?(\d\d)?)$`)
)

// ParseTime reads a date with a time, as RFC 3339, YAML, databases and Time write it. One that
// names no zone is in the zone given, and is refused if that is nil.
func ParseTime(text string, otherwise *time.Location) (t time.Time, ok bool) {
	parts := writtenTime().FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return t, false
	}
	text = parts[1] + " " + parts[2] + cmp.Or(parts[3], ":00")
	var err error
	switch zone := writtenZone().FindStringSubmatch(parts[4]); {
	case zone != nil && zone[1] == "":
		t, err = time.Parse(time.DateTime, text)
	case zone != nil:
		t, err = time.Parse(time.DateTime+"-0700", fmt.Sprintf("%s%s%02s%02s", text, zone[1], zone[2], zone[3]))
	case parts[4] == "" && otherwise != nil:
		t, err = time.ParseInLocation(time.DateTime, text, otherwise)
	default:
		return t, false
	}
	return t, err == nil
}
