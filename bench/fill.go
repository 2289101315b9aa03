package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/writehold/writehold/bench/skim"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

const (
	readsPerAct     = 8   // with its own two records, an act and its reads make ten
	pendingPerAgent = 100 // well within the limit
	perCommit       = 2000
	history         = 10 * 7 * 24 * time.Hour
)

// A filler writes copies of calls that a gateway really made, through the store's
// own functions. Each copy has an id, arguments and digests of its own.
type filler struct {
	*store.Store
	read      audit.Record
	note      []byte // of that read
	act, held model
}

// A model is a call as it first stood, and its payloads.
type model struct {
	call    call.Call
	payload call.Payload
	reply   []byte
}

// fill brings the store up to the setting's numbers of records and of pending
// calls. They are dated over ten weeks, and the last week's calls keep their payloads.
func (r *rig) fill(ctx context.Context) (err error) {
	f := new(filler)
	f.Store, err = store.Open(ctx, r.own("state"))
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, f.Update(dropNotices), f.Close())
		r.since, r.answered = time.Now(), map[string]int{}
	}()
	records, recordsErr := f.RecordCount()
	open, openErr := f.OpenCounts()
	if err := errors.Join(recordsErr, openErr); err != nil {
		return err
	}
	pending := max(0, r.pending-open[string(call.Pending)])
	acts := max(0, r.records-int(records)-pending) / (readsPerAct + 2)
	if pending+acts == 0 {
		return nil
	}
	if err := f.findModels(ctx, r); err != nil {
		return err
	}
	now := call.Now()
	err = f.repeat(ctx, acts, func(tx *store.Tx, i int) error {
		tx.Now = now.Add(-history / time.Duration(acts) * time.Duration(acts-i))
		return f.addAct(tx, i, i >= acts-acts/10)
	})
	if err != nil {
		return err
	}
	return f.repeat(ctx, pending, f.addPending)
}

// dropNotices does what a gateway would have done as each call was held.
func dropNotices(tx *store.Tx) error {
	notices, err := tx.DueNotices("", math.MaxInt32)
	for _, notice := range notices {
		err = errors.Join(err, tx.DropNotice(notice.ID))
	}
	return err
}

func (f *filler) findModels(ctx context.Context, r *rig) error {
	for _, tool := range []string{"read", "write"} {
		relay, err := r.startRelay(ctx, ours, overHTTP(1, plain(tool, 100)))
		if err != nil {
			return err
		}
		err = relay.callers[0].echo()
		relay.stop()
		if err != nil {
			return err
		}
	}
	if _, err := r.hold(ctx, plain("pay", 100)); err != nil {
		return err
	}
	latest := map[string]*audit.Entry{}
	err := f.VisitRecords(math.MaxInt64, 100, func(_ int64, line []byte) bool {
		if e, err := audit.ParseEntry(line); err == nil && latest[e.Event] == nil {
			latest[e.Event] = e
		}
		return true
	})
	read, act, held := latest[audit.Read], latest[string(call.Sending)], latest[string(call.Pending)]
	if read == nil || act == nil || held == nil {
		return errors.Join(errors.New("the calls to copy are not on the record"), err)
	}
	f.read, read.Call.Seq = read.Record, read.Seq
	f.note, err = f.Notes().Of(&read.Call)
	return errors.Join(err, f.load(&f.act, act), f.load(&f.held, held))
}

func (f *filler) load(m *model, first *audit.Entry) error {
	stored, err := f.Call(first.ID)
	if err != nil {
		return err
	}
	request, requestErr := f.Request(stored)
	reply, replyErr := f.Reply(stored)
	payload, err := call.DecodePayload(request)
	*m = model{first.Call, payload, reply}
	return errors.Join(requestErr, replyErr, err)
}

func (f *filler) repeat(ctx context.Context, n int, add func(tx *store.Tx, i int) error) error {
	for from := 0; from < n && ctx.Err() == nil; from += perCommit {
		if err := f.Update(func(tx *store.Tx) (err error) {
			for i := from; i < min(n, from+perCommit) && err == nil; i++ {
				err = add(tx, i)
			}
			return err
		}); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// copyOf returns a call that has yet to be stored, and its request.
func (f *filler) copyOf(m *model, i int, now time.Time) (*call.Call, store.Detail) {
	c, payload := m.call, m.payload
	c.ID, c.State, c.RequestedAt = call.NewID(), "", now
	facts := fmt.Sprintf(`"amount":%d,"payee":"payee-%d"`, i%1000, i)
	arguments := wire.Value(`{` + facts + `,"text":` + string(skim.Lookup(payload.Arguments(), "text")) + `}`)
	if c.Shown != nil {
		c.Shown = wire.Value(`{` + facts + `}`)
	}
	c.ArgumentsDigest, c.Twin = f.Key.Digest(c.ID, arguments), f.Key.Tag("twin", []byte(c.ID))
	payload.Params = payload.Params.With("arguments", arguments)
	return &c, f.SealRequest(&c, payload.Encode(), retention)
}

// retention is long, so that a store that is used again has not changed meanwhile.
const retention = 365 * 24 * time.Hour

func (f *filler) addAct(tx *store.Tx, i int, retained bool) error {
	for range readsPerAct {
		read := f.read
		read.ID, read.RequestedAt = call.NewReadID(tx.Now), tx.Now
		read.ArgumentsDigest = f.Key.Digest(read.ID, nil)
		err := tx.Record(&read)
		if err == nil && retained {
			err = tx.KeepNote(read.ID, f.note, retention)
		}
		if err != nil {
			return err
		}
	}
	c, request := f.copyOf(&f.act, i, tx.Now)
	reply := f.SealReply(c, f.act.reply, retention)
	if !retained {
		request, reply = store.Detail{}, store.Detail{}
	}
	return errors.Join(tx.Move(c, call.Sending, "", ""), tx.Keep(c, request), tx.Finish(c, call.Outcome{State: call.Succeeded, Witness: call.FromSender}, reply))
}

func (f *filler) addPending(tx *store.Tx, i int) error {
	c, request := f.copyOf(&f.held, i, tx.Now)
	c.Agent = fmt.Sprint("agent-", i/pendingPerAgent)
	return errors.Join(tx.Move(c, call.Pending, c.Code, c.Reason), tx.Keep(c, request))
}

// hold makes a call that a rule holds, and returns its id.
func (r *rig) hold(ctx context.Context, in input) (id string, err error) {
	relay, err := r.startRelay(ctx, ours, overHTTP(1, in))
	if err != nil {
		return "", err
	}
	defer relay.stop()
	response, err := relay.callers[0].send()
	outcome := skim.Lookup(response, "result", "_meta", "dev.writehold/call")
	if err == nil && string(skim.Lookup(outcome, "state")) != `"pending"` {
		err = fmt.Errorf("a call that needs approval was not held: %.500s", response)
	}
	return string(skim.Unquoted(skim.Lookup(outcome, "id"))), err
}
