package hook

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A use is what the hook notes of one tool use, for the processes that get its later events.
type use struct {
	Key    string `json:"key"` // our own name for it
	ID     string `json:"id,omitzero"`
	Parent string `json:"parent,omitzero"`
	Turn   string `json:"turn,omitzero"`
	Agent  string `json:"agent"` // only it can report
	Tool   string `json:"tool"`
	Input  string `json:"input"` // a digest
	// Hooks has the identity of each hook that has been asked about it. The first judges and reports it.
	Hooks []string `json:"hooks"`

	Judged   time.Time  `json:"judged,omitzero"`
	Refusal  string     `json:"refusal,omitzero"`
	Approved bool       `json:"approved,omitzero"` // by a person, or by a grant
	Call     string     `json:"call,omitzero"`     // the id of the call that it was judged as
	Claims   []string   `json:"claims,omitempty"`  // the ids of the calls that want a report
	Outcome  call.State `json:"outcome,omitzero"`  // empty while the tool may be running
}

// running reports whether the use was let through, and is not known to be over.
func (u *use) running() bool { return !u.Judged.IsZero() && u.Refusal == "" && u.Outcome == "" }

// uses are those of one session, the oldest first.
type uses []*use

// latest returns the last use that matches, or nil.
func (all uses) latest(matches func(*use) bool) *use {
	for _, u := range slices.Backward(all) {
		if matches(u) {
			return u
		}
	}
	return nil
}

func (all uses) find(key string) *use {
	return all.latest(func(u *use) bool { return u.Key == key })
}

// commandOf returns the running command that led to the event's tool, or nil.
func (all uses) commandOf(e *Event) *use {
	return all.latest(func(u *use) bool { return u.running() && u.ID != "" && u.ID == e.Parent && u.Tool == "Bash" })
}

func (all *uses) forget(key string) {
	*all = slices.DeleteFunc(*all, func(u *use) bool { return u.Key == key })
}

// inputDigest is the same for inputs with the same values, however they are spelled.
func inputDigest(e *Event, without ...string) string {
	values, err := wire.DecodeObject(e.Input)
	if err != nil {
		return digest(e.Input)
	}
	for name := range values {
		if slices.Contains(without, name) || e.Host.FillsIn(e.Tool, name) {
			delete(values, name)
		}
	}
	return digest(wire.AppendCanonical(nil, values))
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// Notes is a folder with a file for each session that has tool uses under way.
// Losing a file is safe: its claimed calls become uncertain.
type Notes struct {
	Folder  string
	Gateway string // its address, since hooks that ask different gateways share nothing
}

// edit reads a session's uses, and keeps what change makes of them. Other processes wait meanwhile.
func (n Notes) edit(ctx context.Context, session string, change func(*uses)) error {
	if err := os.MkdirAll(n.Folder, 0o700); err != nil {
		return err
	}
	lock := flock.New(n.Folder + ".lock")
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()

	path := filepath.Join(n.Folder, digest([]byte(n.Gateway+" "+session)))
	before, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var all uses
	damaged := func(u *use) bool { return u == nil || len(u.Hooks) == 0 }
	if json.Unmarshal(before, &all) != nil || slices.ContainsFunc(all, damaged) {
		all = nil
	}
	all = slices.DeleteFunc(all, func(u *use) bool { return u.Refusal != "" && time.Since(u.Judged) > refusalLasts })
	change(&all)
	if len(all) == 0 {
		return os.RemoveAll(path)
	}
	after, err := json.Marshal(all, jsontext.AllowInvalidUTF8(true))
	if err != nil || slices.Equal(after, before) {
		return err
	}
	return os.WriteFile(path, after, 0o600)
}

// abandonedAfter is when a session's file is taken to be that of a host that was killed.
const abandonedAfter = 7 * 24 * time.Hour

// tidy removes abandoned files, as far as it can.
func (n Notes) tidy() {
	entries, _ := os.ReadDir(n.Folder)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > abandonedAfter {
			os.Remove(filepath.Join(n.Folder, entry.Name()))
		}
	}
}
