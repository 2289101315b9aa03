package receipt

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/statekey"
)

// Verified is what a receipt has been found to show.
type Verified struct {
	Checkpoint audit.Checkpoint
	LatestKey  string // the newest of the store's keys that signed
	Records    []*audit.Entry
	Call       *call.Call // as its last change of state left it
	Signers    []Signer
	View       *View

	context []*audit.Entry
}

// Verify checks a receipt against publicKey, or if that is empty against the key that it names.
func Verify(file io.Reader, publicKey string) (*Verified, error) {
	r, err := open(file, publicKey)
	if err != nil {
		return nil, err
	}
	v := &Verified{View: r.View, LatestKey: r.keys()[len(r.LaterKeys)]}
	v.Checkpoint, err = audit.OpenCheckpoint(r.Checkpoint, r.PublicKey)
	if err != nil {
		return nil, err
	}
	var recordsErr, contextErr error
	v.Records, recordsErr = v.included(r.Records)
	v.context, contextErr = v.included(r.Context)
	if err := cmp.Or(recordsErr, contextErr); err != nil {
		return nil, err
	}
	if err := v.checkStory(r.CallID); err != nil {
		return nil, err
	}
	if err := v.checkSigners(); err != nil {
		return nil, err
	}
	return v, v.checkView()
}

// included returns records that are in the checkpoint's tree, in the log's order.
func (v *Verified) included(records []Proven) (entries []*audit.Entry, err error) {
	var last int64
	for _, p := range records {
		h, intact := audit.HeadOf([]byte(p.Line))
		if !intact || h.Seq <= last || tlog.CheckRecord(p.Proof, v.Checkpoint.Size, v.Checkpoint.Root, h.Seq-1, h.Leaf()) != nil {
			return nil, fmt.Errorf("the record that follows record %d in it is not in the checkpoint's tree", last)
		}
		entry, err := audit.ParseEntry([]byte(p.Line))
		if err != nil {
			return nil, &audit.Fault{Seq: h.Seq, Problem: "cannot be read"}
		}
		entries, last = append(entries, entry), h.Seq
	}
	return entries, nil
}

// checkStory checks that the records are one call's, and that each state has one that leads to it.
func (v *Verified) checkStory(id string) error {
	if len(v.Records) == 0 {
		return errors.New("it holds no records")
	}
	// Any earlier state may have led to the next: a sender that was cut off reports after others
	// found its call uncertain.
	seen := []call.State{""}
	v.Call = &v.Records[0].Call
	for _, e := range v.Records {
		if e.ID != id {
			return &audit.Fault{Seq: e.Seq, Problem: "is another call's"}
		}
		if e.Event != string(e.State) {
			continue
		}
		neverHeld := e.State == call.Approved && e.Verdict == call.Ask && e.Grant == "" && !slices.Contains(seen, call.Pending)
		if neverHeld || !slices.ContainsFunc(seen, func(s call.State) bool { return s.CanBecome(e.State) }) {
			return &audit.Fault{Seq: e.Seq, Problem: fmt.Sprintf("says %s, and the record that led to that is missing", e.State)}
		}
		seen, v.Call = append(seen, e.State), &e.Call
	}
	return nil
}

// checkSigners checks every signature, and that everybody who is said to have approved has one.
func (v *Verified) checkSigners() error {
	for _, e := range slices.Concat(v.context, v.Records) {
		if e.Event == audit.Decision && !v.aboutCall(e.Statement) {
			return &audit.Fault{Seq: e.Seq, Problem: "holds a signature for another call"}
		}
		if e.Event != audit.Decision && e.Event != audit.Granted && e.Event != audit.Delegated {
			continue
		}
		for _, signed := range counted(e) {
			signer, _, err := signerOf(e, signed, v.context)
			if err != nil {
				return &audit.Fault{Seq: e.Seq, Problem: "has a signature that does not count: " + err.Error()}
			}
			v.Signers = append(v.Signers, signer)
		}
	}
	for _, e := range v.Records {
		if e.Event != string(call.Approved) && e.Event != string(call.Sending) {
			continue
		}
		for _, name := range e.Approvers {
			if !slices.ContainsFunc(v.Signers, func(s Signer) bool {
				return s.Approver == name && s.For == e.DecidedFor[name] && s.Seq < e.Seq &&
					(s.Verdict == "approve" || s.Grant != "" && s.Grant == e.Grant)
			}) {
				return &audit.Fault{Seq: e.Seq, Problem: fmt.Sprintf("says that %s approved, and their signature is missing", name)}
			}
		}
	}
	return v.checkDelegates()
}

func (v *Verified) aboutCall(statement string) bool {
	signed, _ := wire.ParseObject([]byte(statement))
	c := v.Call
	for name, value := range map[string]string{
		"event": audit.Decision, "call_id": c.ID, "agent": c.Agent, "acting_for": c.For, "server": c.Server, "instance": c.Instance,
		"tool": c.Tool, "tool_digest": c.ToolDigest, "arguments_digest": c.ArgumentsDigest, "preview_digest": c.PreviewDigest,
	} {
		if signed.Text(name) != value {
			return false
		}
	}
	return true
}

// checkView ties the payloads to the digests, which checkSigners has tied to the signatures.
func (v *Verified) checkView() error {
	if v.View == nil {
		return nil
	}
	salt := statekey.Disclosed(v.View.Salt)
	digest := func(payload string) string { return salt.Digest(v.Call.ID, []byte(payload)) }
	hadPreview := v.Call.PreviewDigest != "" && v.Call.PreviewDigest != call.PreviewFailed
	switch {
	case !salt.Sound(), digest(v.View.Arguments) != v.Call.ArgumentsDigest:
		return errors.New("its arguments are not the call's")
	case hadPreview && digest(v.View.Preview) != v.Call.PreviewDigest, !hadPreview && v.View.Preview != "":
		return errors.New("its preview is not the call's")
	}
	return nil
}
