//go:build unix

package upstream

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
)

func TestNothingIsWrittenAfterWithdrawal(t *testing.T) {
	childsEnd, pipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer childsEnd.Close()
	defer pipe.Close()
	o := &outbox{pipe: pipe, broken: func() { t.Error("the pipe broke") }}
	put := func(text string, sendBy time.Time) *frame {
		f := &frame{exchange: &exchange{sendBy: sendBy, done: make(chan outcome, 1)}, rest: []byte(text + "\n")}
		o.put(f)
		return f
	}

	// Nobody reads, so the first frame sticks halfway and the others wait behind it.
	stuck := put(`"`+strings.Repeat("x", 4<<20)+`"`, time.Time{})
	queued, late := put(`"queued"`, time.Time{}), put(`"late"`, time.Now().Add(5*time.Millisecond))
	put(`"last"`, time.Time{})
	if _, err := late.exchange.wait(t.Context()); err != errLate || o.withdraw(late) || o.withdraw(queued) {
		t.Fatalf("a waiting frame was sent, or ended with %v", err)
	}
	holds(func() bool {
		o.writing.Lock()
		defer o.writing.Unlock()
		return stuck.started
	})
	if !o.withdraw(stuck) {
		t.Fatal("a frame that had begun was reported as not sent")
	}

	lines := wire.NewLineReader(childsEnd)
	cut, _ := lines.Next()
	next, _ := lines.Next()
	if json.Valid(cut) || len(cut) > 2<<20 || string(next) != `"last"` {
		t.Fatalf("the child read %d bytes, then %.20s", len(cut), next)
	}
}
