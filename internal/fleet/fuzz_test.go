package fleet

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
)

func FuzzRecordsOfALaptop(f *testing.F) {
	hash := audit.Genesis.Hash
	line := fmt.Sprintf(`{"seq":1,"time":"","event":"read","agent":"a","prev":%q,"hash":%q,"withheld":true}`, hash, hash)
	f.Add([]byte(line))
	f.Add([]byte(strings.Replace(line, "agent", "\x8f", 1))) // a damaged name
	f.Add([]byte(strings.Replace(line, `"withheld":true`, `"shown":{"to":"x"},"scope":"y"`, 1)))
	f.Add(encode(request{After: Head{0, hash}, Records: []wire.Value{wire.Value(line)}, Report: encode(Report{})}))
	f.Fuzz(func(t *testing.T, text []byte) {
		// The text is taken for a line of the laptop's log, and then for a whole request.
		sent := forCompany(text)
		if !sent.IsValid() {
			t.Fatalf("it is sent as %q, which the company cannot read", sent)
		}
		for _, message := range [][]byte{encode(request{After: Head{0, hash}, Records: []wire.Value{sent}}), text} {
			var asked request
			if json.Unmarshal(message, &asked) != nil {
				continue
			}
			l := new(row)
			l.takeReport(asked.Report, time.Time{})
			records, last, err := l.follow(asked.After, asked.Records)
			if err == nil && last.Seq != asked.After.Seq+int64(len(records)) {
				t.Errorf("%d records lead from %v to %v", len(records), asked.After, last)
			}
			for _, r := range records {
				if body := r.Body(); bytes.Contains(body, []byte("\n")) || !wire.Value(body).IsValid() {
					t.Errorf("the company's record is not one line of JSON: %q", body)
				}
			}
		}
	})
}
