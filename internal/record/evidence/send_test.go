package evidence

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	. "github.com/writehold/writehold/internal/record/evidence/evidencetest"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/testenv"
)

func flush(w *World) error {
	return Sender{Store: w.Store, Authority: w.Authority}.Flush(w.T.Context())
}

func TestStreamArrivesWholeAndInOrderThroughFailuresAndRacingSenders(t *testing.T) {
	t.Setenv("SECRET", strings.Repeat("AAAA", 8))
	t.Setenv("TOKEN", "Splunk 123")
	var mu sync.Mutex
	var received bytes.Buffer
	var ids []string
	down := true
	site := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		ids = append(ids, r.Header.Get("Webhook-Id"))
		if down || r.Header.Get("Authorization") != "Splunk 123" {
			out.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		io.Copy(&received, r.Body)
	}))
	defer site.Close()
	w := New(t)
	settings := config.Evidence{Stream: config.Receivers{Webhook: site.URL + "/hidden", Secret: "${env:SECRET}", Authorization: "${env:TOKEN}"}}
	w.Apply(func(file *config.File) { file.Evidence = settings })
	w.Read(batchRecords + 10)
	size := testenv.Must(w.Store.RecordCount())

	err := flush(w)
	status := testenv.Must(Statuses(w.Store, settings))[0]
	if err == nil || !strings.Contains(status.Problem, "503") || strings.Contains(status.Problem, "hidden") || status.Undelivered != int(size) {
		t.Fatalf("%v, %+v", err, status)
	}
	mu.Lock()
	down = false
	mu.Unlock()
	var senders sync.WaitGroup
	for range 3 {
		replica := Open(t, w.Store.Dir)
		senders.Go(func() {
			if err := flush(replica); err != nil {
				t.Error(err)
			}
		})
	}
	senders.Wait()

	v := audit.NewVerifier(w.Store.Key.Public())
	for line := range bytes.Lines(received.Bytes()) {
		w.Check(v.Record(bytes.TrimSpace(line)))
	}
	status = testenv.Must(Statuses(w.Store, settings))[0]
	if v.Seq != size || len(ids) != 3 || ids[0] != ids[1] || ids[1] == ids[2] || status.Problem != "" || status.Undelivered != 0 {
		t.Errorf("%d of %d records in messages %v; %+v", v.Seq, size, ids, status)
	}
}

func TestFilesGetOnlyWhatIsNewAndTrue(t *testing.T) {
	w, dir := New(t), t.TempDir()
	checkpoints, stream := filepath.Join(dir, "checkpoints"), filepath.Join(dir, "stream")
	w.Apply(func(file *config.File) {
		file.Evidence.Checkpoints.File, file.Evidence.Stream.File = checkpoints, stream
	})
	kept := func() []audit.Checkpoint {
		return testenv.Must(audit.ReadCheckpoints(bytes.NewReader(testenv.Must(os.ReadFile(checkpoints))), w.Store.Key.Public()))
	}
	streamed := func() int { return bytes.Count(testenv.Must(os.ReadFile(stream)), []byte("\n")) }
	w.Check(flush(w))
	w.Check(flush(w))
	w.Read(2)
	w.Check(flush(w))
	if v := testenv.Must(Verify(w.Store, nil, kept()...)); v.Matched != 2 || v.Agreed != 6 || streamed() != 6 {
		t.Fatalf("%d checkpoints, up to %d; %d records", v.Matched, v.Agreed, streamed())
	}

	w.SQL(`UPDATE cursors SET sealed = x'00' WHERE name LIKE '%stream%'`)
	w.Check(flush(w))
	if streamed() != 12 {
		t.Errorf("after the cursor was altered, the stream has %d lines", streamed())
	}
	id := w.Read(1)
	w.SQL(`UPDATE records SET line = replace(line, 'clerk', 'other') WHERE call_id = ?`, id)
	if err := flush(w); err == nil || !strings.Contains(err.Error(), "record 7 was edited") || len(kept()) != 2 || streamed() != 12 {
		t.Errorf("an edited record: %v", err)
	}
}

func TestGatewaySendsWhatIsLeftAsItExits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, path := New(t), filepath.Join(t.TempDir(), "checkpoints")
		w.Apply(func(file *config.File) { file.Evidence.Checkpoints.File = path })
		sizes := func() (sizes []int64) {
			for _, c := range testenv.Must(audit.ReadCheckpoints(bytes.NewReader(testenv.Must(os.ReadFile(path))), "")) {
				sizes = append(sizes, c.Size)
			}
			return sizes
		}
		stop := Sender{Store: w.Store, Authority: w.Authority, Warn: func(text string) { t.Error(text) }}.Start()
		for _, pause := range []time.Duration{time.Second, time.Second, 10 * time.Minute, 10 * time.Second} {
			time.Sleep(pause) // on the test's own clock
			w.Read(1)
		}
		stop()
		// At the start, a minute later, soon after a quiet time, and at the exit.
		if got := sizes(); !slices.Equal(got, []int64{4, 6, 7, 8}) {
			t.Errorf("checkpoints at %v", got)
		}
	})
}

func TestARestoredLogsMessagesAreNoRepeats(t *testing.T) {
	t.Setenv("SECRET", strings.Repeat("AAAA", 8))
	ids := make(chan string, 3)
	site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { ids <- r.Header.Get("Webhook-Id") }))
	defer site.Close()
	w := New(t)
	w.Apply(func(file *config.File) {
		file.Evidence.Stream = config.Receivers{Webhook: site.URL, Secret: "${env:SECRET}"}
	})
	var file bytes.Buffer
	w.Check(w.Store.Backup(t.Context(), &file))
	dir := t.TempDir()
	testenv.Must(store.Location{Dir: dir, Key: w.Store.KeySource(), Freeze: authority.FreezeRewound}.Restore(t.Context(), bytes.NewReader(file.Bytes())))
	w.Check(os.WriteFile(filepath.Join(dir, "key"), testenv.Must(os.ReadFile(w.Store.KeySource().File)), 0o600))
	restored := Open(t, dir)

	w.Read(int(testenv.Must(restored.Store.RecordCount()) - testenv.Must(w.Store.RecordCount()))) // so that both send the same numbers
	w.Check(flush(w))
	w.Check(flush(restored))
	if lost, next := <-ids, <-ids; lost == next {
		t.Error("a receiver that drops repeats would never see the restore")
	}
}
