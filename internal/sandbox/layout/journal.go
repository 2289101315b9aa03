package layout

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// A journal is all that is needed to finish an exec.
type journal struct {
	Started             time.Time
	Project, Home, Slot string

	Roots   []string          // the folders in which the inside works
	Guarded map[string]string // the identity of each path that must not change, which is empty if it must not appear
	Hidden  map[string]string // the identity of each file whose cover would fall off if it were replaced
	Mounted map[string]string // the identity of all that is mounted on in a writable folder
	Shadows []string          // folders whose changes are not kept
	Gits    []gitFolder

	Logins   []login
	Remember []string // files that the next exec of the project gets to see
	History  []string // patterns of the folders that the agent shares with the outside
	Placed   []string // the names that the home folder started with

	mutex  sync.Mutex
	report []string
	listed []string // changed files that run later
}

// run is where the file that the inside has at path is, if that is in a folder made for this exec.
func (j *journal) run(path string) string { return j.Slot + "/run/files" + path }

// kept is the same for what lasts from one exec of the project to the next.
func (j *journal) kept(use, path string) string {
	sum := digest(path)
	return fmt.Sprintf("%s/kept/%s/%.40s-%.12s", j.Slot, use, slug(filepath.Base(path)), sum)
}

func (j *journal) save() error {
	text, err := json.Marshal(j)
	if err != nil {
		return err
	}
	if err := writeFile(j.Slot+"/journal.new", string(text)); err != nil {
		return err
	}
	return os.Rename(j.Slot+"/journal.new", j.Slot+"/journal")
}

func loadJournal(slot string) (*journal, error) {
	text, err := readFile(slot + "/journal")
	if err != nil {
		return nil, err
	}
	j := new(journal)
	return j, json.Unmarshal([]byte(text), j)
}

// finish may be cut short and run again.
func (j *journal) finish() []string {
	j.syncLogins(true)
	j.putBack()
	j.sweep()
	for i := range j.Gits {
		j.releaseGit(&j.Gits[i])
	}
	j.keepHistory()
	j.tellDiscarded()
	slices.Sort(j.report)
	if len(j.listed) > 0 {
		slices.Sort(j.listed)
		j.say("Look at these changed files before you work here, since tools run them or agents follow them: %s",
			phrase.List(slices.Compact(j.listed), 20, "others"))
	}
	return slices.Compact(j.report)
}

func (j *journal) say(format string, args ...any) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.report = append(j.report, escape.Line(fmt.Sprintf(format, args...)))
}

func (j *journal) list(path string) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.listed = append(j.listed, j.short(path))
}

// short returns a path as the person would write it in the project.
func (j *journal) short(path string) string {
	if rest, found := strings.CutPrefix(path, j.Project+"/"); found {
		return rest
	}
	if within(path, j.Home) {
		return "~" + path[len(j.Home):]
	}
	return path
}

// tellDiscarded names what the inside wrote in vain, and how to keep it another time.
func (j *journal) tellDiscarded() {
	for _, folder := range j.Shadows {
		var changed []string
		upper := j.Slot + "/run/upper/" + digest(folder) + "/upper"
		filepath.WalkDir(upper, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return nil
			}
			outside := folder + path[len(upper):]
			if !entry.Type().IsRegular() || !sameText(path, outside) {
				changed = append(changed, j.short(outside))
			}
			return nil
		})
		if len(changed) > 0 {
			j.say("Changes to %s were not kept, since git or an agent would run them outside.",
				phrase.List(changed, 5, "others"))
		}
	}
	var made []string
	advice := "Have the agent write in the project."
	entries, _ := os.ReadDir(j.run(j.Home))
	for _, entry := range entries {
		name := entry.Name()
		if j.Placed != nil && !slices.Contains(j.Placed, name) && !isScratch(name) {
			made = append(made, "~/"+name)
			if entry.IsDir() {
				advice = fmt.Sprintf("To share a folder, make it and add to the policy: exec: {write: [%q]}", "~/"+name)
			}
		}
	}
	if len(made) > 0 {
		j.say("The home folder inside is a temporary one, so this was not kept: %s. %s",
			phrase.List(made, 5, "others"), advice)
	}
}

// isScratch reports whether a name in the home folder is one that programs make without being asked.
func isScratch(name string) bool {
	return slices.Contains([]string{".config", ".local", ".lesshst", ".viminfo", ".wget-hsts", ".pki", ".java"},
		name) ||
		strings.HasSuffix(name, "_history") || strings.HasPrefix(name, ".claude.json")
}

func sameText(a, b string) bool {
	first, err := readFile(a)
	second, other := readFile(b)
	return err == nil && other == nil && first == second
}
