package remote

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/testenv"
)

// Its spacing, escape and digits would not survive being encoded again.
const arguments = `{"to": "\u0041cme", "amount":1.50}`

func payload(arguments string) call.Payload {
	return call.Payload{Params: wire.Object{{Name: "name", Value: wire.String("pay")}, {Name: "arguments", Value: wire.Value(arguments)}}}
}

// gateway holds one call that dana may decide and lena may not.
func gateway(t testing.TB) (service approval.Service, address, id string) {
	s := testenv.Must(store.OpenOrCreate(t.Context(), t.TempDir()))
	t.Cleanup(func() { s.Close() })
	service = approval.Service{Store: s, Authority: testenv.Must(authority.Open(s, authority.Options{}))}
	dana, shape := signature.Signer{Approver: "dana", Key: signature.RecoveryKey("dana")}, launch.Shape{Command: []string{"bank"}}
	file := &config.File{Approvers: map[string]config.Approver{
		"dana": {Key: signature.RecoveryKey("dana").Public()}, "lena": {Key: signature.RecoveryKey("lena").Public()},
	}}
	file.Approval.Approvers = []string{"dana"}
	definition, id := testenv.Must(pin.Parse(wire.Value(`{"name":"pay"}`))), call.NewID()
	testenv.Must(0, service.Authority.Apply(testenv.Must(service.Authority.Refresh()), file, dana))
	testenv.Must(0, service.Authority.Trust(dana, "bank", shape, "", []*pin.Definition{definition}))
	testenv.Must(0, s.Update(func(tx *store.Tx) error {
		c := &call.Call{
			ID: id, Origin: call.Origin{Requester: call.Requester{Agent: "clerk", For: "omar"}}, Server: "bank", Tool: "pay",
			Fingerprint: shape.Fingerprint(), ToolDigest: definition.Digest, ArgumentsDigest: tx.Key.Digest(id, []byte(arguments)),
			Demands: []call.Demand{{Approvers: []string{"dana"}, Quorum: 1}}, ExpiresAt: tx.Now.Add(time.Hour), Tracking: call.Tracking{Twin: id},
		}
		testenv.Must(0, tx.Move(c, call.Pending, call.CodeApprovalPending, ""))
		return tx.Keep(c, tx.SealRequest(c, payload(arguments).Encode(), time.Hour))
	}))
	return service, serve(t, Handler(service, "")), id
}

func serve(t testing.TB, handler http.Handler) string {
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	return site.URL
}

func client(address, name string) *Client {
	c := testenv.Must(NewClient(address, nil))
	c.Key = signature.RecoveryKey(name)
	return c
}

func TestARequestIsGoodOnceAsItWasSigned(t *testing.T) {
	service, address, id := gateway(t)
	signed := func(name string, age time.Duration) *http.Request {
		r := testenv.Must(http.NewRequest("GET", address+Prefix+"calls", nil))
		testenv.Must(0, client(address, name).sign(r, nil, time.Now().Add(-age)))
		return r
	}
	status := func(r *http.Request) int {
		response := testenv.Must(http.DefaultClient.Do(r))
		response.Body.Close()
		return response.StatusCode
	}
	used, otherPath, otherBody, otherHost := signed("dana", 0), signed("dana", 0), signed("dana", 0), signed("dana", 0)
	otherPath.URL.Path += "/" + id
	otherBody.Body, otherBody.ContentLength = io.NopCloser(strings.NewReader("x")), 1
	otherHost.URL.Host, otherHost.Host = strings.TrimPrefix(serve(t, Handler(service, "https://other.example.com")), "http://"), used.URL.Host
	if got := status(used); got != http.StatusOK {
		t.Fatalf("status %d", got)
	}
	for name, r := range map[string]*http.Request{
		"again": used, "path": otherPath, "body": otherBody, "gateway": otherHost,
		"old": signed("dana", time.Hour), "early": signed("dana", -time.Hour), "stranger": signed("omar", 0),
	} {
		if got := status(r); got != http.StatusUnauthorized {
			t.Errorf("%s: status %d", name, got)
		}
	}
}

func TestAGatewayThatIsAskedByAnotherNameGivesItsOwn(t *testing.T) {
	service, _, id := gateway(t)
	address := serve(t, Handler(service, "http://127.0.0.1:7413"))
	_, err := client(strings.Replace(address, "127.0.0.1", "localhost", 1), "dana").Show(t.Context(), id)
	if err == nil || !strings.Contains(err.Error(), "use --gateway http://127.0.0.1:7413") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAJudgeSeesAndDecidesAndOnlyAsOfNow(t *testing.T) {
	_, address, id := gateway(t)
	ctx, dana, lena, approve := t.Context(), client(address, "dana"), client(address, "lena"), approval.Answer{Verdict: approval.Approve}
	shown := testenv.Must(dana.Show(ctx, id[:8]))
	if string(shown.View.Arguments) != arguments || len(testenv.Must(dana.Pending(ctx, ""))) != 1 || len(testenv.Must(lena.Pending(ctx, ""))) != 0 {
		t.Errorf("dana should be shown the call as it was sent, and lena nothing: %s", shown.View.Arguments)
	}
	_, showErr := lena.Show(ctx, id)
	if _, err := lena.Decide(ctx, shown, approve); err == nil || showErr == nil {
		t.Error("lena saw or decided it")
	}
	for name, statement := range map[string]string{
		"postdated":  approval.Statement(shown.Store, shown.View.Call, "dana", approve, call.Now().Add(30*time.Minute)),
		"no verdict": approval.Statement(shown.Store, shown.View.Call, "dana", approval.Answer{Verdict: "maybe"}, call.Now()),
		"for lena":   approval.Statement(shown.Store, shown.View.Call, "lena", approve, call.Now()),
	} {
		if dana.do(ctx, "POST", "calls/"+id+"/decision", testenv.Must(json.Marshal(decision{Statement: statement, Signature: testenv.Must(dana.Key.Sign(statement))})), new(Outcome)) == nil {
			t.Errorf("%s: it was taken", name)
		}
	}
	if got := testenv.Must(dana.Decide(ctx, shown, approve)); got.Call.State != call.Approved {
		t.Errorf("it is %s", got.Call.State)
	}
}

func TestAGatewayCannotShowOneThingAndHaveAnotherSigned(t *testing.T) {
	_, address, id := gateway(t)
	honest := testenv.Must(json.Marshal(testenv.Must(client(address, "dana").Show(t.Context(), id))))
	for name, lie := range map[string]func(*Shown){
		"":          func(s *Shown) { s.View.Arguments = wire.Value(`{"amount":0}`) }, // which is not what gets shown
		"arguments": func(s *Shown) { s.Payload = payload(`{"amount":0}`).Encode() },
		"preview": func(s *Shown) {
			s.Payload = call.Payload{Params: payload(arguments).Params, Preview: wire.Value("1")}.Encode()
		},
		"salt":    func(s *Shown) { s.Salt, s.Payload = s.Salt+`{"to": `, payload(`"\u0041cme"`).Encode() },
		"tool":    func(s *Shown) { s.Payload = bytes.Replace(s.Payload, []byte("pay"), []byte("get"), 1) },
		"id":      func(s *Shown) { s.View.Call.ID = call.NewID() },
		"no call": func(s *Shown) { s.View = nil },
	} {
		var altered Shown
		testenv.Must(0, json.Unmarshal(honest, &altered))
		lie(&altered)
		liar := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { json.MarshalWrite(w, altered) }))
		if shown, err := client(liar, "dana").Show(t.Context(), id); (err == nil) != (name == "") || err == nil && string(shown.View.Arguments) != arguments {
			t.Errorf("%s: %v", name, err)
		}
	}
}
