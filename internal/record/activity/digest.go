package activity

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A Digest sums up some calls. It is payload. Each list has the most frequent first.
type Digest struct {
	Calls  int `json:"calls"`
	Reads  int `json:"reads"`
	Writes int `json:"writes"`
	// Unread counts the calls that were made and whose details are gone, so that the lists may lack what they touched.
	Unread int `json:"without_details,omitzero"`

	// These are of the writes that succeeded, and have not been undone.
	FilesChanged Items `json:"files_changed"`
	Tables       Items `json:"tables"`
	Branches     Items `json:"branches"`
	OtherChanges Items `json:"other_changes"` // that name none of those, and are not in Left

	// These are of the calls that were made, however they ended.
	Credentials Items `json:"credentials"`
	Left        Items `json:"left_the_machine"`
	Hosts       Items `json:"hosts"`
	Risky       Items `json:"risky"` // but for reading credentials
	FilesRead   Items `json:"files_read"`

	Undone    Items `json:"undone"`
	Refused   Items `json:"refused"`
	Unsettled Items `json:"unsettled"` // calls that wait, and writes that failed or have no known outcome
}

// An Item is one thing that calls touched or did.
type Item struct {
	Name   string `json:"name"`
	Calls  int    `json:"calls"`
	Latest string `json:"latest"`        // the id of the last of them
	Rows   *int   `json:"rows,omitzero"` // of a table, as far as previews counted them
	// Uncounted says how many of a table's calls had no such preview.
	Uncounted int `json:"uncounted,omitzero"`
}

// Items are a list of a Digest.
type Items []*Item

// A summing is the making of a Digest.
type summing struct {
	Digest
	readsThatLeft Items
	known         map[place]*Item
	undone        map[string]bool // by id
}

type place struct {
	list *Items
	name string
}

func digestOf(lines []Line) Digest {
	s := &summing{known: map[place]*Item{}, undone: map[string]bool{}}
	for i := range lines {
		s.take(&lines[i])
	}
	for _, list := range []Items{
		s.FilesChanged, s.Tables, s.Branches, s.OtherChanges, s.Credentials, s.Left, s.readsThatLeft,
		s.Hosts, s.Risky, s.FilesRead, s.Undone, s.Refused, s.Unsettled,
	} {
		slices.SortStableFunc(list, func(a, b *Item) int { return b.Calls - a.Calls })
	}
	s.Left = append(s.Left, s.readsThatLeft...) // or thousands of reads would hide the one push
	return s.Digest
}

func (s *summing) add(list *Items, l *Line, name string) *Item {
	item := s.known[place{list, name}]
	if item == nil {
		item = &Item{Name: name}
		s.known[place{list, name}], *list = item, append(*list, item)
	}
	item.Calls++
	item.Latest = l.ID
	return item
}

func (s *summing) addAll(list *Items, l *Line, names []string) {
	for _, name := range names {
		s.add(list, l, name)
	}
}

func (s *summing) take(l *Line) {
	s.Calls++
	reads := l.Class == call.Read
	if reads {
		s.Reads++
	} else {
		s.Writes++
	}
	switch l.Fate {
	case approval.FateUnsent:
		if l.Undoes == "" || l.State != call.Withdrawn { // nobody refused an undo that its asker dropped
			s.add(&s.Refused, l, l.what()+" ("+l.whyUnsent()+")")
		}
		return
	case approval.FateWaiting, approval.FateReady:
		s.add(&s.Unsettled, l, l.whatAndState())
		return
	}
	switch {
	case reads:
	case l.Fate != approval.FateDone:
		s.add(&s.Unsettled, l, l.whatAndState())
	case l.DryRun:
	case l.UndoneBy != "":
		s.add(&s.Undone, l, l.what())
		s.undone[l.ID] = true
	case !s.undone[l.Undoes]: // the undo of a call that is not among these is a change like any
		s.takeChange(l)
	}
	s.takeMade(l, reads)
}

func (s *summing) takeChange(l *Line) {
	t := &l.Touched
	s.addAll(&s.FilesChanged, l, t.FilesChanged)
	s.addAll(&s.Branches, l, t.Branches)
	for _, table := range t.Tables {
		if item := s.add(&s.Tables, l, table.Name); table.Rows != nil {
			item.Rows = new(*cmp.Or(item.Rows, new(0)) + *table.Rows)
		} else {
			item.Uncounted++
		}
	}
	if len(t.FilesChanged)+len(t.Tables)+len(t.Branches) == 0 && !l.leaves() {
		s.add(&s.OtherChanges, l, l.kind())
	}
}

// takeMade counts a call that failed too, since a command can read a key and send it, and then exit with 1.
func (s *summing) takeMade(l *Line, reads bool) {
	t := &l.Touched
	if l.Does == "" {
		s.Unread++
	}
	doubt := ""
	if l.Fate == approval.FateFailed {
		doubt = " (in a call that failed)"
	} else if l.Fate != approval.FateDone && !reads { // a hook's read is never reported
		doubt = " (in a call with no known outcome)"
	}
	for _, name := range t.Credentials {
		s.add(&s.Credentials, l, name+doubt)
	}
	if l.Fate != approval.FateFailed {
		s.addAll(&s.FilesRead, l, t.FilesRead)
	}
	s.addAll(&s.Hosts, l, t.Hosts)
	switch {
	case !l.leaves():
	case !reads:
		s.add(&s.Left, l, l.what()+doubt)
	case len(t.Hosts) > 0:
		s.add(&s.readsThatLeft, l, "reads from "+strings.Join(t.Hosts, " and "))
	default:
		s.add(&s.readsThatLeft, l, l.kind())
	}
	for _, risk := range l.Risks {
		if risk.Kind != reading.ReadsCredentials && !l.DryRun {
			s.add(&s.Risky, l, l.undoMark()+risk.Text+doubt)
		}
	}
	if l.Risky && l.Does == "" {
		s.add(&s.Risky, l, l.what()+doubt)
	}
}

// leaves leaves out a command in the sandbox of exec, whose requests are calls of their own.
func (l *Line) leaves() bool {
	return !l.RunsInside() && (l.Effects.Has(call.External) || len(l.Touched.Hosts) > 0)
}

// maxWhat is in bytes.
const maxWhat = 110

// what tells the call from others.
func (l *Line) what() string {
	text := l.Does
	if !l.GistSaysAll() {
		text = strings.TrimSpace(l.Subject() + " " + l.About())
	}
	return phrase.Clip(l.undoMark()+text, maxWhat)
}

// undoMark keeps what a person asked for from reading as their agent's doing.
func (l *Line) undoMark() string {
	if l.Undoes == "" {
		return ""
	}
	return strings.TrimSuffix("undo by "+l.UndoAskedBy, " by ") + ": "
}

// kind is the same for calls that differ only in their arguments, unless those are a command or the like.
func (l *Line) kind() string {
	if l.GistSaysAll() {
		return l.what()
	}
	return l.Subject()
}

func (l *Line) whatAndState() string { return l.what() + " (" + strings.ToLower(l.StateText()) + ")" }

func (l *Line) whyUnsent() string {
	if l.State == call.Denied || l.State == call.Rejected {
		return l.Basis
	}
	return strings.ToLower(l.StateText())
}

// Counts says how many calls there are.
func (d Digest) Counts() string {
	parts := phrase.Count(d.Reads, "read") + ", " + phrase.Count(d.Writes, "write")
	return phrase.Count(d.Calls, "call") + " (" + parts + ")"
}

// Caveat says what the lists may lack, if anything.
func (d Digest) Caveat() string {
	if d.Unread == 0 {
		return ""
	}
	return "No details are kept of " + phrase.Count(d.Unread, "call") +
		", so files, credentials, rows, branches, hosts and risks may be missing."
}

// A Section is one list of a Digest, as people are shown it.
type Section struct {
	Title   string
	Folder  string // that most of its files are in, whose names are then given from there
	Entries []Entry
	None    string // what it says without any
	Loud    bool   // it should catch the eye
	Routine int    // the more, the sooner it is cut short where room is scarce
}

// An Entry is an Item in words.
type Entry struct{ Text, Call string }

// noneNamed is all that is known, since a search or a script reads more than it names.
const noneNamed = "none that a call named"

// Sections returns the lists that have something, and those that answer what anybody would ask even if they do not.
func (d Digest) Sections() (sections []Section) {
	changes := len(d.FilesChanged) + len(d.Tables) + len(d.Branches)
	other := "Other changes"
	if changes == 0 {
		other = "Changed here"
	}
	for _, part := range []struct {
		Section
		items         Items
		files, always bool
	}{
		{Section: Section{Title: "Files changed", Routine: 1}, items: d.FilesChanged, files: true},
		{Section: Section{Title: "Rows changed"}, items: d.Tables},
		{Section: Section{Title: "Branches changed"}, items: d.Branches},
		{Section: Section{Title: other, Routine: 1}, items: d.OtherChanges, always: changes == 0},
		{Section: Section{Title: "Undone", Routine: 1}, items: d.Undone},
		{Section: Section{Title: "Refused"}, items: d.Refused, always: true},
		{Section: Section{Title: "Credentials read", None: noneNamed, Loud: true}, items: d.Credentials, always: true},
		{Section: Section{Title: "Left the machine"}, items: d.Left, always: true},
		{Section: Section{Title: "Hosts reached", Routine: 1}, items: d.Hosts},
		{Section: Section{Title: "Risky, and ran", Loud: true}, items: d.Risky},
		{Section: Section{Title: "Open or failed", Routine: 1}, items: d.Unsettled},
		{Section: Section{Title: "Files read", Routine: 5}, items: d.FilesRead, files: true},
	} {
		part.None = cmp.Or(part.None, "none")
		if part.files {
			part.Folder = usualFolder(part.items)
		}
		for _, item := range part.items {
			part.Entries = append(part.Entries, Entry{item.text(part.Folder), item.Latest})
		}
		if part.always || part.Entries != nil {
			sections = append(sections, part.Section)
		}
	}
	return sections
}

func (i *Item) text(folder string) string {
	text := i.Name
	if folder != "" {
		text = cmp.Or(strings.TrimPrefix(text, folder+"/"), "all of it")
	}
	switch {
	case i.Rows != nil && i.Uncounted > 0:
		text += " (" + phrase.Count(*i.Rows, "row")
		return text + ", and " + phrase.Count(i.Uncounted, "uncounted write") + ")"
	case i.Rows != nil:
		return text + " (" + phrase.Count(*i.Rows, "row") + ")"
	case i.Calls > 1:
		return text + " ×" + strconv.Itoa(i.Calls)
	}
	return text
}

// usualFolder returns the deepest folder that holds two thirds of several files, or "".
// There is none beside a relative path, which would then seem to be in it.
func usualFolder(files Items) (usual string) {
	holds := map[string]int{}
	for _, file := range files {
		if !reading.IsAbsolute(file.Name) {
			return ""
		}
		for i := range len(file.Name) {
			if file.Name[i] == '/' && i > len("C:") {
				holds[file.Name[:i]]++
			}
		}
	}
	for folder, n := range holds {
		if n > 1 && 3*n >= 2*len(files) && len(folder) > len(usual) {
			usual = folder
		}
	}
	return usual
}
