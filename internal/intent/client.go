package intent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A Client is the Service of a gateway elsewhere.
type Client struct {
	base, token string
	transport   http.RoundTripper // nil for the usual one
}

// NewClient takes the address that a gateway listens on, and an agent's token.
func NewClient(address, token string) (*Client, error) {
	u, err := config.WebURL(address)
	if err != nil || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("the gateway's address must be like https://writehold.example.com")
	}
	if !config.Confidential(u) {
		return nil, errors.New("the token and the arguments would cross the network unencrypted; use https://")
	}
	return &Client{strings.TrimRight(address, "/") + root, token, nil}, nil
}

// ClientOver returns a Client whose transport leads to one gateway, which knows who is asking.
func ClientOver(transport http.RoundTripper) *Client {
	return &Client{base: "http://writehold" + root, transport: transport}
}

// Submit is Local.Submit.
func (c *Client) Submit(ctx context.Context, intent Intent, options Options) (Status, error) {
	query := fmt.Sprintf("?wait=%d&claim=%t", int(min(options.Wait, maxWait).Seconds()), options.Claim)
	return c.post(ctx, query, intent.encode())
}

// Replace is Local.Replace.
func (c *Client) Replace(ctx context.Context, id string, ran Intent) (Status, error) {
	return c.post(ctx, "/"+url.PathEscape(id)+"/replace", ran.encode())
}

func (i Intent) encode() []byte {
	arguments := i.Arguments
	i.Arguments = nil
	return withArguments(i, arguments)
}

// Report is Local.Report.
func (c *Client) Report(ctx context.Context, id string, outcome call.State) (Status, error) {
	return c.post(ctx, "/"+url.PathEscape(id)+"/report", withArguments(reportBody{outcome}, nil))
}

func (c *Client) post(ctx context.Context, path string, body []byte) (Status, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+path, bytes.NewReader(body))
	if err != nil {
		return Status{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	client := http.Client{Transport: c.transport, CheckRedirect: web.NoRedirect}
	response, err := client.Do(request)
	if err != nil {
		return Status{}, err
	}
	defer response.Body.Close()

	var answer struct {
		Status `json:",embed"`
		Error  struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	err = json.UnmarshalRead(io.LimitReader(response.Body, 2*wire.MaxMessage), &answer)
	switch status := response.StatusCode; {
	case err == nil && answer.ID != "" && (status == http.StatusOK || status == http.StatusConflict && answer.Next != StepRun):
		return answer.Status, nil
	case status == http.StatusNotFound && answer.Error.Message == ErrNoIntent.Error():
		return Status{}, ErrNoIntent
	case status == http.StatusConflict && answer.Error.Message != "":
		return Status{}, gate.ErrUnreportable
	}
	return Status{}, fmt.Errorf("the gateway answered with status %d: %s", response.StatusCode, cmp.Or(answer.Error.Message, "its answer is not of this API"))
}
