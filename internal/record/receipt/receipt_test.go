package receipt

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/passkey/passkeytest"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	. "github.com/writehold/writehold/internal/record/evidence/evidencetest"
	"github.com/writehold/writehold/internal/store/statekey"
	"github.com/writehold/writehold/internal/testenv"
)

const arguments, previewed = `{"to": "Northwind", "amount": 9007199254740993}`, `{"total":900,"payee":"\u202eNorthwind"}`

func approved(w *World) string {
	id := w.Hold(arguments, previewed)
	w.Answer(id, Person("lena"), approval.Approve)
	return id
}

func verify(w *World, file []byte) (*Verified, error) {
	return Verify(bytes.NewReader(file), w.Store.Key.Public())
}

func TestAnyChangedByteFailsAReceipt(t *testing.T) {
	w := New(t)
	id := approved(w)
	testenv.Must(w.Store.RotateKey())
	file := testenv.Must(Issue(w.Store, Request{ID: id, DiscloseTo: "an auditor"}))
	testenv.Must(verify(w, file))
	body, signatures, _ := split(file)
	changed := slices.Clone(file)
	for i := range file {
		changed[max(i-1, 0)] = file[max(i-1, 0)]
		// In turn the least change, another letter case, and white space.
		changed[i] = []byte{file[i] ^ 1, file[i] ^ 0x20, ' '}[i%3]
		if changed[i] == file[i] {
			changed[i] = '\t'
		}
		// Every change reaches what is signed or the signatures. Checking those is slow, so some of each show that it is done.
		if b, s, ended := split(changed); ended && bytes.Equal(b, body) && bytes.Equal(s, signatures) {
			t.Fatalf("byte %d is not signed", i)
		} else if i%101 != 0 && (i < len(body) || i%7 != 0 && i < len(file)-len(ending)-1) {
			continue
		}
		if _, err := Verify(bytes.NewReader(changed), ""); err == nil {
			t.Fatalf("it verifies with byte %d changed from %q to %q", i, file[i], changed[i])
		}
	}
	testenv.Must(verify(w, []byte("\ufeff"+strings.ReplaceAll(string(file), "\n", "\r\n"))))
	if _, err := verify(New(t), file); !errors.Is(err, audit.ErrOtherStore) {
		t.Errorf("under another key: %v", err)
	}
}

func TestAnEarlierSecretCannotSignForALaterKey(t *testing.T) {
	w := New(t)
	id := approved(w)
	before := testenv.Must(Issue(w.Store, Request{ID: id}))
	leaked := testenv.Must(statekey.Source{Text: string(testenv.Must(os.ReadFile(filepath.Join(w.Store.Dir, "key"))))}.Load())
	later := testenv.Must(w.Store.RotateKey()).Public()
	after := testenv.Must(Issue(w.Store, Request{ID: id}))
	for _, key := range []string{leaked.Public(), later} {
		if v := testenv.Must(Verify(bytes.NewReader(after), key)); v.LatestKey != later {
			t.Errorf("the latest key is %s", v.LatestKey)
		}
	}
	body, signatures, _ := strings.Cut(string(after), signaturePrefix)
	first, _, _ := strings.Cut(signatures, " ")
	for name, file := range map[string]string{
		"made before":          string(before),
		"signed anew":          string(testenv.Must(testenv.Must(open(bytes.NewReader(after), "")).sign(leaked))),
		"one signature short":  body + signaturePrefix + first + ending,
		"one signature, twice": body + signaturePrefix + first + " " + first + ending,
	} {
		if _, err := Verify(strings.NewReader(file), later); err == nil {
			t.Errorf("%s: it verifies under the later key", name)
		}
	}
}

func TestEvenTheStoresKeyCannotSignAFalseReceipt(t *testing.T) {
	w := New(t)
	other := testenv.Must(open(bytes.NewReader(testenv.Must(Issue(w.Store, Request{ID: approved(w)}))), ""))
	file := testenv.Must(Issue(w.Store, Request{ID: approved(w), DiscloseTo: "an auditor"}))
	for want, falsify := range map[string]func(*Receipt){
		"the record that led to that is missing": func(r *Receipt) { r.Records = r.Records[1:] },
		"their signature is missing":             func(r *Receipt) { r.Records = slices.Delete(r.Records, 1, 2) },
		"no policy makes that key lena's":        func(r *Receipt) { r.Context = nil },
		"is not in the checkpoint's tree":        func(r *Receipt) { r.Checkpoint = other.Checkpoint },
		"is another call's":                      func(r *Receipt) { r.CallID = other.CallID },
		"its preview is not the call's":          func(r *Receipt) { r.View.Preview = `{"total":9}` },
		"its arguments are not the call's":       func(r *Receipt) { r.View.Arguments = `{"amount":9}` },
		"its arguments are not":                  func(r *Receipt) { r.View.Salt, r.View.Arguments = r.View.Salt+arguments[:9], arguments[9:] },
	} {
		r := testenv.Must(open(bytes.NewReader(file), ""))
		falsify(r)
		if _, err := verify(w, testenv.Must(r.sign(w.Store.Key))); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestReceiptShowsWhoseTheKeysWereThen(t *testing.T) {
	w := New(t)
	device := passkeytest.New("https://inbox.example.com")
	w.Check(w.Authority.AddPasskey(Person("lena"), authority.Passkey{Credential: device.Credential, Approver: "lena"}))
	byKey, byPasskey := approved(w), w.Hold(arguments, previewed)
	w.Answer(byPasskey, signature.Signer{Approver: "lena", Key: device}, approval.Reject)
	w.Apply(func(file *config.File) {
		file.Approvers["lena"] = config.Approver{Key: signature.RecoveryKey("new").Public()}
	})

	first := testenv.Must(verify(w, testenv.Must(Issue(w.Store, Request{ID: byKey})))).Signers
	second := testenv.Must(verify(w, testenv.Must(Issue(w.Store, Request{ID: byPasskey})))).Signers
	if len(first) != 1 || first[0].Approver != "lena" || first[0].Verdict != "approve" || first[0].NamedIn != 2 || first[0].Key == "" {
		t.Fatalf("%+v", first)
	}
	if len(second) != 1 || second[0].Verdict != "reject" || second[0].Key != first[0].Key || second[0].Passkey != device.Credential.Fingerprint() {
		t.Errorf("%+v", second)
	}
}

func TestReceiptHoldsPayloadsOnlyOnRequestAndOnTheRecord(t *testing.T) {
	w := New(t)
	other, id := approved(w), approved(w)
	plain := string(testenv.Must(Issue(w.Store, Request{ID: id})))
	for _, secret := range []string{other, "Northwind", w.Store.Key.Salt(id)} {
		if strings.Contains(plain, secret) {
			t.Errorf("it holds %q", secret)
		}
	}
	file := testenv.Must(Issue(w.Store, Request{ID: id, DiscloseTo: "an auditor"}))
	v := testenv.Must(verify(w, file))
	if last := v.Records[len(v.Records)-1]; v.View.Arguments != arguments || last.Event != audit.Disclosed || bytes.ContainsRune(file, '\u202e') {
		t.Errorf("the view is %+v, and the last record %s", v.View, last.Event)
	}
	if _, err := Issue(w.Store, Request{ID: w.Read(1), DiscloseTo: "an auditor"}); !strings.Contains(fmt.Sprint(err), "never kept") {
		t.Errorf("the view of a read: %v", err)
	}
	w.SQL(`UPDATE records SET call_id = '' WHERE call_id = ? AND line LIKE '%"event":"decision"%'`, id)
	if _, err := Issue(w.Store, Request{ID: id}); err == nil {
		t.Error("a receipt was issued with a record hidden from it")
	}
}

func TestReceiptCanRestOnACheckpointThatItsReaderHas(t *testing.T) {
	w := New(t)
	checkpoint := func() *audit.Checkpoint {
		return new(testenv.Must(audit.OpenCheckpoint(testenv.Must(w.Store.Tree()).Checkpoint(w.Store.Key), "")))
	}
	id := w.Hold(arguments, previewed)
	early := checkpoint()
	w.Answer(id, Person("lena"), approval.Approve)
	kept := checkpoint()
	w.Read(3)
	if v := testenv.Must(verify(w, testenv.Must(Issue(w.Store, Request{ID: id, Against: kept})))); v.Checkpoint != *kept {
		t.Errorf("it rests on %+v", v.Checkpoint)
	}
	if _, err := Issue(w.Store, Request{ID: id, Against: early}); !strings.Contains(fmt.Sprint(err), "went on after") {
		t.Error(err)
	}
}

func TestStoreOfTheFirstFormatGivesReceipts(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../../approval/testdata/store-1")); err != nil {
		t.Fatal(err)
	}
	w := Open(t, dir)
	var ids []string
	testenv.Must(w.Store.Verify(func(line []byte) error {
		if id := string(audit.CallOf(line)); id != "" && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
		return nil
	}))
	var signers []Signer
	for _, id := range ids {
		signers = append(signers, testenv.Must(verify(w, testenv.Must(Issue(w.Store, Request{ID: id})))).Signers...)
	}
	if len(signers) == 0 || signers[0].Approver != "demo-approver" || signers[0].NamedIn != 0 {
		t.Errorf("%+v", signers)
	}
}
