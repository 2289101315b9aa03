package approval

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
)

// A DeedKind is what a person did about a call. One verdict can be several of them: a rejection of
// a call that is approved already withdraws it, and a second approval only asks for it to be sent.
type DeedKind string

// The kinds of deed.
const (
	DidApprove            DeedKind = "approved"
	DidApproveAndSend     DeedKind = "approved_to_send"
	DidAskToSend          DeedKind = "asked_to_send"
	DidReject             DeedKind = "rejected"
	DidWithdraw           DeedKind = "withdrew"
	DidResolveHappened    DeedKind = "resolved_happened"
	DidResolveNotHappened DeedKind = "resolved_not_happened"
	DidGrant              DeedKind = "granted"
)

// deedWords stand before and after the names. None begins with a name, so each can begin a sentence.
var deedWords = map[DeedKind][2]string{
	DidApprove:            {"approved by ", ""},
	DidApproveAndSend:     {"approved by ", ", to be sent without the agent"},
	DidAskToSend:          {"asked by ", " to be sent without the agent"},
	DidReject:             {"rejected by ", ""},
	DidWithdraw:           {"withdrawn by ", ""},
	DidResolveHappened:    {"resolved as having happened by ", ""},
	DidResolveNotHappened: {"resolved as not having happened by ", ""},
	DidGrant:              {"allowed by a grant from ", ""},
}

// A Deed is one thing that people did about a call. It is all on the record.
type Deed struct {
	Kind   DeedKind        `json:"did"`
	Who    []string        `json:"who"`
	For    call.DecidedFor `json:"for,omitempty"`
	Reason string          `json:"reason,omitzero"` // in their own words
	At     time.Time       `json:"at,omitzero"`
}

// String says who did what, without their reason: "approved by dana".
func (d Deed) String() string {
	words := deedWords[d.Kind]
	return words[0] + names(d.For.Names(d.Who)) + words[1]
}

func names(who []string) string { return phrase.List(who, len(who), "") }

// deedOf returns what a person did in the record of their decision, and false for any other record.
func deedOf(e *audit.Entry) (Deed, bool) {
	if e.Event != audit.Decision {
		return Deed{}, false
	}
	signed, _ := wire.ParseObject([]byte(e.Statement))
	answer := Answer{Verdict: Verdict(e.Answer()), Send: signed.True("send")}
	kind := answer.deedOn(&e.Call, e.Code == call.CodeWithdrawn)
	return Deed{kind, e.Approvers, e.DecidedFor, e.Reason, e.Time}, true
}

// deedOn says what an answer does to a call as it stood before.
func (a Answer) deedOn(before *call.Call, withdraws bool) DeedKind {
	approved := before.State == call.Approved
	switch {
	case a.Verdict == Happened:
		return DidResolveHappened
	case a.Verdict == NotHappened:
		return DidResolveNotHappened
	case a.Verdict == Reject && (withdraws || approved):
		return DidWithdraw
	case a.Verdict == Reject:
		return DidReject
	case a.Send && approved && before.Grant == "": // a grant's answer is no approval
		return DidAskToSend
	case a.Send:
		return DidApproveAndSend
	}
	return DidApprove
}

// Deed returns what somebody did by an answer that took a call from where it stood to a state.
func (a Answer) Deed(who string, before *call.Call, after call.State) Deed {
	kind := a.deedOn(before, after == call.Withdrawn)
	return Deed{Kind: kind, Who: []string{who}, For: withDelegate(nil, who, a.For), Reason: a.Reason}
}

// Deeds are all that people did about one call, oldest first.
type Deeds []Deed

// String says who did what: "approved by dana and lena; resolved as having happened by kim".
func (ds Deeds) String() string {
	var merged Deeds
	for _, d := range ds {
		d.Who, d.For = d.For.Names(d.Who), nil
		if last := len(merged) - 1; last >= 0 && merged[last].Kind == d.Kind {
			merged[last].Who = slices.Concat(merged[last].Who, d.Who)
		} else {
			merged = append(merged, d)
		}
	}
	parts := make([]string, len(merged))
	for i, d := range merged {
		parts[i] = d.String()
	}
	return strings.Join(parts, "; ")
}

// By returns the people who did any of the kinds of deed.
func (ds Deeds) By(kinds ...DeedKind) (who []string) {
	for _, d := range ds {
		if slices.Contains(kinds, d.Kind) {
			who = append(who, d.Who...)
		}
	}
	return who
}

// With returns the deeds after one more of the call's records. An answer that somebody repeats counts once.
func (ds Deeds) With(e *audit.Entry) Deeds {
	d, decides := deedOf(e)
	already := func(kinds ...DeedKind) bool {
		return slices.ContainsFunc(ds, func(earlier Deed) bool {
			return slices.Contains(kinds, earlier.Kind) && slices.Equal(earlier.Who, d.Who) && maps.Equal(earlier.For, d.For)
		})
	}
	switch {
	case e.Event == string(call.Withdrawn) && len(ds) > 0 && ds[len(ds)-1].Kind == DidReject:
		ds[len(ds)-1].Kind = DidWithdraw // the decision's record had no code in earlier releases
		return ds
	case e.Event == string(call.Pending), e.Event == string(call.Approved), e.Event == string(call.Sending):
		return ds.withGrantOf(e)
	case !decides:
		return ds
	case d.Kind == DidApproveAndSend && already(DidApprove, DidApproveAndSend):
		d.Kind = DidAskToSend
	case d.Kind == DidApprove && already(DidApprove, DidApproveAndSend):
		return ds
	}
	if d.Kind == DidAskToSend && already(DidApproveAndSend, DidAskToSend) {
		return ds
	}
	return append(ds, d)
}

// withGrantOf credits only the grant that the call rests on as of a record. One that
// answered it may have ended before it was sent, or people may have approved it themselves.
func (ds Deeds) withGrantOf(e *audit.Entry) Deeds {
	if usesGrant(e) && slices.Equal(ds.By(DidGrant), e.Approvers) {
		return ds
	}
	ds = slices.DeleteFunc(ds, func(d Deed) bool { return d.Kind == DidGrant })
	if usesGrant(e) {
		ds = append(ds, Deed{Kind: DidGrant, Who: e.Approvers, At: e.Time})
	}
	return ds
}

func usesGrant(e *audit.Entry) bool {
	passes := e.Event == string(call.Approved) || e.Event == string(call.Sending)
	return passes && e.Grant != "" && len(e.Approvers) > 0
}

// Deeds reads them from a call's records. The call's own Approvers would not do, since they are only the last to sign.
func (s Service) Deeds(c *call.Call) (ds Deeds, err error) {
	if c.Verdict != call.Ask && c.Grant == "" && c.SettledBy == "" && len(c.Approvers) == 0 {
		return nil, nil // no person has had a say, which is so for most calls
	}
	after := c.Seq // its first record tells of no deed but a grant
	if c.Grant != "" {
		after = 0
	}
	lines, err := s.Store.TraceAfter(c.ID, after)
	for _, line := range lines {
		switch string(audit.EventOf(line)) {
		case audit.Decision, string(call.Pending), string(call.Approved), string(call.Sending), string(call.Withdrawn):
			e, err := audit.ParseEntry(line)
			if err != nil {
				return nil, err
			}
			ds = ds.With(e)
		}
	}
	return ds, err
}

// deedOfState is for the records of the states that people put a call in.
var deedOfState = map[call.State]DeedKind{
	call.Approved: DidApprove, call.Rejected: DidReject, call.Withdrawn: DidWithdraw,
	call.Happened: DidResolveHappened, call.NotHappened: DidResolveNotHappened,
}

// creditWords are all that Credit adds to deedWords and names.
const creditWords = "opened granted revoked signed delegated by to for and"

// Credit says who did what in one record of any kind, and is empty if it is no person's doing.
// Most records of a call carry its approvers along, who signed none of those.
func Credit(e *audit.Entry) string {
	if d, decides := deedOf(e); decides {
		return d.String()
	}
	kind, byPerson := deedOfState[call.State(e.Event)]
	switch {
	case e.Event == audit.Opened:
		return "opened by " + e.Viewer.Name
	case e.Event == audit.Delegated:
		return "delegated by " + e.For + " to " + e.Delegate
	case len(e.Approvers) == 0, e.SettledBy != "" && e.SettledBy != call.FromPerson:
		return ""
	case usesGrant(e), e.Event == audit.GrantUsed:
		return Deed{Kind: DidGrant, Who: e.Approvers}.String()
	case byPerson:
		return Deed{Kind: kind, Who: e.Approvers, For: e.DecidedFor}.String()
	case e.Event == audit.Granted:
		return "granted by " + names(e.Approvers)
	case e.Event == audit.GrantRevoked:
		return "revoked by " + names(e.Approvers)
	case e.State == "":
		return "signed by " + names(e.Approvers)
	}
	return ""
}

// EventText says what one record tells, as a line of a timeline.
func EventText(e *audit.Entry) string {
	event, credit := strings.ReplaceAll(e.Event, "_", " "), Credit(e)
	switch state := call.State(e.Event); {
	case e.Event == audit.Decision, e.Event == audit.Opened, e.Event == audit.Granted, e.Event == audit.Delegated:
		return phrase.Capital(credit)
	case state == call.Pending:
		return "Held"
	case state == call.Approved && e.Verdict == call.Ask && e.Grant == "":
		return "Has its approvals"
	case state == call.Approved:
		event = "ready for its agent"
	case state == call.Sending && e.Intent:
		event = "handed to its agent to run"
	case state == call.Sending:
		event = "taken for sending" // whether it left is for the next record to say
	case deedOfState[state] != "":
		credit = "" // the record of the decision stands just before
	}
	return phrase.Capital(strings.TrimSuffix(event+", "+credit, ", "))
}
