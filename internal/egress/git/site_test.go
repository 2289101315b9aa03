package git

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/request"
	"github.com/writehold/writehold/internal/testenv"
)

// A bench has real git at both ends of the Protocol, with no gate: it previews every push, and sends it unless held.
type bench struct {
	t        *testing.T
	dir, url string
	backend  http.Handler

	mu       sync.Mutex
	original bool // the site knows no version 2
	hold     bool
	fetched  int // bytes that writehold has read for itself
	reads    int
	last     seen
}

// seen is what became of a push.
type seen struct {
	request *egress.Request
	args    map[string]any
	preview preview.Preview
	sent    []byte
	state   call.State
	reason  string

	answer    []byte
	whyNoUndo string
}

var gitVariables = []string{
	"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_TERMINAL_PROMPT=0", "PATH=" + os.Getenv("PATH"),
	"GIT_AUTHOR_NAME=Ada", "GIT_AUTHOR_EMAIL=ada@example.com",
	"GIT_COMMITTER_NAME=Ada", "GIT_COMMITTER_EMAIL=ada@example.com",
}

// newBench has a site whose main holds a.txt, and a clone of it. Options are for git init.
func newBench(t *testing.T, options string) *bench {
	t.Parallel()
	b := &bench{t: t, dir: t.TempDir()}
	b.backend = &cgi.Handler{
		Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: append([]string{"GIT_PROJECT_ROOT=" + b.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ada"}, gitVariables...),
	}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.url = server.URL + "/Shop.git"
	testenv.Must(0, os.Mkdir(filepath.Join(b.dir, "work"), 0o700))
	b.sh(`git init -q --bare -b main ` + options + ` ../Shop.git; git init -q -b main ` + options + `
		git -C ../Shop.git config uploadpack.allowFilter true
		git -C ../Shop.git config receive.advertisePushOptions true
		git remote add origin ` + b.url + `; git remote add direct ../Shop.git
		seq 30 > a.txt; commit first; git push -q direct main`)
	return b
}

func (b *bench) try(script string) (string, error) {
	cmd := exec.Command("sh", "-ec", `commit() { git add -A; git commit -q --allow-empty -m "$1"; }; `+script)
	cmd.Dir, cmd.Env = filepath.Join(b.dir, "work"), gitVariables
	out, err := cmd.CombinedOutput()
	b.mu.Lock() // the last request has been dealt with
	defer b.mu.Unlock()
	return strings.TrimSpace(string(out)), err
}

func (b *bench) sh(script string) string {
	b.t.Helper()
	out, err := b.try(script)
	if err != nil {
		b.t.Fatalf("%v:\n%s", err, out)
	}
	return out
}

func (b *bench) with(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

func (b *bench) Cache() (string, error) {
	return filepath.Join(b.dir, "cache"), os.MkdirAll(filepath.Join(b.dir, "cache"), 0o700)
}

func (b *bench) EndStale(string, func(map[string]any) bool) {}

func (b *bench) Read(ctx context.Context, r *egress.Request) (*http.Response, error) {
	if named, _ := (Protocol{}).Name(ctx, b, r); named == nil || named.Tool != request.GitFetch {
		b.t.Errorf("writehold's own request to %s is no fetch", r.URL)
	}
	answer := b.send(r)
	b.fetched, b.reads = b.fetched+answer.Body.Len(), b.reads+1
	return answer.Result(), nil
}

func bytesOf(r *egress.Request) []byte {
	if r.Body == nil {
		return nil
	}
	return testenv.Must(io.ReadAll(io.NewSectionReader(r.Body, 0, r.Body.Size())))
}

func (b *bench) send(r *egress.Request) *httptest.ResponseRecorder {
	out, answer := httptest.NewRequest(r.Method, r.URL.String(), bytes.NewReader(bytesOf(r))), httptest.NewRecorder()
	out.Header = r.Header.Clone()
	if b.original {
		out.Header.Del("Git-Protocol")
	}
	b.backend.ServeHTTP(answer, out)
	return answer
}

func (b *bench) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := &egress.Request{Method: in.Method, Host: "git.test", URL: in.URL, Header: in.Header}
	if body := testenv.Must(io.ReadAll(in.Body)); len(body) > 0 {
		r.Body = bytes.NewReader(body)
	}
	named, stop := Protocol{}.Name(in.Context(), b, r)
	if stop != nil {
		Protocol{}.Refuse(w, r, http.StatusForbidden, stop.Error())
		return
	}
	if named.Tool == request.GitPush {
		defer named.Close()
		b.last = seen{request: r, args: named.Args, preview: named.Preview(in.Context(), b)}
		b.last.whyNoUndo = named.WhyNoUndo
		if b.hold {
			Protocol{}.Refuse(w, r, http.StatusForbidden, "it is held")
			return
		}
	}
	if named.Build != nil {
		r = testenv.Must(named.Build(in.Context(), b, named.Args))
	}
	answer := b.send(r)
	response := answer.Result()
	if named.Tool == request.GitPush {
		b.last.sent, b.last.answer = bytesOf(r), bytes.Clone(answer.Body.Bytes())
		b.last.state = Protocol{}.Outcome(named.Tool, named.Args, answer.Code, answer.Body.Bytes())
		b.last.reason = named.Answered(answer.Body.Bytes())
	}
	if named.Rewrite != nil {
		testenv.Must(0, named.Rewrite(response))
	}
	w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	w.WriteHeader(response.StatusCode)
	io.Copy(w, response.Body)
}

func pushOf(body string) *egress.Request {
	return &egress.Request{
		Method: "POST", Host: "git.test", URL: &url.URL{Path: "/Shop.git/git-receive-pack"}, Body: strings.NewReader(body),
		Header: http.Header{"Content-Type": {mediaType(receivePack, "request")}},
	}
}

// post makes a push that git would not, with the pack that a script prints. It returns the answer.
func (b *bench) post(old, new, ref, packScript string) string {
	b.t.Helper()
	b.sh("(" + packScript + ") > ../pack")
	pack := testenv.Must(os.ReadFile(filepath.Join(b.dir, "pack")))
	body := packet(old+" "+new+" "+ref+"\x00 report-status side-band-64k") + flush + string(pack)
	response := testenv.Must(http.Post(b.url+"/"+receivePack, mediaType(receivePack, "request"), strings.NewReader(body)))
	defer response.Body.Close()
	answer := testenv.Must(io.ReadAll(response.Body))
	b.with(func() {})
	return string(answer)
}

// shown returns the last push's summary, risks and diff, as a terminal has them.
func (b *bench) shown() string {
	p := b.last.preview
	r := request.Read([]string{"git"}, request.GitPush, b.last.args)
	p.Builtin.Sharpen(&r)
	text := r.Summary + "\n"
	for _, risk := range r.Risks {
		text += string(risk.Kind) + ": " + risk.Text + "\n"
	}
	return text + change.Text(change.Of(&policy.Tool{}, testenv.Must(json.Marshal(b.last.args)), p), 200)
}

func (b *bench) forced() (flags []bool) {
	for _, ref := range b.last.args["refs"].([]any) {
		flags = append(flags, ref.(map[string]any)["force"].(bool))
	}
	return flags
}

// want checks that text has each part, or lacks one that starts with "not ".
func want(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		needle, absent := strings.CutPrefix(part, "not ")
		if strings.Contains(text, needle) == absent {
			t.Errorf("want %q in:\n%.6000s", part, text)
		}
	}
}
