package inbox

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/passkey/passkeytest"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/testenv"
)

// A world is a store whose calls, made for omar, dana may decide and lena may not.
type world struct {
	approval.Service
	t       testing.TB
	gate    *gate.Gate // never started
	origin  string
	handler http.Handler
	pin     *pin.Definition
	demand  call.Demand // of the calls that it holds
	served  bool
}

var shape = launch.Shape{Command: []string{"bank"}}

func signer(name string) signature.Signer {
	return signature.Signer{Approver: name, Key: signature.RecoveryKey(name)}
}

func newWorld(t testing.TB) *world {
	s := testenv.Must(store.OpenOrCreate(t.Context(), t.TempDir()))
	t.Cleanup(func() { s.Close() })
	w := &world{t: t, demand: call.Demand{Approvers: []string{"dana"}, Quorum: 1}, Service: approval.Service{Store: s, Authority: testenv.Must(authority.Open(s, authority.Options{}))}}
	file := &config.File{Approvers: map[string]config.Approver{}, Admins: config.Demand{Approvers: []string{"dana"}}}
	file.Approval.Approvers = []string{"dana"}
	for _, name := range []string{"dana", "lena", "omar"} {
		file.Approvers[name] = config.Approver{Key: signature.RecoveryKey(name).Public()}
	}
	w.pin = testenv.Must(pin.Parse(wire.Value(`{"name":"pay"}`)))
	w.check(w.Authority.Apply(testenv.Must(w.Authority.Refresh()), file, signer("dana")))
	w.check(w.Authority.Trust(signer("dana"), "bank", shape, "", []*pin.Definition{w.pin}))
	site := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { w.handler.ServeHTTP(rw, r) }))
	t.Cleanup(site.Close)
	w.origin = strings.Replace(site.URL, "127.0.0.1", "localhost", 1)
	none := func(*config.File) []string { return nil }
	w.gate = testenv.Must(gate.New(gate.Options{Store: s, Authority: w.Authority, Secrets: none}))
	w.handler = New(w.gate, w.origin)
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// hold stores n waiting calls whose arguments are also their shown fields, and returns the last one's id.
func (w *world) hold(n int, arguments string) (id string) {
	revision := testenv.Must(w.Authority.Refresh()).Revision
	payload := call.Payload{Params: wire.Object{{Name: "name", Value: wire.String("pay")}, {Name: "arguments", Value: wire.Value(arguments)}}}.Encode()
	w.check(w.Store.Update(func(tx *store.Tx) error {
		for range n {
			id = call.NewID()
			c := &call.Call{
				ID: id, Origin: call.Origin{Requester: call.Requester{Agent: "clerk", For: "omar"}, RunID: "run"}, Server: "bank", Tool: "pay",
				Fingerprint: shape.Fingerprint(), ToolDigest: w.pin.Digest, ArgumentsDigest: tx.Key.Digest(id, []byte(arguments)), Shown: wire.Value(arguments),
				Revision: revision, Verdict: call.Ask, Demands: []call.Demand{w.demand}, Served: w.served,
				RequestedAt: tx.Now, ExpiresAt: tx.Now.Add(time.Hour), Tracking: call.Tracking{Twin: id},
			}
			if err := tx.Move(c, call.Pending, call.CodeApprovalPending, ""); err != nil {
				return err
			}
			if err := tx.Keep(c, tx.SealRequest(c, payload, time.Hour)); err != nil {
				return err
			}
		}
		return nil
	}))
	return id
}

// A browser is one person's, or with no token nobody's.
type browser struct {
	*world
	token  string
	device *passkeytest.Device
}

func (b browser) send(method, path, body string, headers ...string) *http.Response {
	r := testenv.Must(http.NewRequest(method, b.origin+path, strings.NewReader(body)))
	r.Header = http.Header{"Origin": {b.origin}, "Authorization": {"Bearer " + b.token}, "Content-Type": {"application/x-www-form-urlencoded"}}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	return testenv.Must(http.DefaultClient.Do(r))
}

// want makes a request that must have the given status, and returns its body.
func (b browser) want(status int, method, path, body string, headers ...string) string {
	b.t.Helper()
	response := b.send(method, path, body, headers...)
	defer response.Body.Close()
	text := string(testenv.Must(io.ReadAll(response.Body)))
	if response.StatusCode != status {
		b.t.Fatalf("%s %s %v: status %d, want %d: %.500s", method, path, headers, response.StatusCode, status, text)
	}
	return text
}

func (b browser) page(path string) string { b.t.Helper(); return b.want(200, "GET", "/ui"+path, "") }

func (b browser) answerTo(line string) string {
	var p prompt
	b.check(json.Unmarshal([]byte(line), &p))
	return string(testenv.Must(json.Marshal(answer{p.Ticket, b.device.Assert(p.Challenge)})))
}

func (b browser) proof() string { return b.answerTo(b.want(200, "POST", "/api/challenge", "")) }

func (b browser) signInWith(proof string) browser {
	b.t.Helper()
	b.check(json.Unmarshal([]byte(b.want(200, "POST", "/api/sign-in", proof)), &b.token))
	return b
}

func (w *world) signIn(name string) browser {
	b := browser{world: w, device: passkeytest.New(w.origin)}
	w.check(w.Authority.AddPasskey(signer(name), authority.Passkey{Credential: b.device.Credential, Approver: name}))
	return b.signInWith(b.proof())
}

var shownCall = regexp.MustCompile(`name="call" value="([^"]+)"`)

// approve sends a call's form as its page has it, but for the call that it names.
func (b browser) approve(shown string) outcome {
	return b.submit("decide", url.Values{"call": {shown}, "verdict": {"approve"}})
}

// submit sends the form of an action, and answers its prompts.
func (b browser) submit(action string, form url.Values) (result outcome) {
	response := b.send("POST", "/api/"+action, form.Encode())
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), `{"ticket"`) {
			b.want(200, "POST", "/api/assertion", b.answerTo(lines.Text()))
		} else {
			b.check(json.Unmarshal(lines.Bytes(), &result))
		}
	}
	return result
}

func (b browser) shown(id string) string {
	return shownCall.FindStringSubmatch(b.page("/calls/" + id))[1]
}
