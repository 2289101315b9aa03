package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
)

// argumentMembers are where a laptop's policy may put some of a call's arguments on its own record.
var argumentMembers = []string{"shown", "scope"}

// forCompany returns a record as it is sent. One that loses a member says so,
// and keeps its place in the chain although it no longer matches its own hash.
func forCompany(line []byte) wire.Value {
	whole := len(line) <= maxRecord
	mentions := func(name string) bool { return bytes.Contains(line, []byte(`"`+name+`":`)) }
	if whole && !slices.ContainsFunc(argumentMembers, mentions) && wire.Value(line).IsValid() {
		return bytes.Clone(line)
	}
	members, err := wire.ParseObject(line)
	kept := members.Without(argumentMembers...)
	switch {
	case err != nil || !whole || !kept.Value().IsValid():
		head, _ := audit.HeadOf(line)
		kept = wire.Object{
			{Name: "seq", Value: wire.Int(head.Seq)}, {Name: "event", Value: wire.String(string(audit.EventOf(line)))},
			{Name: "prev", Value: wire.String(audit.PrevOf(line))}, {Name: "hash", Value: wire.String(head.Hash)},
		}
	case len(kept) == len(members) && wire.Value(line).IsValid():
		return bytes.Clone(line)
	}
	return kept.With("withheld", wire.Bool(true)).Value()
}

// reported is what the company reads of a laptop's record.
type reported struct {
	Head     `json:",embed"`
	Prev     string `json:"prev"`
	Withheld bool   `json:"withheld"`

	Event  string `json:"event"`
	Agent  string `json:"agent"`
	Server string `json:"server"`
	Tool   string `json:"tool"`
}

// follow checks that the lines are the records after a head, and returns them as the company's log takes them.
func (l *Laptop) follow(head Head, lines []wire.Value) (records []*audit.Record, last Head, err error) {
	if len(lines) > batchRecords {
		return nil, head, errors.New("the request has too many records")
	}
	for _, line := range lines {
		var r reported
		_, intact := audit.HeadOf(line)
		switch err := json.Unmarshal(line, &r); {
		case err != nil, len(r.Hash) != len(audit.Genesis.Hash), !intact && !r.Withheld:
			return nil, head, fmt.Errorf("record %d does not match its hash", head.Seq+1)
		case r.Seq != head.Seq+1 || r.Prev != head.Hash:
			return nil, head, fmt.Errorf("record %d does not follow from the one before it", head.Seq+1)
		}
		record := l.record(audit.LaptopRecord, phrase.Clip(r.Event, maxText))
		record.Agent, record.Server = phrase.Clip(r.Agent, maxText), phrase.Clip(r.Server, maxText)
		record.Tool, record.Reported = phrase.Clip(r.Tool, maxText), line
		records, head = append(records, record), r.Head
	}
	return records, head, nil
}

// record returns one of the company's log that is about the laptop.
func (l *Laptop) record(event, reason string) *audit.Record {
	r := &audit.Record{Event: event, Machine: l.Machine}
	r.ID, r.For, r.Reason = l.ID, l.Person, reason
	return r
}

// divergence says how a laptop's log differs from what it had sent, or is empty if it goes on from there.
func divergence(had, after Head) string {
	switch {
	case after == had:
		return ""
	case after.Seq < had.Seq:
		return fmt.Sprintf("its log was cut: it had sent %d records, and now has %d", had.Seq, after.Seq)
	case after.Seq > had.Seq:
		return fmt.Sprintf("its records %d to %d were never sent", had.Seq+1, after.Seq)
	}
	return fmt.Sprintf("its log was rewritten: record %d is not the one that it had sent", had.Seq)
}
