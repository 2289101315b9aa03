// Package tui is the inbox in a terminal: a queue, a page for the item under
// the cursor, and the keys that decide on it.
//
// It knows nothing of calls. What it guards is that a signature goes only to
// the page that the person was reading, and only while they are there.
//
// It does without lipgloss, whose package init runs `tmux info` inside tmux and
// so would slow every start of the binary.
package tui

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/ui/terminal"
)

// Options say where the queue comes from, and who decides on it.
type Options struct {
	// Queue returns the first rows, and how many there are in all.
	Queue func() (rows []Row, total int, err error)
	// Changed returns a channel that closes when the queue may have changed.
	Changed func() <-chan struct{}
	// Warning, if set, returns what must stay in view, or "".
	Warning func() string
	// Unlock asks for the passphrase. It has the terminal to itself.
	Unlock    func() (signature.Signer, error)
	LockAfter time.Duration // without a key press
}

// A Row is one item of the queue. Its text is escaped here.
type Row struct {
	Key    string   // the same for as long as the item is
	Status string   // when it changes, the page is opened again
	Cells  []string // that follow the status
	Open   func(width int) (Page, error)
}

// A Page is all that is shown of an item, and what can be done about exactly that.
type Page struct {
	Text    string // already escaped; it may be coloured
	Actions []Action
}

// An Action is one answer to a page.
type Action struct {
	Key, Label string
	Fields     []Field // to fill in first
	// Prepare takes the fields' values, and says what confirming would do.
	Prepare func(values []string) (Step, error)
}

// A Field is a line of text that the person may edit.
type Field struct{ Label, Value string }

// A Step is an action that lacks only the person's yes.
type Step struct {
	Question string
	Text     string // if set, shown in place of the page; already escaped
	Do       func(signature.Signer) (outcome string, err error)
	// Follow, if set, runs in the background after Do, until it knows what came of it.
	Follow func(context.Context) Result
}

// A Result is what came of a step. A bad one stays on the screen until the person clears it.
type Result struct {
	Text string
	Bad  bool
}

// Run unlocks the key and shows the inbox until the person leaves. Keys come
// from the controlling terminal, never from standard input.
func Run(ctx context.Context, options Options) error {
	in, out, err := tea.OpenTTY()
	if err != nil {
		return terminal.ErrNone
	}
	defer in.Close()
	defer out.Close()
	signer, err := options.Unlock()
	if err != nil {
		return err
	}
	// The wall clock, since the other stops while a laptop sleeps.
	m := newModel(options, signer, func() time.Time { return time.Now().Round(0) })
	defer m.followers.stop()
	// The program ends for each unlocking and starts again: coming back from
	// tea.Exec races with a change of the window's size.
	for {
		if _, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(in), tea.WithOutput(out)).Run(); err != nil || !m.needsKey {
			return err
		}
		m.unlocked(options.Unlock())
	}
}
