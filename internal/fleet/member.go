package fleet

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// A Member is the Side of a real laptop.
type Member struct {
	Store     *store.Store
	Authority *authority.Authority
	Describe  func() Report
}

// ErrNotJoined reports a laptop that has no company to hear from.
var ErrNotJoined = errors.New("this machine has joined no company; `writehold join URL` does that")

// Membership implements Side.
func (m Member) Membership() (*authority.Membership, error) {
	snapshot, err := m.Authority.Current()
	if err != nil {
		return nil, err
	}
	if snapshot.LastFleet() == nil {
		return nil, ErrNotJoined
	}
	return snapshot.LastFleet(), nil
}

// Obey implements Side.
func (m Member) Obey(orders authority.Envelope) error { return m.Authority.Obey(orders) }

// Report implements Side.
func (m Member) Report() Report { return m.Describe() }

// Records implements Side. Whatever the company asks for, the log begins at joining and ends at leaving.
func (m Member) Records(after int64) (batch Batch, err error) {
	whole, err := m.Store.Tree()
	snapshot, authorityErr := m.Authority.Refresh() // afterwards, so that it knows of a leaving in that tree
	if authorityErr != nil {
		return batch, authorityErr
	}
	if snapshot.LastFleet() == nil {
		return batch, ErrNotJoined
	}
	if err == nil {
		batch, err = m.read(whole, min(max(after, snapshot.LastFleet().After), whole.Seq), snapshot.Fleet() == nil)
	}
	if errors.Is(err, store.ErrArchived) {
		batch, err = m.read(whole, snapshot.ArchivedThrough(), snapshot.Fleet() == nil)
	}
	if fault, damaged := errors.AsType[*audit.Fault](err); damaged {
		return Batch{Fault: "its log does not verify: " + fault.Error()}, nil
	}
	return batch, err
}

func (m Member) read(whole audit.Tree, after int64, left bool) (batch Batch, err error) {
	var size int
	var ended bool
	last := min(whole.Seq, after+batchRecords)
	tree, err := m.Store.ReadLog(whole, after, last, func(line []byte) error {
		if batch.Records == nil {
			batch.After = Head{after, audit.PrevOf(line)}
		}
		if !ended && size < maxBatch {
			batch.Records = append(batch.Records, forCompany(line))
			size, ended = size+len(line), left && string(audit.EventOf(line)) == audit.FleetLeft
		}
		return nil
	})
	if batch.Records == nil {
		batch.After = Head{after, tree.Hash}
	}
	batch.More = !ended && after+int64(len(batch.Records)) < whole.Seq
	return batch, err
}

// Join enrols the laptop, and has its admin sign the terms. Their Gateway, CA and Machine must be set.
func (m Member) Join(ctx context.Context, signer signature.Signer, terms authority.Terms, token string) error {
	whole, err := m.Store.Tree()
	if err != nil {
		return err
	}
	terms.After = whole.Seq
	if was, err := m.Membership(); err == nil && !was.Left {
		terms.After = was.After // it joins again, and may still owe records
	}
	orders, err := Link{m.Store.Key, NewClient(terms.CA)}.Join(ctx, &terms, token, Head{whole.Seq, whole.Hash})
	if err != nil {
		return err
	}
	if err := m.Authority.Join(signer, terms, orders); err != nil {
		return err
	}
	m.leaveDuty() // which makes the file that hooks look for
	return m.Store.Vault().Put(ctx, contactName, nil)
}

// A Contact is how the last attempt to reach the company went. It is for people to read, and decides nothing.
type Contact struct {
	HeardAt time.Time `json:"heard_at,omitzero"`
	Sent    int64     `json:"sent"`             // how far into the log the company had got then
	Problem string    `json:"problem,omitzero"` // since then, or with the baseline
	Over    bool      `json:"over,omitzero"`    // it has left, and there is nothing more to tell
}

const contactName = "contact with the company"

// Contact returns the last one.
func (m Member) Contact(ctx context.Context) (c Contact) {
	if text, err := m.Store.Vault().Get(ctx, contactName); err == nil && text != nil {
		json.Unmarshal(text, &c) // without it, the laptop only tries again
	}
	return c
}

// Sync is Link.Sync, and notes how it went.
func (m Member) Sync(ctx context.Context, report bool) (sent int64, err error) {
	membership, err := m.Membership()
	if err != nil {
		return 0, err
	}
	client := NewClient(membership.CA)
	defer client.CloseIdleConnections()
	return m.sync(ctx, client, report)
}

func (m Member) sync(ctx context.Context, client *http.Client, report bool) (sent int64, err error) {
	// Reads are recorded a moment after they are answered, but before any later Update.
	if err := m.Store.Update(func(*store.Tx) error { return nil }); err != nil {
		return 0, err
	}
	answer, sent, err := Link{m.Store.Key, client}.Sync(ctx, m, report)
	if ctx.Err() != nil {
		return sent, err
	}
	was := m.Contact(ctx)
	now := was
	if err != nil {
		now.Problem, now.Over = err.Error(), isFinal(err) && m.hasLeft()
	} else {
		now.Sent, now.Problem, now.Over = answer.Has.Seq, answer.Heard.Problem, answer.Heard.Left
	}
	if err == nil && (now != was || call.Now().Sub(was.HeardAt) > time.Minute) {
		now.HeardAt = call.Now()
	}
	if now.Over {
		os.Remove(filepath.Join(m.Store.Dir, dutyFile))
	}
	if now == was {
		return sent, err
	}
	return sent, cmp.Or(err, m.Store.Vault().Put(ctx, contactName, encode(now)))
}

// isFinal reports whether the gateway will answer the same next time.
func isFinal(err error) bool {
	refusal, refused := errors.AsType[*Refusal](err)
	return refused && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden)
}

func (m Member) hasLeft() bool {
	membership, err := m.Membership()
	return err == nil && membership.Left
}

// Owes reports whether the laptop is one of a fleet, or has yet to tell the company that it has left.
func (m Member) Owes(ctx context.Context) bool {
	membership, err := m.Membership()
	return err == nil && (!membership.Left || !m.Contact(ctx).Over)
}
