package front

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// A task is kept for its server's ttl, within these bounds.
const minTaskLife, maxTaskLife = time.Hour, 24 * time.Hour

// A task is a parked flight as a host polls it. The flight's lock guards it.
type task struct {
	flight    *flight
	id        string
	members   wire.Object // as the server last described it, under the modern names
	status    string      // as last announced
	updated   wire.Value
	cancelled bool
	ended     chan struct{}
	watchers  sync.Map // whose keys are *listener
}

// The members that the two eras name differently.
var (
	modernTaskNames = map[string]string{"ttl": "ttlMs", "pollInterval": "pollIntervalMs"}
	legacyTaskNames = map[string]string{"ttlMs": "ttl", "pollIntervalMs": "pollInterval"}
)

func renamed(object wire.Object, names map[string]string) wire.Object {
	result := slices.Clone(object)
	for i, member := range object {
		result[i].Name = cmp.Or(names[member.Name], member.Name)
	}
	return result
}

func timestamp() wire.Value { return wire.String(time.Now().UTC().Format("2006-01-02T15:04:05.000Z")) }

func takesTasks(client *protocol.Client) bool {
	return client.Declared().Object("extensions").Get(protocol.TasksExtension) != nil
}

// becomeTaskLocked parks the flight as the described task, or as one of our own
// if that is nil. It returns nil if there is no room.
func (f *flight) becomeTaskLocked(version string, described wire.Object) *task {
	t := &task{flight: f, status: "working", ended: make(chan struct{})}
	if described == nil {
		described = wire.Single("ttl", wire.Int(minTaskLife.Milliseconds()))
	}
	t.describeLocked(version, described)
	life := maxTaskLife
	if ms, err := strconv.ParseFloat(string(t.members.Get("ttlMs")), 64); err == nil && ms < float64(life.Milliseconds()) {
		life = max(minTaskLife, time.Duration(ms)*time.Millisecond)
	}
	// Two servers, or two runs of one, may use the same id.
	for _, id := range []string{described.Text("taskId"), rand.Text()} {
		t.id = id
		parked := &parkedFlight{key: id, flight: f, task: t}
		if id != "" && f.first.conn.core.parked.add(f.first.conn.Endpoint, parked, life) {
			f.task = t
			return t
		}
	}
	return nil
}

func (t *task) describeLocked(version string, described wire.Object) {
	if version < protocol.Modern {
		described = renamed(described, modernTaskNames)
	}
	// An outcome comes from the Reply alone, which the gate has checked.
	described = described.Without("resultType", "result", "error", "inputRequests")
	described = withDefault(withDefault(described, "createdAt", t.members.Get("createdAt")), "createdAt", timestamp())
	t.members = withDefault(described, "ttlMs", wire.Value("null"))
	t.updated = withDefault(described, "lastUpdatedAt", timestamp()).Get("lastUpdatedAt")
}

func (t *task) statusLocked(modern bool) string {
	switch f := t.flight; {
	case t.cancelled:
		return "cancelled"
	case f.held != nil && (f.held.Error != nil || !modern && f.held.Result.True("isError")):
		return "failed"
	case f.held != nil:
		return "completed"
	case len(f.questions) > 0 || f.asking > 0:
		return "input_required"
	}
	return "working"
}

func (t *task) overLocked() bool { return t.cancelled || t.flight.held != nil }

// viewLocked returns the task object for a host of either era.
func (t *task) viewLocked(modern bool) wire.Object {
	status := t.statusLocked(modern)
	view := t.members.With("taskId", wire.String(t.id)).With("status", wire.String(status)).With("lastUpdatedAt", t.updated)
	if t.overLocked() && t.members.Text("status") != status {
		view = view.Without("statusMessage") // it spoke of an earlier status
	}
	if !modern {
		return renamed(view, legacyTaskNames)
	}
	return view
}

// detailedLocked is the modern view with the questions or the outcome.
func (t *task) detailedLocked() wire.Object {
	view, f := t.viewLocked(true), t.flight
	switch t.statusLocked(true) {
	case "input_required":
		return view.With("inputRequests", f.inputRequestsLocked())
	case "failed":
		return view.With("error", f.held.Error)
	case "completed":
		return view.With("result", withDefault(f.held.Result, "resultType", typeComplete).Value())
	}
	return view
}

func (t *task) creationLocked() wire.Object {
	if t.flight.first.modern {
		return t.viewLocked(true).With("resultType", wire.String("task"))
	}
	t.noteStatusLocked()
	return wire.Single("task", t.viewLocked(false).Value())
}

// noteStatusLocked reports whether the status has changed.
func (t *task) noteStatusLocked() bool {
	status := t.statusLocked(t.flight.first.modern)
	if status == t.status {
		return false
	}
	t.status, t.updated = status, timestamp()
	if t.overLocked() {
		close(t.ended)
	}
	return true
}

// changedLocked tells whoever listens of a new status. It does nothing to a nil task.
func (t *task) changedLocked() {
	if t != nil && t.noteStatusLocked() {
		t.announceLocked()
	}
}

func (t *task) announceLocked() {
	if session := t.flight.first.session; session != nil {
		session.Notify("notifications/tasks/status", t.viewLocked(false))
	}
	for watcher := range t.watchers.Range {
		watcher.(*listener).Notify("notifications/tasks", t.detailedLocked())
	}
}

// cancelLocked reports whether the task was still running. A nil one was not.
func (t *task) cancelLocked() bool {
	if t == nil || t.overLocked() {
		return false
	}
	t.cancelled = true
	t.flight.first.cancel()
	t.changedLocked()
	return true
}

// related marks a legacy message's params or result as belonging to the task.
func (t *task) related(object wire.Object) wire.Object {
	return withMeta(object, protocol.MetaRelatedTask, wire.Single("taskId", wire.String(t.id)).Value())
}
