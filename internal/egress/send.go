package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/secret/lease"
)

// Execute makes the call's one request. It follows no redirect, and answers no challenge.
func (x *exchange) Execute(ctx context.Context, d *gate.Dispatch) gate.Answer {
	if x.route.entry.Unopened {
		return x.connect(ctx)
	}
	r := x.outgoing
	if x.named.Build != nil {
		built, err := x.named.Build(ctx, access{x, d.Subject}, d.Args)
		if err != nil {
			return x.notSent(err)
		}
		r = &Request{Method: built.Method, Host: x.host, URL: built.URL, Header: built.Header, Body: built.Body}
		if built.Host != "" && built.Host != x.host {
			return x.notSent(errors.New("the request was built for another host"))
		}
	}
	if d.Call.Class == call.Read {
		return x.read(ctx, d, r)
	}
	return x.write(ctx, d, r)
}

// read uses a connection that is kept open, and so may be tried again if that turns out to be dead.
func (x *exchange) read(ctx context.Context, d *gate.Dispatch, r *Request) gate.Answer {
	cred, err := x.route.readCredential(ctx, d.Call.Requester)
	if err != nil {
		return x.notSent(err)
	}
	var connected atomic.Bool
	gotConn := func(httptrace.GotConnInfo) { connected.Store(true) }
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: gotConn})
	out, err := x.prepare(ctx, d, r, cred)
	if err != nil {
		return x.notSent(err)
	}
	if r.Body != nil {
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(open(r.Body)), nil }
		if out.Header["Idempotency-Key"] == nil {
			out.Header["Idempotency-Key"] = nil // tells Go that it may be tried again, and is not sent
		}
	}
	response, err := x.route.transportFor(cred).RoundTrip(out)
	if err != nil && !connected.Load() {
		return x.notSent(err)
	}
	if err != nil {
		return x.failed(call.CodeUpstreamUnavailable, "the site did not answer", err)
	}
	if response.StatusCode == http.StatusUnauthorized && cred != nil {
		cred.Refused()
	}
	if status := response.StatusCode; x.own && http.StatusBadGateway <= status && status <= http.StatusGatewayTimeout {
		response.Body.Close() // it says nothing of what was asked, so it must not void an approval
		return x.failed(call.CodeUpstreamUnavailable, "the site is down", fmt.Errorf("it answered HTTP %d", status))
	}
	if err := x.edit(response); err != nil {
		response.Body.Close()
		return x.failed(call.CodeInvalidResult, "the site's answer cannot be passed on", err)
	}
	x.response = response
	if response.StatusCode >= http.StatusBadRequest {
		return gate.Answer{Outcome: outcomeOfStatus(response.StatusCode, call.Failed)}
	}
	return gate.Answer{Outcome: call.Outcome{State: call.Succeeded, Answered: true}}
}

// edit makes of the site's answer what the agent may have.
func (x *exchange) edit(response *http.Response) error {
	if err := x.filter.apply(response); err != nil || x.named.Rewrite == nil {
		return err
	}
	return x.named.Rewrite(response)
}

// write has a connection to itself. Nothing of the request has left if that cannot be
// opened, and nothing in net/http can send it again.
func (x *exchange) write(asking context.Context, d *gate.Dispatch, r *Request) (answer gate.Answer) {
	// Cutting a write off would only make it uncertain, so it goes on if the agent leaves.
	ctx, cancel := context.WithCancel(context.WithoutCancel(asking))
	stopWatching := context.AfterFunc(x.proxy.serving, cancel)
	x.cancel = func() {
		stopWatching()
		cancel()
	}
	defer func() {
		if x.response == nil {
			x.cancel()
		}
	}()
	preparing, prepared := context.WithDeadline(ctx, d.PrepareBy())
	defer prepared()

	cred, release, err := x.writeCredential(preparing, d, r)
	if err != nil {
		return x.notSent(err)
	}
	defer func() { answer.Release = release }()
	out, err := x.prepare(ctx, d, r, cred)
	if err != nil {
		return x.notSent(err)
	}
	conn, err := x.route.dialAlone(preparing, out, cred)
	if err != nil {
		return x.notSent(err)
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	if refusal := mayLeave(d, cred); refusal != nil {
		return x.notSent(refusal)
	}

	impatience := time.AfterFunc(x.route.timeout+timeToUpload(r.Body), cancel)
	defer impatience.Stop()
	response, err := conn.RoundTrip(out)
	if err != nil {
		return x.uncertain(ctx, err)
	}
	return x.conclude(ctx, d, response)
}

// timeToUpload is what a body may take on top of the site's timeout, at a megabit a second.
func timeToUpload(body Body) time.Duration {
	if body == nil {
		return 0
	}
	return time.Duration(body.Size()>>17) * time.Second
}

// writeCredential returns nil if the site has none at all. Release may be nil.
func (x *exchange) writeCredential(
	ctx context.Context, d *gate.Dispatch, r *Request,
) (_ *lease.Credential, release func(), _ error) {
	if r.Header["Host"] != nil { // it is meant for another host than this site's
		return nil, nil, nil
	}
	if !x.hasOwnCredential(d.Subject) {
		cred, err := x.route.readCredential(ctx, d.Call.Requester)
		return cred, nil, err
	}
	cred, err := x.lease.Claimed(ctx, x.route.sources.Write, d.Call, d.Params)
	if err != nil {
		return nil, nil, err
	}
	d.Call.Credential = cred.Record
	x.route.hide(cred)
	return cred, cred.Release, nil
}

// mayLeave is the last look before a write, once all is ready for it.
func mayLeave(d *gate.Dispatch, cred *lease.Credential) *call.Refusal {
	latest := d.PrepareBy()
	if cred != nil && !cred.Record.ExpiresAt.IsZero() && cred.Record.ExpiresAt.Before(latest) {
		latest = cred.Record.ExpiresAt
	}
	sendBy, refusal := d.Prepared(latest)
	if refusal == nil && call.Now().After(sendBy) {
		return call.Refuse(call.CodeUpstreamUnavailable, "the site took too long to connect")
	}
	return refusal
}

// dialAlone opens a connection for one request.
func (s *site) dialAlone(ctx context.Context, out *http.Request, cred *lease.Credential) (*http.ClientConn, error) {
	alone, via := s.presenting(cred), viaOf(out.Context())
	alone.Proxy = http.ProxyURL(via)
	if out.Header["Upgrade"] != nil { // which HTTP/2 lacks
		alone.Protocols = new(http.Protocols)
		alone.Protocols.SetHTTP1(true)
		alone.TLSClientConfig.NextProtos = nil
	}
	return alone.NewClientConn(context.WithValue(ctx, viaKey{}, via), out.URL.Scheme, web.HostPort(out.URL))
}

// prepare returns a request as it leaves, and notes what must be done to its answer. Cred may be nil.
func (x *exchange) prepare(
	ctx context.Context, d *gate.Dispatch, r *Request, cred *lease.Credential,
) (*http.Request, error) {
	to := x.route.locate(x.scheme, r)
	ctx, err := x.route.dialer.prepare(ctx, to)
	if err != nil {
		return nil, err
	}
	out := &http.Request{Method: r.Method, URL: to, Host: r.Header.Get("Host")}
	out.Header = make(http.Header, len(r.Header)+2)
	out.Header["User-Agent"] = nil // or Go would name itself
	maps.Copy(out.Header, r.Header)
	if r.Body != nil {
		out.Body, out.ContentLength = io.NopCloser(open(r.Body)), r.Body.Size()
	}
	if r.Header["Upgrade"] != nil {
		out.Header.Set("Connection", "Upgrade")
	}
	if cred != nil {
		x.authorize(out.Header, cred)
	}
	f := &filter{site: x.route.site, scheme: x.scheme, host: x.host}
	f.reads = x.own || x.named.Rewrite != nil || x.protocol != nil && d.Call.Class != call.Read
	if !x.own {
		f.redact = d.Tool.Redactor
	}
	f.ask(out)
	x.filter = f
	return out.WithContext(ctx), nil
}

func (x *exchange) authorize(header http.Header, cred *lease.Credential) {
	for name, value := range cred.Pass.Header {
		header[name] = []string{value}
	}
	settings := x.route.entry.Credentials.Read
	if cred.Record.Use != config.UseRead {
		settings = x.route.entry.Credentials.Write
	}
	if x.named.BasicUser != "" && len(settings.Headers) == 0 {
		user := cmp.Or(string(cred.Lease.Fields["username"]), x.named.BasicUser)
		token := string(cred.Lease.Fields[lease.Token])
		header.Set("Authorization", web.BasicAuthorization(url.UserPassword(user, token)))
	}
}

// conclude reads enough of a write's answer to say what it means, and keeps a whole one for its twins.
func (x *exchange) conclude(ctx context.Context, d *gate.Dispatch, response *http.Response) gate.Answer {
	status := response.StatusCode
	unusable := x.edit(response)
	var start gathered
	if unusable == nil && status != http.StatusSwitchingProtocols {
		start = gather(response, x.protocol != nil)
	}
	var state call.State
	if x.protocol != nil && status < http.StatusMultipleChoices && (unusable != nil || start.err != nil) {
		response.Body.Close()
		return x.uncertain(ctx, errors.Join(unusable, start.err)) // its body would have said
	}
	if x.protocol != nil {
		state = x.protocol.Outcome(d.Call.Tool, d.Args, status, start.text)
	}
	answer := gate.Answer{Outcome: outcomeOfStatus(status, state)}
	if x.named.Answered != nil {
		answer.Reason = cmp.Or(x.named.Answered(start.text), answer.Reason)
	}
	if err := errors.Join(unusable, start.err); err != nil && answer.Code == "" {
		answer.Refusal = *x.because(call.CodeInvalidResult, "the site's answer cannot be passed on", err)
	}
	if answer.Code != "" {
		response.Body.Close()
		return answer
	}
	x.response, x.gathered = response, start.whole
	if start.whole {
		answer.Reply = encodeReply(response, start.text)
	}
	return answer
}

// outcomeOfStatus says what an answer means. State is empty unless its body has said.
func outcomeOfStatus(status int, state call.State) call.Outcome {
	o := call.Outcome{State: state, Answered: true}
	switch {
	case state != "":
	case status < http.StatusMultipleChoices, status == http.StatusFound, status == http.StatusSeeOther:
		o.State = call.Succeeded
	case status == http.StatusBadGateway, status == http.StatusGatewayTimeout, 520 <= status && status <= 524:
		o.State = call.Uncertain // something in front of the site lost its answer
	default:
		o.State = call.Failed
	}
	if o.State != call.Succeeded {
		o.Reason = fmt.Sprintf("the site answered HTTP %d", status)
	}
	if o.State == call.Uncertain {
		o.Code, o.Reason = call.CodeOutcomeUncertain, o.Reason+", which leaves open what it did"
	}
	return o
}

// because returns a refusal whose cause, which may quote the site, holds no credential.
func (x *exchange) because(code call.Code, reason string, cause error) *call.Refusal {
	return &call.Refusal{Code: code, Reason: reason, Detail: x.route.secrets.Mask(web.WithoutURL(cause).Error())}
}

func (x *exchange) notSent(err error) gate.Answer {
	refusal, ok := errors.AsType[*call.Refusal](err)
	if !ok {
		refusal = x.because(call.CodeUpstreamUnavailable, "the site could not be reached", err)
	}
	return gate.Answer{Outcome: call.Outcome{State: call.NotSent, Refusal: *refusal}}
}

func (x *exchange) failed(code call.Code, reason string, err error) gate.Answer {
	return gate.Answer{Outcome: call.Outcome{State: call.Failed, Refusal: *x.because(code, reason, err)}}
}

func (x *exchange) uncertain(ctx context.Context, err error) gate.Answer {
	reason := "the site gave no usable answer"
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		reason, err = "the site had not answered when writehold stopped waiting", errors.New("")
	}
	refusal := x.because(call.CodeOutcomeUncertain, reason, err)
	return gate.Answer{Outcome: call.Outcome{State: call.Uncertain, Refusal: *refusal}}
}
