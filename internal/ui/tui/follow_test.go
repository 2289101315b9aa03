package tui

import (
	"context"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
)

func TestAnIdleTerminalOpensNothing(t *testing.T) {
	d := newDesk(t)
	d.pass(presence)
	d.set("first")
	if d.selected.Key != "" {
		t.Fatalf("%q was opened with nobody there", d.selected.Key)
	}
	d.keys("j")
	if d.selected.Key != "first" {
		t.Fatalf("a key opened %q", d.selected.Key)
	}
}

func TestABadResultStaysUntilItIsCleared(t *testing.T) {
	d := newDesk(t, "first", "second")
	d.followers.start(func(context.Context) Result { return Result{Text: "it was not sent", Bad: true} })
	d.followers.running.Wait()
	d.Update(look{})
	d.keys("jk")
	shown := func() bool { return strings.Contains(strings.Join(d.footer(), "\n"), "it was not sent") }
	if !shown() {
		t.Error("moving the cursor took the failure away")
	}
	d.Update(tea.KeyPressMsg{Code: tea.KeyEscape})
	if shown() {
		t.Error("Esc did not clear it")
	}
}
