// Package evidencetest gives tests a store with people and calls in it.
package evidencetest

import (
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/testenv"
)

// A World is a signed store in which dana, the admin, and lena decide calls to bank.pay.
type World struct {
	approval.Service
	T   testing.TB
	pin *pin.Definition
}

var bank = launch.Shape{Command: []string{"bank"}}

// Person returns a person's key.
func Person(name string) signature.Signer {
	return signature.Signer{Approver: name, Key: signature.RecoveryKey(name)}
}

// New returns a new World.
func New(t testing.TB) *World {
	w := Open(t, t.TempDir())
	w.Apply(func(*config.File) {})
	w.Check(w.Authority.Trust(Person("dana"), "bank", bank, "", []*pin.Definition{w.pin}))
	return w
}

// Open returns a World as another process on the store in dir has it.
func Open(t testing.TB, dir string) *World {
	w := open(t, dir)
	testenv.Must(w.Store.Enlist())
	return w
}

// Serve returns a World without bank, and a gate on it as `serve` has. Its policy is some YAML with the usual
// people, and an edit.
func Serve(t testing.TB, yaml string, edit func(*config.File)) (*World, *gate.Gate) {
	w, given := open(t, t.TempDir()), testenv.Must(config.Parse("policy", []byte("approval: {wait: 0s}\n"+yaml)))
	w.Apply(func(file *config.File) {
		given.Approvers, given.Admins = file.Approvers, file.Admins
		*file = *given.File
		edit(file)
	})
	g := testenv.Must(gate.New(gate.Options{
		Store: w.Store, Authority: w.Authority, Serving: true,
		Secrets: func(*config.File) []string { return nil }, Warn: func(string) {},
	}))
	g.Start()
	t.Cleanup(g.Close)
	return w, g
}

// NewAgent returns one of omar's that has made no call, so that its calls neither repeat nor wait for earlier ones.
func NewAgent() call.Origin {
	return call.Origin{Requester: call.Requester{Agent: call.NewID(), For: "omar"}, RunID: call.NewID()}
}

func open(t testing.TB, dir string) *World {
	s := testenv.Must(store.OpenOrCreate(t.Context(), dir))
	t.Cleanup(func() { s.Close() })
	return &World{approval.Service{Store: s, Authority: testenv.Must(authority.Open(s, authority.Options{}))}, t, testenv.Must(pin.Parse(wire.Value(`{"name":"pay"}`)))}
}

// Check ends the test on an error.
func (w *World) Check(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// Snapshot returns what is in force.
func (w *World) Snapshot() *authority.Snapshot { return testenv.Must(w.Authority.Refresh()) }

// Apply puts the usual policy in force, with an edit.
func (w *World) Apply(edit func(*config.File)) {
	w.T.Helper()
	file := &config.File{Approvers: map[string]config.Approver{}, Admins: config.Demand{Approvers: []string{"dana"}}}
	for _, name := range []string{"dana", "lena"} {
		file.Approvers[name] = config.Approver{Key: signature.RecoveryKey(name).Public()}
	}
	edit(file)
	w.Check(w.Authority.Apply(w.Snapshot(), file, Person("dana")))
}

// Hold stores a waiting call.
func (w *World) Hold(arguments, previewed string) string {
	id, shown := call.NewID(), testenv.Must(preview.Parse(wire.Value(previewed)))
	c := &call.Call{
		ID: id, Origin: call.Origin{Requester: call.Requester{Agent: "clerk", For: "omar"}}, Server: "bank", Tool: "pay", Class: call.Act, Mode: call.Advisory,
		Fingerprint: bank.Fingerprint(), ToolDigest: w.pin.Digest, Revision: w.Snapshot().Revision, Verdict: call.Ask, Demands: []call.Demand{{Quorum: 1}},
		ArgumentsDigest: w.Store.Key.Digest(id, []byte(arguments)), PreviewDigest: shown.Digest(w.Store.Key, id),
		RequestedAt: call.Now(), ExpiresAt: call.Now().Add(time.Hour), Tracking: call.Tracking{Twin: id},
	}
	payload := call.Payload{Params: wire.Object{{Name: "name", Value: wire.String("pay")}, {Name: "arguments", Value: wire.Value(arguments)}}, Preview: shown.Raw}
	w.Check(w.Store.Update(func(tx *store.Tx) error {
		if err := tx.Move(c, call.Pending, call.CodeApprovalPending, ""); err != nil {
			return err
		}
		return tx.Keep(c, tx.SealRequest(c, payload.Encode(), time.Hour))
	}))
	return id
}

// Answer has a person decide a call.
func (w *World) Answer(id string, signer signature.Signer, verdict approval.Verdict) {
	w.T.Helper()
	_, _, err := w.Decide(testenv.Must(approval.Open(w.Store.Reader, w.Snapshot(), testenv.Must(w.Store.Call(id)))), signer, approval.Answer{Verdict: verdict})
	w.Check(err)
}

// Record appends records as they are.
func (w *World) Record(records ...*audit.Record) {
	w.T.Helper()
	w.Check(w.Store.Update(func(tx *store.Tx) error {
		for _, r := range records {
			tx.Record(r)
		}
		return nil
	}))
}

// Read records n reads, and returns the last one's id.
func (w *World) Read(n int) string {
	records := make([]*audit.Record, n)
	for i := range records {
		id := call.NewReadID(call.Now())
		records[i] = &audit.Record{Event: audit.Read, Call: call.Call{
			ID: id, Origin: call.Origin{Requester: call.Requester{Agent: "clerk", For: "omar"}, RunID: "run"},
			Server: "bank", Tool: "balance", Class: call.Read, Mode: call.Advisory, Verdict: call.Allow, State: call.Succeeded,
		}}
	}
	w.Record(records...)
	return records[n-1].ID
}

// SQL runs a statement behind the store's back.
func (w *World) SQL(statement string, args ...any) {
	w.T.Helper()
	db := testenv.Must(sql.Open("sqlite", filepath.Join(w.Store.Dir, "writehold.db")+"?_pragma=busy_timeout(20000)"))
	defer db.Close()
	_, err := db.Exec(statement, args...)
	w.Check(err)
}
