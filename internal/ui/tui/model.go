package tui

import (
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/writehold/writehold/internal/authority/signature"
)

const (
	// settleTime is how long an item must have been where it is before a key
	// acts on it: longer than a person takes to stop a finger on its way down.
	settleTime = time.Second
	// lookInterval is how often deadlines are counted down, and the queue read without a wake-up.
	lookInterval = time.Second
	// calmInterval keeps a busy store from having the queue read without pause.
	calmInterval = 100 * time.Millisecond
	// presence is how long after a key the person is taken to be there. Opening a page goes on the record as theirs.
	presence = time.Minute
)

type model struct {
	Options
	now           func() time.Time
	width, height int

	approver string
	signer   *signature.Signer // nil while locked
	lastKey  time.Time
	needsKey bool // the program is ending only so that the key can be unlocked

	rows    []Row
	total   int
	movedAt map[string]time.Time // when each row arrived, or last changed its place

	// The cursor is on an item, not a place, so nothing can slide under it.
	selected Row // its Key is empty if the cursor is on nothing
	place    int // where that item was last seen
	page     Page
	lines    []string // on show: the page's, or a step's
	scroll   int
	armedAt  time.Time // no action starts before this

	dialog *dialog // while there is one, the selection and the page stand still
	notice string
	failed bool // the notice is an error

	warning   string
	followers followers
	alerts    []string // bad results that the person has not cleared
}

func newModel(options Options, signer signature.Signer, now func() time.Time) *model {
	return &model{Options: options, now: now, width: 80, height: 24, approver: signer.Approver, signer: &signer, lastKey: now()}
}

// look is the message to read the queue again.
type look struct{}

func (m *model) Init() tea.Cmd { return func() tea.Msg { return look{} } }

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	if m.now().Sub(m.lastKey) >= m.LockAfter {
		m.signer = nil
	}
	switch message := message.(type) {
	case look:
		changed := m.Changed()
		m.refresh()
		m.takeResults()
		return m, func() tea.Msg {
			time.Sleep(calmInterval)
			select {
			case <-changed:
			case <-time.After(lookInterval - calmInterval):
			}
			return look{}
		}
	case tea.WindowSizeMsg:
		if message.Width > 0 && message.Height > 0 {
			m.width, m.height = message.Width, message.Height
			m.resize()
		}
	case tea.PasteMsg:
		m.dialog.insert(message.Content) // pasted text is never taken for keys
	case tea.KeyPressMsg:
		m.lastKey = m.now()
		return m, m.press(message)
	}
	return m, nil
}

// refresh reads the queue, and keeps the cursor on its item.
func (m *model) refresh() {
	rows, total, err := m.Queue()
	if err != nil {
		m.fail(err)
		return
	}
	if m.Warning != nil {
		m.warning = m.Warning()
	}
	present := m.now().Sub(m.lastKey) < presence
	movedAt, wasEmpty := map[string]time.Time{}, len(m.rows) == 0
	for i, row := range rows {
		movedAt[row.Key] = m.now()
		if i < len(m.rows) && m.rows[i].Key == row.Key {
			movedAt[row.Key] = m.movedAt[row.Key]
		}
	}
	m.rows, m.total, m.movedAt = rows, total, movedAt

	switch i := m.cursor(); {
	case m.dialog != nil:
	case i >= 0 && rows[i].Status != m.selected.Status && !present:
		m.deselect()
	case i >= 0 && rows[i].Status != m.selected.Status:
		m.show(i, m.now())
	case i >= 0:
		m.place = i
	case m.selected.Key != "":
		m.deselect()
		m.tell("That item has left the queue.")
	case wasEmpty && len(rows) > 0 && present:
		m.show(0, m.now())
	}
}

// cursor returns the index of the selected row, or -1.
func (m *model) cursor() int {
	return slices.IndexFunc(m.rows, func(r Row) bool { return r.Key == m.selected.Key })
}

// show puts the cursor on a row, which has been steady since the given time.
func (m *model) show(i int, since time.Time) {
	began := m.now()
	if m.rows[i].Key != m.selected.Key {
		m.scroll = 0
	}
	m.selected, m.place = m.rows[i], i
	m.open()
	m.armedAt = since.Add(settleTime + m.now().Sub(began)) // a long page takes a while to appear
}

func (m *model) open() {
	var err error
	m.page, err = m.selected.Open(m.width)
	if err != nil {
		m.page = Page{}
		m.fail(err)
	}
	m.lines = wrap(m.page.Text, m.width)
}

func (m *model) deselect() { m.selected, m.page, m.lines, m.scroll = Row{}, Page{}, nil, 0 }

func (m *model) resize() {
	switch {
	case m.dialog != nil:
		m.showDialogText()
	case m.selected.Key != "":
		m.open()
	}
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	m.notice = ""
	switch {
	case m.needsKey: // keys typed ahead must not change what is about to be signed
	case name == "ctrl+c":
		return tea.Quit
	case m.turnPage(name):
	case m.dialog != nil:
		return m.pressInDialog(key)
	case name == "q":
		return tea.Quit
	case name == "esc":
		m.alerts = nil
	case name == "l":
		m.signer = nil
	case name == "down", name == "j":
		m.move(1)
	case name == "up", name == "k":
		m.move(-1)
	default:
		m.begin(name)
	}
	return nil
}

func (m *model) move(by int) {
	if len(m.rows) == 0 {
		return
	}
	to := m.place + by
	if m.selected.Key == "" && by > 0 {
		to = m.place // the row that has taken the place of one that left
	}
	to = max(0, min(to, len(m.rows)-1))
	if m.rows[to].Key != m.selected.Key {
		m.show(to, m.movedAt[m.rows[to].Key])
	}
}

// turnPage scrolls the page, if the key is one that does.
func (m *model) turnPage(key string) bool {
	typing, screenful := m.dialog != nil && m.dialog.step == nil, max(1, m.pageHeight()-1)
	switch {
	case key == "pgdown", key == "space" && !typing:
		m.scroll += screenful
	case key == "pgup", key == "b" && !typing:
		m.scroll -= screenful
	case key == "home" && !typing:
		m.scroll = 0
	case key == "end" && !typing:
		m.scroll = len(m.lines)
	default:
		return false
	}
	m.scroll = max(0, min(m.scroll, len(m.lines)-m.pageHeight()))
	return true
}

func (m *model) tell(notice string) { m.notice, m.failed = notice, false }

func (m *model) fail(err error) { m.notice, m.failed = err.Error(), true }
