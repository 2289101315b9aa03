package store

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
)

func TestAGlanceFollowsEachOpenCall(t *testing.T) {
	s := openTest(t, t.TempDir())
	held := func() *call.Call { return &call.Call{ID: call.NewID(), ExpiresAt: call.Now().Add(time.Hour)} }
	signed, ended, newest := held(), held(), held()
	must(t, s.Update(func(tx *Tx) error {
		return errors.Join(
			tx.Move(signed, call.Pending, "", ""), tx.Move(ended, call.Pending, "", ""), tx.Move(newest, call.Pending, "", ""),
			tx.PutDecision(signed.ID, Decision{Statement: "{}"}),
		)
	}))
	must(t, s.Update(func(tx *Tx) error { return tx.Move(ended, call.Rejected, call.CodeRejected, "") }))

	summaries, err := s.OpenSummaries()
	want := []CallSummary{{ID: signed.ID, LastSeq: signed.LastSeq, State: call.Pending, Decisions: 1}, {ID: newest.ID, LastSeq: newest.LastSeq, State: call.Pending}}
	if err != nil || !slices.Equal(summaries, want) {
		t.Errorf("got %+v, %v; want %+v", summaries, err, want)
	}
	if calls, err := s.OpenCallsFrom(signed.LastSeq + 1); err != nil || len(calls) != 1 || calls[0].ID != newest.ID {
		t.Errorf("%d calls are newer than the first, %v", len(calls), err)
	}
}

func TestRetainedCallsComeInPages(t *testing.T) {
	s := openTest(t, t.TempDir())
	var retained []string
	must(t, s.Update(func(tx *Tx) (err error) {
		for i := range 6 {
			c := &call.Call{ID: call.NewID()}
			request, reply := s.SealRequest(c, []byte("{}"), time.Hour), s.SealReply(c, []byte("{}"), time.Hour)
			if i%2 == 0 {
				request = Detail{}
			} else {
				retained = append(retained, c.ID)
			}
			err = errors.Join(err, tx.Move(c, call.Sending, "", ""), tx.Keep(c, request), tx.Finish(c, call.Outcome{State: call.Succeeded, Witness: call.FromSender}, reply))
		}
		return err
	}))
	var after int64
	for page := range slices.Chunk(retained, 2) {
		calls, err := s.RetainedCalls(after, 2)
		if err != nil || !slices.EqualFunc(calls, page, func(c *call.Call, id string) bool { return c.ID == id }) {
			t.Fatalf("after %d: %v, %v; want %v", after, calls, err, page)
		}
		after = calls[len(calls)-1].Seq
	}
	if stored, kept, err := s.CallCounts(); stored != 6 || kept != 3 || err != nil {
		t.Errorf("%d stored and %d retained, %v", stored, kept, err)
	}
}
