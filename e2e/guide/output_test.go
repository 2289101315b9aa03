package guide

import (
	"strings"
	"testing"
)

func TestOnlyWhatVariesMatchesLoosely(t *testing.T) {
	const printed = "Call qqqqqqqqqqqqqqqq  pending\nIt updates 2 rows,\n  at 2031-05-06 09:00:01 UTC.\nNothing was sent."
	for shown, want := range map[string]bool{
		"Call 7f3kq2m8c5xw9d1b pending\nIt updates 2 rows, at 2027-01-04 16:54:13 UTC.\nNothing was sent.": true,
		"…\nIt updates 2 rows, …\n…":         true,
		"…\nIt updates 3 rows, …":            false,
		"…\nIt updates 2 rows,":              false,
		"It updates 2 rows, …":               false,
		"… Nothing was sent. … It updates …": false,
		"Call ID pending …":                  false,
		"":                                   false,
	} {
		if got := matches(shown, printed, map[string]string{}); got != want {
			t.Errorf("%q matches: %v, want %v", shown, got, want)
		}
	}
}

func TestRefreshingKeepsThePagesGapsAndIDs(t *testing.T) {
	r := &Reader{ids: map[string]string{}}
	shown := "Call 7f3kq2m8c5xw9d1b waits\n…\n  17  open → paid\n  21  open → paid\n…\nApprove?"
	printed := "Held: qqqqqqqqqqqqqqqq\nClass act\n  17  open → paid\n  21  open → due\nRun 1\nRun 2\nGo ahead?"
	want := "Held: 7f3kq2m8c5xw9d1b\n…\n  17  open → paid\n  21  open → due\n…\nGo ahead?"
	if got := strings.Join(r.refresh(strings.Split(shown, "\n"), printed), "\n"); got != want {
		t.Errorf("the page has\n%s\nwant\n%s", got, want)
	}
	if got := r.real("approve 7f3k"); got != "approve qqqqqqqqqqqqqqqq" {
		t.Errorf("the next command is %q", got)
	}
}
