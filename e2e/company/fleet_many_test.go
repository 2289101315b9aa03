package company

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/statekey"
	"github.com/writehold/writehold/internal/testenv"
)

// A simulated laptop has a key and a log in memory, and speaks the real protocol.
type simulated struct {
	link  fleet.Link
	terms authority.Terms
	heads []fleet.Head // before each of its lines, and after the last
	lines []string
}

func simulate(client *http.Client, gateway, machine string, records int) *simulated {
	key := testenv.Must(statekey.Source{Text: statekey.NewSecret()}.Load())
	s := &simulated{link: fleet.Link{Key: key, HTTP: client}, terms: authority.Terms{Gateway: gateway, Machine: machine}}
	head, read := audit.Genesis, &audit.Record{Event: audit.Read}
	read.Agent, read.Server, read.Tool = "claude-code", "files", "read_file"
	for range records {
		s.heads = append(s.heads, fleet.Head(head))
		s.lines = append(s.lines, head.Append(read.Body(), time.Now()))
	}
	s.heads = append(s.heads, fleet.Head(head))
	return s
}

func (s *simulated) Membership() (*authority.Membership, error) {
	orders := authority.Orders{Key: s.terms.Company, Baseline: "{}"}
	return &authority.Membership{Terms: s.terms, Orders: orders, Layer: policy.NewBaseline("{}", "")}, nil
}

func (s *simulated) Obey(authority.Envelope) error { return nil }
func (s *simulated) Report() fleet.Report          { return fleet.Report{Version: "simulated"} }

func (s *simulated) Records(after int64) (fleet.Batch, error) {
	batch := fleet.Batch{After: s.heads[after]}
	for _, line := range s.lines[after:] {
		batch.Records = append(batch.Records, []byte(line))
	}
	return batch, nil
}

func TestAThousandLaptopsLoseAndDoubleNothingAcrossAKill(t *testing.T) {
	t.Parallel()
	testenv.Slow(t)
	t.Run("sqlite", func(t *testing.T) { reportAcrossAKill(t, harness.New(t)) })
	t.Run("postgres", func(t *testing.T) {
		w := harness.New(t)
		w.OnPostgres()
		reportAcrossAKill(t, w)
	})
}

func reportAcrossAKill(t *testing.T, w *harness.World) {
	const laptops, records, atOnce = 1000, 10, 50
	company := newFirm(w, "")
	token := fixture.AddAgent(w, "laptops", "kim")
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: atOnce}}
	all := make([]*simulated, laptops)
	each := func(do func(i int)) {
		var next atomic.Int64
		var workers sync.WaitGroup
		for range atOnce {
			workers.Go(func() {
				for i := next.Add(1); i <= laptops; i = next.Add(1) {
					do(int(i - 1))
				}
			})
		}
		workers.Wait()
	}
	began := time.Now()
	each(func(i int) {
		all[i] = simulate(client, company.URL, fmt.Sprint("laptop-", i), records)
		if _, err := all[i].link.Join(t.Context(), &all[i].terms, token, all[i].heads[0]); err != nil {
			t.Error(err)
		}
	})
	joined := time.Now()

	// Some answers are lost after their records were stored, and halfway the gateway dies with many in flight.
	var answers atomic.Int64
	half, restarted := make(chan struct{}), make(chan struct{})
	proxy := proxyTo(company.gateway)
	proxy.ModifyResponse = func(*http.Response) error {
		switch n := answers.Add(1); {
		case n == laptops:
			close(half)
		case n%41 == 0:
			return http.ErrAbortHandler
		}
		return nil
	}
	company.answerWith(proxy)
	done := make(chan struct{})
	var failed atomic.Int64
	go func() {
		defer close(done)
		each(func(i int) {
			for tries := 0; tries < 20; tries++ {
				if _, _, err := all[i].link.Sync(t.Context(), all[i], false); err == nil {
					return
				}
				failed.Add(1)
				if answers.Load() >= laptops {
					<-restarted
				}
			}
		})
	}()
	select {
	case <-half:
	case <-done:
		t.Fatal("the laptops gave up before the kill")
	}
	company.gateway.Kill()
	company.start()
	close(restarted)
	<-done
	t.Logf("joined in %s, and reported in %s, with %d syncs cut off", joined.Sub(began), time.Since(joined), failed.Load())

	counts := map[string]int{}
	for _, r := range company.Records() {
		if r.Event == audit.LaptopRecord {
			counts[r.CallID+harness.TextAt(r.Line, "reported", "hash")]++
		} else if r.Event == audit.LaptopFault {
			t.Error(r.Line)
		}
	}
	fixture.Want(t, "different records", len(counts), laptops*records)
	for _, s := range all {
		for _, head := range s.heads[1:] {
			fixture.Want(t, "copies of a record", counts[s.terms.Laptop+head.Hash], 1)
		}
	}
}
