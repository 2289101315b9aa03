package tui

import (
	"cmp"
	"slices"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/writehold/writehold/internal/authority/signature"
)

// A dialog is an action under way: first its fields, then its question.
type dialog struct {
	action Action
	fields []Field
	focus  int
	step   *Step // nil while the fields are being filled in
}

// begin starts the page's action for a key, if the page has been there long enough.
func (m *model) begin(key string) {
	i := slices.IndexFunc(m.page.Actions, func(a Action) bool { return a.Key == key })
	if i < 0 {
		return
	}
	if m.now().Before(m.armedAt) {
		m.armedAt = m.now().Add(settleTime) // so that a key that is held down never gets through
		m.tell("This item has only just come under the cursor. Look at it, then press the key again.")
		return
	}
	action := m.page.Actions[i]
	m.dialog = &dialog{action: action, fields: slices.Clone(action.Fields)}
	if len(action.Fields) == 0 {
		m.prepare()
	}
}

func (m *model) prepare() {
	d := m.dialog
	var values []string
	for _, field := range d.fields {
		values = append(values, field.Value)
	}
	step, err := d.action.Prepare(values)
	if err != nil {
		m.fail(err)
		if len(d.fields) == 0 {
			m.dialog = nil
		}
		return
	}
	d.step = &step
	if step.Text != "" {
		m.scroll = 0
		m.showDialogText()
	}
}

func (m *model) showDialogText() {
	var text string
	if m.dialog.step != nil {
		text = m.dialog.step.Text
	}
	m.lines = wrap(cmp.Or(text, m.page.Text), m.width)
}

func (m *model) pressInDialog(key tea.KeyPressMsg) tea.Cmd {
	switch d, name := m.dialog, key.String(); {
	case name == "esc", d.step != nil && name == "n":
		m.dialog, m.lines = nil, wrap(m.page.Text, m.width)
		m.tell("Nothing was signed.")
	case d.step != nil && name == "y" && m.signer == nil:
		m.needsKey = true
		return tea.Quit
	case d.step != nil && name == "y":
		m.finish()
	case d.step != nil:
	case name == "enter":
		m.prepare()
	default:
		d.edit(key)
	}
	return nil
}

// unlocked goes on with the step that found the key locked.
func (m *model) unlocked(signer signature.Signer, err error) {
	m.needsKey = false
	if err != nil {
		m.fail(err)
		return
	}
	m.approver, m.signer, m.lastKey = signer.Approver, &signer, m.now()
	m.finish()
}

// finish signs, and moves on to the next item.
func (m *model) finish() {
	outcome, err := m.dialog.step.Do(*m.signer)
	if follow := m.dialog.step.Follow; follow != nil && err == nil {
		m.followers.start(follow)
	}
	m.dialog = nil
	decided, next := m.selected.Key, ""
	if i := m.cursor(); i >= 0 && i+1 < len(m.rows) {
		next = m.rows[i+1].Key
	}
	m.deselect()
	m.refresh()
	if err != nil {
		next = decided
	}
	if i := slices.IndexFunc(m.rows, func(r Row) bool { return r.Key == next }); i >= 0 {
		m.show(i, m.now())
	} else if len(m.rows) > 0 && err == nil {
		m.show(0, m.now())
	}
	m.tell(outcome)
	if err != nil {
		m.fail(err)
	}
}

func (d *dialog) edit(key tea.KeyPressMsg) {
	switch value := &d.fields[d.focus].Value; key.String() {
	case "tab", "down":
		d.focus = (d.focus + 1) % len(d.fields)
	case "shift+tab", "up":
		d.focus = (d.focus + len(d.fields) - 1) % len(d.fields)
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(*value)
		*value = (*value)[:len(*value)-size]
	case "ctrl+u":
		*value = ""
	default:
		d.insert(key.Text)
	}
}

// insert adds text to the field in focus, if there is one.
func (d *dialog) insert(text string) {
	if d != nil && d.step == nil {
		d.fields[d.focus].Value += text
	}
}
