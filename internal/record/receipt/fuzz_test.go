package receipt

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/record/evidence"
	. "github.com/writehold/writehold/internal/record/evidence/evidencetest"
	"github.com/writehold/writehold/internal/testenv"
)

func FuzzEditedEvidence(f *testing.F) {
	w := New(f)
	id, key := approved(w), w.Store.Key.Public()
	receipt := testenv.Must(Issue(w.Store, Request{ID: id, DiscloseTo: "an auditor"}))
	var export bytes.Buffer
	w.Check(evidence.Export(w.Store, 1, &export))
	recordsIn := func(file []byte) (records []string, err error) {
		err = audit.NewVerifier(key).File(bytes.NewReader(file), func(line []byte) { records = append(records, string(line)) })
		return records, err
	}
	records, shown := testenv.Must(recordsIn(export.Bytes())), testenv.Must(verify(w, receipt))
	checkpoints := testenv.Must(audit.ReadCheckpoints(bytes.NewReader(export.Bytes()), key))

	f.Add(uint16(0), uint16(0), []byte("\ufeff"))
	f.Add(uint16(900), uint16(1), []byte("\n"))
	f.Add(uint16(0), uint16(math.MaxUint16), []byte(testenv.Must(w.Store.Tree()).Checkpoint(w.Store.Key)))
	f.Fuzz(func(t *testing.T, at, cut uint16, text []byte) {
		edit := func(file []byte) []byte { return testenv.Edit(file, at, cut, text) }
		if got, err := verify(w, edit(receipt)); err == nil && !reflect.DeepEqual(got, shown) {
			t.Errorf("the edited receipt shows %+v", got)
		}
		if got, err := recordsIn(edit(export.Bytes())); err == nil && !slices.Equal(got, records) {
			t.Errorf("the edited export holds %q", got)
		}
		got, _ := audit.ReadCheckpoints(bytes.NewReader(edit(export.Bytes())), key)
		if slices.ContainsFunc(got, func(c audit.Checkpoint) bool { return c != checkpoints[0] }) {
			t.Errorf("the edited export has the checkpoints %v", got)
		}
	})
}

// Anybody can sign a receipt with a key of their own, so the records behind the signature may be anything.
func FuzzRecords(f *testing.F) {
	w := New(f)
	issued := testenv.Must(Issue(w.Store, Request{ID: approved(w)}))
	r := testenv.Must(open(bytes.NewReader(issued), ""))
	var seed []byte
	for _, p := range slices.Concat(r.Context, r.Records) {
		seed = append(seed, p.Line+"\n"...)
	}
	f.Add(seed)
	f.Add([]byte(testenv.Must(audit.NoteKey(r.PublicKey))))
	f.Fuzz(func(t *testing.T, text []byte) {
		if key, err := audit.ParseKey(string(text)); err == nil && len(key) != len(r.PublicKey) {
			t.Errorf("the key is %q", key)
		}
		v, id := &Verified{View: &View{}}, ""
		for line := range bytes.SplitSeq(text, []byte("\n")) {
			audit.TimeOf(line)
			audit.CallOf(line)
			audit.PrevOf(line)
			audit.HeadOf(line)
			switch e, err := audit.ParseEntry(line); {
			case err != nil:
			case e.ID == "":
				v.context = append(v.context, e)
			default:
				v.Records, id = append(v.Records, e), e.ID
			}
		}
		if v.checkStory(id) != nil || v.checkSigners() != nil {
			return
		}
		if v.checkView() == nil {
			t.Error("it passes with no salt and no arguments")
		}
	})
}
