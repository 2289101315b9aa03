package audit

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/text/encoding/unicode"

	"github.com/writehold/writehold/internal/store/statekey"
)

func TestCheckpointsAreReadHoweverTheyWereKept(t *testing.T) {
	key, _ := statekey.New(bytes.Repeat([]byte{1}, statekey.Size))
	other, _ := statekey.New(bytes.Repeat([]byte{2}, statekey.Size))
	head, v := Genesis, NewVerifier("")
	first := []byte(head.Append((&Record{Event: StoreCreated, PublicKey: key.Public()}).Body(), time.Now()))
	if err := v.Record(first); err != nil {
		t.Fatal(err)
	}
	one := v.Checkpoint(key)
	witnessKey, _, _ := note.GenerateKey(rand.Reader, "witness.example.com")
	witness, _ := note.NewSigner(witnessKey)
	body, _, _ := strings.Cut(one, "\n\n")
	cosigned, _ := note.Sign(&note.Note{Text: body + "\n"}, witness)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(one+one, "\n", "\r\n"))

	for text, want := range map[string]string{
		one:                                   "1 <nil>",
		"\n" + one + "\n\n" + one:             "2 <nil>",
		strings.TrimSpace(one):                "1 <nil>",
		one + string(cosigned[len(body)+2:]):  "1 <nil>",
		wide:                                  "2 <nil>",
		one + v.Checkpoint(other):             "0 line 6: it is not signed by the expected key",
		strings.Replace(one, "\n1", "\n2", 1): "0 line 1: the checkpoint was altered",
		one + body:                            "0 line 6: the checkpoint was altered",
		`{"type":"other"}`:                    "0 line 1: it is not a checkpoint",
		"":                                    "0 it holds no checkpoint",
		fmt.Sprintf("%s\n%s\n", first, v.ClosingLine(key)):                       "1 <nil>",
		strings.Repeat(fmt.Sprintf(`{"data":{"note":%s}}`+"\n", encode(one)), 3): "3 <nil>",
	} {
		kept, err := ReadCheckpoints(strings.NewReader(text), "")
		if got := fmt.Sprint(len(kept), " ", err); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
	noteKey, _ := NoteKey(key.Public())
	for _, text := range []string{noteKey + "\r\n", strings.ToUpper(key.Public())} {
		if got, err := ParseKey(text); got != key.Public() {
			t.Errorf("%q: %s, %v", text, got, err)
		}
	}
}
