package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/bench/skim"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// TestEveryRowRuns judges no figure, only that the benchmark still works.
func TestEveryRowRuns(t *testing.T) {
	testenv.Slow(t)
	folder := t.TempDir()
	const list = `{"tools":[{"inputSchema":{"type":"object","required":["n"],"properties":{"n":{"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"integer","minimum":3}}}},` +
		`{"inputSchema":{"type":"object","required":["id"],"properties":{"id":{"type":"string","pattern":"^x$"}}}}]}`
	if err := os.WriteFile(filepath.Join(folder, "server.json"), []byte(list), 0o600); err != nil {
		t.Fatal(err)
	}
	schemas, err := readCorpus(folder)
	if err != nil {
		t.Fatal(err)
	}
	o := options{
		size:     size{rules: 10, tools: 10, pending: 30, records: 1000, servers: 1, lines: 20, revisions: 2},
		duration: 10 * time.Millisecond, rounds: 1, hasty: true, postgres: harness.Postgres(t).URL, corpus: schemas,
	}
	o.rows = allRows(o)
	for i, row := range o.rows {
		// One row for each kind of base will do.
		o.rows[i].alone = !slices.Contains([]string{"p50", "p50-stdio", "full-act", "sse", "modern", "init"}, row.name)
	}
	r, err := newRig(t.Context(), t.TempDir(), o, t.Output())
	if err != nil {
		t.Fatal(err)
	}
	defer r.close()
	var tables strings.Builder
	if err := r.measureAll(t.Context(), &tables); err != nil {
		t.Fatal(err)
	}
	for _, row := range o.rows {
		harness.Contains(t, tables.String(), "| "+row.title+" | ")
	}
	harness.Contains(t, tables.String(), "1 real tools' input schemas in turn (of 2)")

	t.Run("a filled store's calls are as good as real ones", func(t *testing.T) {
		var replay struct{ Replayed, Altered, Reads int }
		if err := r.rigs[o.size.full().name].query(t.Context(), &replay, "policy", "replay"); err != nil || replay.Replayed < o.size.pending || replay.Altered > 0 {
			t.Errorf("%+v, %v", replay, err)
		}
		// Besides those of the loads, it counts the reads of the last week in ten.
		if older := replay.Reads - r.rigs[o.size.full().name].answered["read"]; older < 1 || older > o.size.records/5 {
			t.Errorf("the replay counted %d of the reads that the store was filled with", older)
		}
	})
	t.Run("a call that is missing from the record fails the run", func(t *testing.T) {
		r.answered["write"]++
		harness.Contains(t, fmt.Sprint(r.checkRecord(t.Context())), "calls of write were answered, but the record has")
	})
}

func TestAnswersAreChecked(t *testing.T) {
	for _, c := range []struct {
		name, old, new string
		right          bool
	}{
		{"unchanged", "", "", true},
		{"several data lines", `,"result"`, ",\r\ndata: \"result\"", true},
		{"other text", "depot", "DEPOT", false},
		{"other id", `"id":`, `"id":9`, false},
		{"tool error", `"content"`, `"isError":true,"content"`, false},
		{"protocol error", `"result"`, `"error"`, false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			request, _ := io.ReadAll(r.Body)
			reply := fmt.Sprintf(`{"id":%s,"result":{"content":[{"text":%s}]}}`, skim.Lookup(request, "id"), skim.Lookup(request, "params", "arguments", "text"))
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, ": hello\n\ndata: {\"method\":\"notifications/message\"}\n\ndata: %s\n\n", strings.Replace(reply, c.old, c.new, 1))
		}))
		session, err := dialHTTP(endpoint{address: server.Listener.Addr().String(), path: "/"})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := load(t.Context(), []*caller{newCaller(session, "", reads.inputs)}, 0); (err == nil) != c.right {
			t.Errorf("%s: %v", c.name, err)
		}
		session.Close()
		server.Close()
	}
}

func TestPeersAreMeasured(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		name, text := skim.Lookup(request, "params", "name"), skim.Lookup(request, "params", "arguments", "text")
		if r.Header.Get("Authorization") != "Bearer a=b" || r.URL.String() != "/mcp?k=v" || name != nil && string(name) != `"echo_read"` {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprintf(w, `{"id":%s,"result":{"content":[{"text":%s}]}}`, skim.Lookup(request, "id"), text)
	}))
	defer server.Close()
	r := &rig{workshop: new(workshop)}
	for _, text := range []string{"name=right,prefix=echo_", "name=wrong"} {
		p, err := parsePeer(text + ",token=a=b,url=" + server.URL + "/mcp?k=v")
		if err != nil {
			t.Fatal(err)
		}
		r.peers = append(r.peers, p)
	}
	onlyPeers := func(ctx context.Context, r *rig, s side) (float64, error) {
		if s < firstPeer {
			return 1, nil
		}
		_, err := throughput(overHTTP(2, reads.inputs...))(ctx, r, s)
		return 2, err
	}
	res := result{row{title: "Read", unit: "u", measure: onlyPeers, peers: true}, map[side][]float64{}, map[side]error{}}
	if err := res.take(t.Context(), r, 0); err != nil {
		t.Fatal(err)
	}
	var table strings.Builder
	printPeers(&table, r.peers, []result{res})
	harness.Contains(t, table.String(), "| right | 2.0 u (2.00 ×) |\n| wrong | failed |")
	harness.Contains(t, table.String(), "403 Forbidden")
}

func TestTargetsAreJudged(t *testing.T) {
	alone := map[side][]float64{ours: {900, 1200, 5000}}
	both := map[side][]float64{ours: alone[ours], base: {2000}}
	for want, result := range map[string]result{
		"|1,200 u|2,000 u|0.60 ×|at least 0.5 ×|yes": {row{unit: "u", ratio: true, atLeast: true, target: 0.5}, both, nil},
		"|1,200 u|2,000 u|0.60 ×|at most 0.5 ×|no":   {row{unit: "u", ratio: true, target: 0.5}, both, nil},
		"|1,200 u|2,000 u|0.60 ×|at most 40 u|no":    {row{unit: "u", target: 40}, both, nil},
		"|1,200 u|||at least 1,000 u|yes":            {row{unit: "u", atLeast: true, target: 1000}, alone, nil},
	} {
		if got := strings.Join(result.cells(), "|"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
