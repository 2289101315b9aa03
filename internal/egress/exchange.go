package egress

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/request"
	"github.com/writehold/writehold/internal/secret/lease"
)

// An exchange is one request of an agent, as a gate.Kind.
type exchange struct {
	caller       *bearer.Caller // nil unless a token let it in
	proxy        *Proxy
	from         call.Origin
	server       string
	scheme, host string   // that the agent dialled
	request      *Request // the agent's; nil if it is not there, or its connection is unopened
	own          bool     // a Protocol makes it, and reads the answer
	began        time.Time

	route    *route
	protocol Protocol // that named it; nil for plain HTTP
	named    Named
	outgoing *Request // what leaves, unless the protocol builds that
	lease    lease.Own

	response *http.Response // the site's, with our credentials hidden
	filter   *filter        // that hid them
	gathered bool           // all of it has come
	cancel   func()         // ends a write's connection; nil for a read
	tunnel   net.Conn       // to an unopened site
}

// serve takes a request through the gate, and answers it.
func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, a agent, scheme, host string) {
	ctx, from := p.origin(r.Context(), a)
	x := &exchange{proxy: p, from: from, caller: a.caller, scheme: scheme, host: host, began: call.Now()}
	var refusal *call.Refusal
	x.server, x.route, refusal = p.routeTo(host)
	ticket := budget.From(ctx)
	ticket.Identify(from.Agent, from.For)
	ticket.Uncharged() // all but its start goes to the disk
	if err := cmp.Or(ticket.Admit(), ticket.Fit(ctx, keptOf(r))); err != nil {
		refuseOverloaded(w, err)
		return
	}
	if refusal == nil && x.route.entry.Unopened {
		ticket.MayPause()
		x.forwardUnopened(ctx, w, r)
		return
	}
	if refusal == nil {
		x.request, refusal = requestOf(r, scheme, host, x.route.site)
	}
	if refusal == nil {
		x.request.Body, refusal = p.takeBody(r)
		defer discard(x.request.Body)
	}
	ticket.MayPause()
	// A gateway that is told to stop still delivers the outcome, but waits for no stream.
	awaited := p.gate.Begin()
	ctx, end := context.WithCancel(ctx)
	defer end()
	result := x.call(ctx, refusal)
	if awaited && x.isStream(result) {
		p.gate.End()
	} else if awaited {
		defer p.gate.End()
	}
	if x.isStream(result) {
		defer p.gate.EndWhenUnreadable(ctx, from.Requester, x.server, end)()
		r = r.WithContext(ctx) // a read's answer lasts as long as ctx, and a write's as long as r
	}
	x.answer(w, r, result)
}

// call puts the request to the gate, or only records it if it has been refused already.
func (x *exchange) call(ctx context.Context, refusal *call.Refusal) gate.Result {
	r := &gate.Request{Kind: x, From: x.from, Server: x.server, Wait: gate.PolicyWait}
	if refusal == nil {
		r.Params, refusal = x.name(ctx)
	}
	r.Tool = cmp.Or(x.named.Tool, request.Unreadable)
	if refusal != nil {
		return x.proxy.gate.Refuse(r, refusal)
	}
	for {
		result := x.proxy.gate.Call(ctx, r)
		// The answer to a read is not kept, so one that waited beside its twin must be made in its own right.
		c := result.Call
		missed := !result.Executed && result.Refusal == nil && c.Class == call.Read && c.State.Sent()
		if !missed || result.Tool == nil || !result.Tool.Repeatable || result.Reply != nil || ctx.Err() != nil {
			return result
		}
		if result.Receipt != nil {
			result.Receipt(true)
		}
	}
}

// Route leads to nothing that could be started: the entry in the policy is all the trust there is.
func (x *exchange) Route(snapshot *authority.Snapshot, c *call.Call) (launch string, refusal *call.Refusal) {
	if snapshot.File.SiteAt(x.host) != c.Server {
		return "", call.Refuse(call.CodePolicyChanged, "the host now belongs to another site")
	}
	r, refusal := x.proxy.routeUnder(snapshot, c.Server)
	if refusal != nil {
		return "", refusal
	}
	if x.route != nil && x.route.instance != r.instance {
		return "", call.Refuse(call.CodePolicyChanged, "the site's entry has changed since the request was read")
	}
	x.route, c.Instance = r, r.instance
	if x.proxy.Mode != nil {
		c.ModeCause = x.proxy.Mode(snapshot.File, c.Server)
	}
	return r.launch, nil
}

// Admit refuses what could never be sent, before anybody is asked. It looks up no name.
func (x *exchange) Admit(ctx context.Context, s *gate.Subject) *call.Refusal {
	entry := &x.route.entry
	if entry.IsInternet() && leadsInward(x.host) {
		return notPublic
	}
	if entry.Unopened != (x.request == nil) {
		return call.Refuse(call.CodePolicyChanged, "the site's entry has changed since the connection was opened")
	}
	if entry.Unopened {
		return nil
	}
	x.outgoing = x.request
	if s.Held && s.Params.True(request.Built) != (x.named.Build != nil) {
		return call.Refuse(call.CodeInvalidArguments, "the request is no longer read as it was when it was held")
	}
	if s.Held && x.named.Build == nil {
		restored, err := restore(s.Params, x.request)
		if err != nil {
			refusal := call.Refuse(call.CodeInvalidArguments, "the request's body is not the one that was held")
			return refusal.Because(err)
		}
		x.outgoing = restored
	}
	exposed := entry.Credentials != config.Credentials{} && !entry.AllowHTTP
	if exposed && !config.Confidential(x.route.locate(x.scheme, x.outgoing)) {
		refusal := call.Refuse(call.CodePolicyDenied, "the site was not contacted, since "+config.Exposure)
		return refusal.Because(errors.New("use https://"))
	}
	if s.Held { // an approval is not spent on a call that is sure to lack its credential
		source := x.route.sources.Read
		if x.hasOwnCredential(s) {
			source = x.route.sources.Write
		}
		return source.Unready(ctx, s.Call.Requester)
	}
	return nil
}

// Credential makes exchange a gate.Credentialed.
func (x *exchange) Credential(s *gate.Subject) gate.Obtain {
	if x.hasOwnCredential(s) {
		return x.lease.Ahead(x.route.sources.Write, s.Call, s.Params)
	}
	if x.route.sources.Read == nil {
		return nil
	}
	return func(ctx context.Context) (release func(), refusal *call.Refusal) {
		if _, err := x.route.readCredential(ctx, s.Call.Requester); err != nil {
			return nil, new(x.notSent(err).Refusal)
		}
		return func() {}, nil // the site keeps it for other calls
	}
}

// hasOwnCredential reports whether a claimed call gets the write credential. Any other goes with the read credential.
func (x *exchange) hasOwnCredential(s *gate.Subject) bool {
	return s.LeastClass != call.Read && x.route.sources.Write != nil
}

// Preview makes exchange a gate.Previewer.
func (x *exchange) Preview(s *gate.Subject, _ policy.Facts) func(context.Context) preview.Preview {
	if look := x.named.Preview; look != nil {
		return func(ctx context.Context) preview.Preview { return look(ctx, access{x, s}) }
	}
	for _, protocol := range x.route.protocols {
		if look := protocol.Preview(s.Call.Tool, s.Args); look != nil {
			return func(ctx context.Context) preview.Preview { return look(ctx, access{x, s}) }
		}
	}
	return nil
}

// Within makes exchange a gate.Bounded. Only a protocol gives these arguments, and never plain HTTP.
func (x *exchange) Within(s *gate.Subject) string {
	part, _ := s.Args["repo"].(string)
	if _, onCluster := s.Args["subresource"]; onCluster {
		part, _ = s.Args["namespace"].(string)
	}
	return part
}

// Probe makes exchange a gate.Prober.
func (x *exchange) Probe(ctx context.Context, s *gate.Subject) (proved bool, e call.Evidence, err error) {
	for _, protocol := range x.route.protocols {
		if prober, probes := protocol.(Prober); probes {
			return prober.Probe(ctx, access{x, s}, s.Args)
		}
	}
	return false, e, errors.New("the site speaks nothing that has a probe")
}

// Reach returns a way to probe an uncertain call, or to send a held request that is whole in the store.
func (p *Proxy) Reach(c *call.Call) (kind gate.Kind, done func()) {
	if p.OnlyUndos && c.Undoes == "" {
		return nil, nil
	}
	x := p.standIn(c)
	if x == nil {
		return nil, nil
	}
	params, err := p.gate.ParamsOf(c)
	if err != nil {
		return nil, nil
	}
	x.dialAs(params)
	if c.State == call.Uncertain { // it is only probed
		return x, x.close
	}
	if !request.IsWhole(params) || !x.recall(c.Tool, params) {
		x.close()
		return nil, nil
	}
	return x, x.close
}

// standIn returns an exchange with no agent for a stored call's site, or nil if that is no longer the same.
func (p *Proxy) standIn(c *call.Call) *exchange {
	snapshot, refusal := p.gate.InForce()
	if refusal != nil || c.Intent {
		return nil
	}
	r, refusal := p.routeUnder(snapshot, c.Server)
	if refusal != nil || r.instance != c.Instance {
		return nil
	}
	return &exchange{proxy: p, from: c.Origin, server: c.Server, route: r}
}

// dialAs gives x the scheme and host of a stored request.
func (x *exchange) dialAs(params wire.Object) {
	args := params.Object("arguments")
	x.scheme, x.host = cmp.Or(args.Text(request.Scheme), "https"), args.Text(request.Host)
}

// recall makes x what it was when a stored call was named, and reports whether it could.
// The protocol has a say in how the call is sent, and in what its answer means.
func (x *exchange) recall(tool string, params wire.Object) bool {
	r, err := restore(params, nil)
	args, errArgs := wire.DecodeObject(params.Get("arguments"))
	if err != nil || errArgs != nil {
		return false
	}
	x.request = r
	if !params.True(request.Built) {
		_, refusal := x.name(x.proxy.serving)
		return refusal == nil
	}
	for _, protocol := range x.route.protocols {
		if recaller, recalls := protocol.(Recaller); recalls {
			if named := recaller.Recall(tool, args); named != nil {
				x.protocol, x.named = protocol, *named
				return true
			}
		}
	}
	return false
}

func (x *exchange) close() {
	if x.response != nil {
		x.response.Body.Close()
	}
	if x.named.Close != nil {
		x.named.Close()
	}
	if x.cancel != nil {
		x.cancel()
	}
}

// access is a Protocol's Site. Subject is nil while the request is being named.
type access struct {
	*exchange
	subject *gate.Subject
}

func (a access) Cache() (string, error) {
	return a.proxy.folder(fmt.Sprintf("%.12x", sha256.Sum256([]byte(a.route.instance))))
}

// EndStale spares calls that were made after this request began, since they may know better.
func (a access) EndStale(tool string, isStale func(args map[string]any) bool) {
	suspect := func(c *call.Call) bool {
		return c.Instance == a.route.instance && c.Tool == tool && c.RequestedAt.Before(a.began)
	}
	a.proxy.gate.EndStale(suspect, isStale)
}

func (a access) Read(ctx context.Context, given *Request) (*http.Response, error) {
	r := *given
	r.Method, r.Host = cmp.Or(r.Method, http.MethodGet), cmp.Or(r.Host, a.host)
	if r.Header == nil {
		r.Header = http.Header{}
	}
	x := &exchange{
		proxy: a.proxy, from: a.from, server: a.server, scheme: a.scheme, host: r.Host, route: a.route,
		request: &r, own: true,
	}
	params, refusal := x.name(ctx)
	if x.named.Close != nil {
		defer x.named.Close()
	}
	if refusal != nil {
		return nil, refusal
	}
	read := gate.Request{Kind: x, From: a.from, Server: a.server, Tool: x.named.Tool, Params: params}
	var result gate.Result
	if a.subject != nil {
		result = a.subject.Read(ctx, read)
	} else { // there is no call yet that it could be the preview of
		read.OnlyRead = call.Refuse(call.CodePolicyDenied,
			"writehold needs a read of the site that the policy does not allow")
		read.Unseen = true
		result = a.proxy.gate.Call(ctx, &read)
	}
	switch {
	case x.response != nil:
		return x.response, nil
	case result.Refusal != nil:
		return nil, result.Refusal
	}
	return nil, &call.Refusal{Code: result.Call.Code, Reason: result.Call.Reason, Detail: result.Detail}
}
