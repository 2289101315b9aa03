package tui

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/writehold/writehold/internal/authority/signature"
)

// A desk is a model with a clock and a queue that the test moves.
type desk struct {
	*model
	t      *testing.T
	clock  time.Time
	queue  []string
	signed []string
}

func newDesk(t *testing.T, queue ...string) *desk {
	d := &desk{t: t, clock: time.Unix(1e9, 0)}
	d.model = newModel(Options{Queue: d.listing, Changed: func() <-chan struct{} { return nil }, LockAfter: time.Minute},
		signature.Signer{Approver: "dana"}, func() time.Time { return d.clock })
	d.set(queue...)
	d.pass(settleTime)
	return d
}

func (d *desk) listing() (rows []Row, total int, err error) {
	for _, key := range d.queue {
		prepare := func(values []string) (Step, error) {
			return Step{Question: key + "?", Do: func(signature.Signer) (string, error) {
				d.signed = append(d.signed, key+strings.Join(values, ""))
				d.queue = slices.DeleteFunc(d.queue, func(other string) bool { return other == key })
				return "done " + key, nil
			}}, nil
		}
		rows = append(rows, Row{Key: key, Status: "pending", Cells: []string{key}, Open: func(int) (Page, error) {
			return Page{Actions: []Action{{Key: "a", Prepare: prepare}, {Key: "r", Fields: []Field{{}}, Prepare: prepare}}}, nil
		}})
	}
	return rows, len(rows), nil
}

func (d *desk) set(queue ...string) {
	d.queue = queue
	d.Update(look{})
}

func (d *desk) pass(by time.Duration) { d.clock = d.clock.Add(by) }

func (d *desk) keys(keys string) {
	for _, r := range keys {
		key := tea.KeyPressMsg{Code: r, Text: string(r)}
		if r == '\r' {
			key = tea.KeyPressMsg{Code: tea.KeyEnter}
		}
		d.Update(key)
	}
}

func (d *desk) wantSigned(keys ...string) {
	d.t.Helper()
	if !slices.Equal(d.signed, keys) {
		d.t.Fatalf("signed %q, want %q", d.signed, keys)
	}
}

func TestKeyDoesNotLandOnWhatHasJustArrived(t *testing.T) {
	d := newDesk(t)
	d.set("new")
	d.keys("ay")
	d.wantSigned()
	d.pass(settleTime)
	d.keys("ay")
	d.wantSigned("new")
}

func TestCursorStaysOnItsItemWhenOthersArriveAbove(t *testing.T) {
	d := newDesk(t, "read")
	d.set("new", "read")
	d.keys("ay")
	d.wantSigned("read")
}

func TestNothingTakesThePlaceOfAnItemThatLeaves(t *testing.T) {
	d := newDesk(t, "read", "other")
	d.set("other")
	d.pass(10 * settleTime)
	d.set("other")
	d.keys("ay")
	d.wantSigned()
	d.keys("jay")
	d.wantSigned("other")
}

func TestKeyDoesNotLandOnARowThatHasJustMoved(t *testing.T) {
	d := newDesk(t, "first", "meant", "other")
	d.set("first", "other")
	d.keys("jay")
	d.wantSigned()
}

func TestRepeatedKeysSignOneItem(t *testing.T) {
	d := newDesk(t, "first", "second")
	for range 100 {
		d.keys("ay")
		d.pass(settleTime / 10)
	}
	d.wantSigned("first")
}

func TestDialogStaysWithItsItem(t *testing.T) {
	d := newDesk(t, "first")
	d.keys("r: no w")
	d.set("second")
	d.pass(settleTime)
	d.keys("ay\ry")
	d.wantSigned("first: no way")
}

func TestPastedTextIsNotKeys(t *testing.T) {
	d := newDesk(t, "first")
	d.Update(tea.PasteMsg{Content: "ay"})
	d.keys("a")
	d.Update(tea.PasteMsg{Content: "y"})
	d.wantSigned()
}

func TestIdleInboxSignsOnlyAfterUnlocking(t *testing.T) {
	d := newDesk(t, "first")
	d.keys("a")
	d.pass(d.LockAfter) // with no message in between, as when a laptop sleeps
	d.keys("y")
	d.unlocked(signature.Signer{}, errors.New("wrong passphrase"))
	d.keys("y")
	d.wantSigned()
	d.unlocked(signature.Signer{Approver: "dana"}, nil)
	d.wantSigned("first")
}

func TestViewIsInertAndFitsTheWindow(t *testing.T) {
	const hostile = "\x1b]0;title\a\u202e\nline"
	d := newDesk(t, hostile+strings.Repeat("界", 200), "second")
	for _, keys := range []string{"", "r", "\r", "y"} {
		d.keys(keys)
		d.Update(tea.PasteMsg{Content: hostile})
		for _, size := range []tea.WindowSizeMsg{{Width: 1, Height: 1}, {Width: 60, Height: 24}, {Width: 200, Height: 60}} {
			d.Update(size)
			view := d.View().Content
			if strings.ContainsAny(view, "\a\u202e") || strings.Contains(view, "\x1b]") {
				t.Fatalf("after %q the view holds a control: %q", keys, view)
			}
			lines := strings.Split(view, "\n")
			if size.Width > 1 && (len(lines) != size.Height || slices.ContainsFunc(lines, func(l string) bool { return ansi.StringWidth(l) > size.Width })) {
				t.Fatalf("after %q the view does not fit %v:\n%s", keys, size, view)
			}
		}
	}
}

func TestWrapLosesNothingAndMarksEachContinuation(t *testing.T) {
	line := strings.Repeat("ab 界", 50)
	lines := wrap(line+"\n", 40)
	if got := strings.ReplaceAll(strings.Join(lines, "\n"), "\n"+continued, ""); got != line || len(lines) < 2 {
		t.Fatalf("wrapped as %q", lines)
	}
}
