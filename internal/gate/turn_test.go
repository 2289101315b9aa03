package gate

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/store"
)

// inOneAndTwoProcesses gives f a world, and a gate for the other agents: the same one, and then another on its store.
func inOneAndTwoProcesses(t *testing.T, f func(w *world, other *Gate)) {
	t.Parallel()
	t.Run("one process", func(t *testing.T) {
		w := newWorld(t, allowAll)
		f(w, w.Gate)
	})
	t.Run("two processes", func(t *testing.T) {
		w := newWorld(t, allowAll)
		s, err := store.Open(t.Context(), w.Store.Dir)
		must(t, err)
		t.Cleanup(func() { s.Close() })
		inForce, err := authority.Open(s, authority.Options{TrustedFile: w.file})
		must(t, err)
		other, err := New(Options{Store: s, Authority: inForce, Secrets: func(*config.File) []string { return nil }, Warn: w.Warn})
		must(t, err)
		other.Start()
		t.Cleanup(other.Close)
		f(w, other)
	})
}

func requestOf(kind Kind, server, tool, arguments string) *Request {
	return &Request{Kind: kind, From: agent, Server: server, Tool: tool, Params: wire.Object{{Name: "arguments", Value: wire.Value(arguments)}}}
}

// slowly makes a call that the system does not answer until finish is called. It returns once that has arrived.
func (w *world) slowly(r *Request) (id string, finish func()) {
	arrived, answer, done := make(chan string), make(chan struct{}), make(chan Result)
	w.mu.Lock()
	w.execute = func(d *Dispatch) Answer {
		w.mu.Lock()
		w.execute = nil
		w.mu.Unlock()
		arrived <- d.Call.ID
		<-answer
		return ending(call.Succeeded)
	}
	w.mu.Unlock()
	go func() { done <- w.Call(w.t.Context(), r) }()
	select {
	case id = <-arrived:
	case result := <-done:
		w.t.Fatalf("the slow call was not sent: %+v", result.Refusal)
	}
	return id, func() { close(answer); <-done }
}

func (w *world) wantSent(what string, result Result) {
	w.t.Helper()
	if result.Call.State != call.Succeeded {
		w.t.Errorf("%s is %s: %+v", what, result.Call.State, result.Refusal)
	}
}

// wantKeptOut has a call give up ever later, until it has got as far as to name what is in its way.
func (w *world) wantKeptOut(g *Gate, r *Request, by string) {
	w.t.Helper()
	for patience := 50 * time.Millisecond; ; patience *= 2 {
		ctx, cancel := context.WithTimeout(w.t.Context(), patience)
		result := g.Call(ctx, new(*r))
		cancel()
		if result.Refusal == nil || patience > time.Minute {
			w.t.Errorf("%s %s was not kept out by call %s: %+v", r.Tool, r.Params.Get("arguments"), by, result.Refusal)
			return
		}
		if strings.Contains(result.Refusal.Reason, "call "+by) {
			return
		}
	}
}

func TestAWriteThatWaitsForASlowOneLetsOthersPass(t *testing.T) {
	inOneAndTwoProcesses(t, func(w *world, other *Gate) {
		slow, finish := w.slowly(requestOf(fake{w}, "s", "post", `{"n":1}`))
		waiter := make(chan Result)
		go func() { waiter <- w.call("send", `{"id":"d1"}`) }()
		for waiting := false; !waiting; runtime.Gosched() {
			w.lines.mu.Lock()
			waiting = len(w.lines.of) > 0
			w.lines.mu.Unlock()
		}
		w.wantKeptOut(other, requestOf(fake{w}, "s", "send", `{"id":"d1","again":true}`), slow)
		w.wantSent("another's write", other.Call(w.t.Context(), requestOf(fake{w}, "s", "post", `{"n":2}`)))
		w.mu.Lock()
		if made := strings.Join(w.made, "; "); strings.Contains(made, "send") {
			w.t.Errorf("a previewed write did not wait: %s", made)
		}
		w.mu.Unlock()
		finish()
		w.wantSent("the write that waited", <-waiter)
	})
}

func TestOnlyWritesThatMayConflictWaitForAPreviewedOne(t *testing.T) {
	inOneAndTwoProcesses(t, func(w *world, other *Gate) {
		slow, finish := w.slowly(requestOf(fake{w}, "s", "send", `{"id":"d1"}`))
		w.wantSent("a write to another draft", other.Call(w.t.Context(), requestOf(fake{w}, "s", "send", `{"id":"d22"}`)))
		for _, c := range [][2]string{
			{"post", `{"id":"d2"}`}, {"send", `{"id":"D01"}`}, {"send", `{"id":"latest"}`}, {"send", `{"id":7}`},
			{"send", `{"id":"d2","into":["d1"]}`}, {"send", `{"id":"d2/../d1"}`},
		} {
			w.wantKeptOut(other, requestOf(fake{w}, "s", c[0], c[1]), slow)
		}
		finish()
		w.wantSent("a later write", other.Call(w.t.Context(), requestOf(fake{w}, "s", "post", `{}`)))
	})
}

// A bounded is a kind whose calls stay within their repository.
type bounded struct{ fake }

func (bounded) Within(s *Subject) string {
	repo, _ := s.Args["repo"].(string)
	return repo
}

func TestAPreviewedWriteWaitsOnlyForItsOwnPartOfASite(t *testing.T) {
	inOneAndTwoProcesses(t, func(w *world, other *Gate) {
		site := bounded{fake{w}}
		slow, finish := w.slowly(requestOf(site, "s", "post", `{"repo":"shop"}`))
		defer finish()
		w.wantSent("a write elsewhere", other.Call(w.t.Context(), requestOf(site, "s", "send", `{"id":1,"repo":"blog"}`)))
		w.wantKeptOut(other, requestOf(site, "s", "send", `{"id":1,"repo":"shop"}`), slow)
		w.wantKeptOut(other, requestOf(site, "s", "send", `{"id":1}`), slow)
	})
}

func TestAScopeTellsWritesWithoutAPreviewApart(t *testing.T) {
	w := newWorld(t, `      edit: {class: act, scope: [args.draft_id]}
      file: {class: act, scope: [args.draft_id], preview: {tool: get, args: {id: args.draft_id}}}
      bill: {class: act, scope: [args.draft_id], preview: {tool: get, args: {id: args.customer}}}
`+allowAll)
	slow, finish := w.slowly(requestOf(fake{w}, "s", "edit", `{"draft_id":1}`))
	defer finish()
	w.wantSent("a write to another draft", w.call("file", `{"draft_id":2}`))
	w.wantKeptOut(w.Gate, requestOf(fake{w}, "s", "file", `{"draft_id":"01"}`), slow)
	w.wantKeptOut(w.Gate, requestOf(fake{w}, "s", "bill", `{"draft_id":2,"customer":3}`), slow)
}

func TestABareIDTellsApartOnlyTheCallsOfOneTool(t *testing.T) {
	w := newWorld(t, `      pay_invoice: {class: act, scope: id, preview: {tool: get, args: {id: args.id}}}
      edit_line: {class: act, scope: id}
`+allowAll)
	slow, finish := w.slowly(requestOf(fake{w}, "s", "pay_invoice", `{"id":7}`))
	defer finish()
	w.wantSent("a write to another invoice", w.call("pay_invoice", `{"id":8}`))
	w.wantKeptOut(w.Gate, requestOf(fake{w}, "s", "edit_line", `{"id":9}`), slow)
}

func TestWritesToOtherFilesDoNotWait(t *testing.T) {
	w := newWorld(t, `  files:
    command: [files]
    tools:
      get: read
      write: {class: act, scope: [args.path], preview: {tool: get, args: {path: args.path}}}
      copy: {class: act, scope: path, files: [path, to], preview: {tool: get, args: {path: args.path}}}
      pack: {class: act, scope: path, preview: {tool: get, args: {path: 'args.path + "/../a"'}}}
      sync: {class: act, scope: path, preview: {tool: get, args: {all: "true"}}}
rules: [{name: all, allow: "files.*"}]`)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.Mkdir(filepath.Join(dir, "a"), 0o700))
	if err := os.Symlink("a", filepath.Join(dir, "link")); err != nil {
		t.Skip(err)
	}
	must(t, os.WriteFile(filepath.Join(dir, "one"), nil, 0o600))
	must(t, os.Link(filepath.Join(dir, "one"), filepath.Join(dir, "same")))
	use := func(tool, path, more string) *Request {
		return requestOf(fake{w}, "files", tool, `{"path":`+string(wire.String(dir+filepath.FromSlash(path)))+more+`}`)
	}
	write := func(path string) *Request { return use("write", path, "") }
	slow, finish := w.slowly(write("/a/x"))
	defer finish()
	w.wantSent("a write to another file", w.Call(t.Context(), write("/a/xy")))
	for _, path := range []string{"/a", "/a/X", "/link/x", "/a/y/../x", "/a/*", "/nowhere/x"} {
		w.wantKeptOut(w.Gate, write(path), slow)
	}
	w.wantKeptOut(w.Gate, use("copy", "/b", `,"to":"a/x"`), slow)
	w.wantKeptOut(w.Gate, use("pack", "/b", ""), slow)
	w.wantKeptOut(w.Gate, use("sync", "/b", ""), slow)
	if runtime.GOOS != "windows" {
		w.wantKeptOut(w.Gate, write("/same"), slow)
	}
}
