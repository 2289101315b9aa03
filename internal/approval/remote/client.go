package remote

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/store/statekey"
)

// maxAnswer has room for the largest arguments, preview, diff and result together.
const maxAnswer = 256 << 20

// answerTime is how long an answer may take.
const answerTime = 2 * time.Minute

// A Client is one person at one gateway.
type Client struct {
	Key signature.Key

	gateway *url.URL
	http    *http.Client
}

// NewClient returns a client that still lacks its Key. Nil roots are the system's.
func NewClient(address string, roots *x509.CertPool) (*Client, error) {
	u, err := config.WebURL(strings.TrimRight(address, "/"))
	switch {
	case err != nil:
		return nil, err
	case !config.Confidential(u):
		return nil, errors.New("calls would cross the network in the clear; use https://")
	case u.User != nil || u.Path != "" || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("give the gateway's address alone, like https://writehold.example.com")
	}
	return &Client{gateway: u, http: &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}},
		CheckRedirect: web.NoRedirect,
	}}, nil
}

// Pending returns the calls that wait for the approver.
func (c *Client) Pending(ctx context.Context, search string) (calls []approval.Summary, err error) {
	path := "calls"
	if search != "" {
		path += "?search=" + url.QueryEscape(search)
	}
	err = c.do(ctx, http.MethodGet, path, nil, &calls)
	for _, s := range calls {
		if s.Call == nil {
			return nil, errGarbled
		}
	}
	return calls, err
}

// Show returns a call whose arguments and preview match the digests that Decide would sign.
func (c *Client) Show(ctx context.Context, prefix string) (*Shown, error) {
	return c.show(ctx, prefix, "")
}

// Look is Show after approval.Service.Look.
func (c *Client) Look(ctx context.Context, prefix string, patience time.Duration) (*Shown, error) {
	return c.show(ctx, prefix, "?look="+url.QueryEscape(patience.String()))
}

// Follow is approval.Service.Follow. The gateway may have less patience.
func (c *Client) Follow(ctx context.Context, id string, patience time.Duration) (*approval.View, error) {
	shown, err := c.show(ctx, id, "?follow="+url.QueryEscape(patience.String()))
	if err != nil {
		return nil, err
	}
	return shown.View, nil
}

func (c *Client) show(ctx context.Context, prefix, query string) (*Shown, error) {
	prefix = strings.ToLower(strings.TrimSpace(prefix))
	if strings.Trim(prefix, "./") == "" {
		return nil, approval.ErrHidden
	}
	var shown Shown
	if err := c.do(ctx, http.MethodGet, "calls/"+url.PathEscape(prefix)+query, nil, &shown); err != nil {
		return nil, err
	}
	v := shown.View
	if v == nil || v.Call == nil || v.Call.ID != v.ID || !strings.HasPrefix(v.ID, prefix) {
		return nil, errors.New("the gateway answered with another call than the one that was asked for")
	}
	if v.Standing.Fate == "" { // from a gateway of an earlier release
		v.Standing = approval.StandingOf(v.Call)
	}
	v.Arguments, v.Preview = nil, nil
	if shown.Payload == nil {
		return &shown, nil
	}
	payload, err := call.DecodePayload(shown.Payload)
	salt := statekey.Disclosed(shown.Salt)
	if err != nil || !salt.Sound() || !approval.Matches(salt, v.Call, payload) {
		return nil, errors.New("what the gateway shows does not match the call's digests; do not trust it")
	}
	v.Arguments, v.Preview = payload.Arguments(), payload.Preview
	return &shown, nil
}

// Decide signs an answer to what Show returned. No text to sign comes from the gateway.
func (c *Client) Decide(ctx context.Context, shown *Shown, answer approval.Answer) (o Outcome, err error) {
	d, err := c.signDecision(shown, answer)
	if err != nil {
		return o, err
	}
	body, err := json.Marshal(d)
	if err == nil {
		err = c.do(ctx, http.MethodPost, "calls/"+url.PathEscape(shown.View.ID)+"/decision", body, &o)
	}
	if err == nil && o.Call.Call == nil {
		err = errGarbled
	}
	return o, err
}

func (c *Client) signDecision(shown *Shown, answer approval.Answer) (d decision, err error) {
	if shown.Payload == nil {
		return d, approval.ErrErased
	}
	answer.Seat = shown.Seat
	d.Statement = approval.Statement(shown.Store, shown.View.Call, shown.Approver, answer, call.Now())
	d.UntoldOfSend = answer.Verdict == approval.Approve && !answer.Send && !shown.View.Sends && shown.View.SendBy == nil
	d.Signature, err = c.Key.Sign(d.Statement)
	return d, err
}

var errGarbled = errors.New("the gateway's answer is cut off or malformed; look again before you repeat anything")

func (c *Client) do(ctx context.Context, method, path string, body []byte, into any) error {
	return c.send(ctx, method, path, body, into, true)
}

// Address returns the gateway's.
func (c *Client) Address() string { return c.gateway.String() }

func (c *Client) send(ctx context.Context, method, path string, body []byte, into any, signed bool) error {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	answer, err := c.open(ctx, method, path, body, signed)
	if err != nil {
		return err
	}
	defer answer.Close()
	if json.UnmarshalRead(io.LimitReader(answer, maxAnswer), into, lenient) != nil {
		return errGarbled
	}
	return nil
}

// open makes a request, and returns the answer unless that is a refusal.
func (c *Client) open(ctx context.Context, method, path string, body []byte, signed bool) (io.ReadCloser, error) {
	r, err := http.NewRequestWithContext(ctx, method, c.gateway.String()+Prefix+path, bytes.NewReader(body))
	if err == nil && signed {
		err = c.sign(r, body, call.Now())
	}
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(r)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return nil, fmt.Errorf("%w; name your company's authority with --ca FILE", err)
	} else if err != nil {
		return nil, fmt.Errorf("no answer came from the gateway: %w", err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var f failure
	if json.UnmarshalRead(io.LimitReader(response.Body, maxAnswer), &f, lenient) != nil || f.Error == "" {
		return nil, fmt.Errorf("%s answered with status %d; is that the public address of `writehold serve`, "+
			"and is it of this release?", c.gateway.Host, response.StatusCode)
	}
	return nil, errors.New(f.Error)
}

func (c *Client) sign(r *http.Request, body []byte, at time.Time) (err error) {
	p := proof{Key: c.Key.Public(), Time: at.Unix(), Nonce: rand.Text()}
	p.Signature, err = c.Key.Sign(p.statement(r.Method, r.URL.Host, r.URL.RequestURI(), body))
	if err != nil {
		return err
	}
	text, err := json.Marshal(p)
	header := scheme + " " + base64.RawURLEncoding.EncodeToString(text)
	r.Header = http.Header{"Authorization": {header}, "Content-Type": {"application/json"}}
	return err
}
