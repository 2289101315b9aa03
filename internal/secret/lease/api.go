package lease

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/web"
)

const (
	// issuerTimeout bounds each request to an issuer, and each run of a command.
	issuerTimeout = 10 * time.Second
	maxAnswer     = 1 << 20
)

// Go repeats a GET that fails on a reused connection, and a GET to Vault makes
// a credential, so no connection is reused.
var issuerClient = &http.Client{
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	CheckRedirect: web.NoRedirect,
	Timeout:       issuerTimeout,
}

// An api is an issuer's JSON interface.
type api struct {
	name    string
	address string // may be a reference
	header  http.Header
	codes   []oauthError // of a refusal, that may be repeated
}

// A statusError is an issuer's refusal. Its body is left out, since it may quote the request.
type statusError struct {
	issuer string
	status int
}

func (e statusError) Error() string {
	return fmt.Sprintf("%s answered HTTP %d (%s)", e.issuer, e.status, http.StatusText(e.status))
}

// do makes one request, once. Body and answer may be nil.
func (a api) do(ctx context.Context, method, path string, body, answer any) error {
	address, err := config.Expand(a.address)
	if err == nil {
		address, err = config.ServiceURL(address)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", a.name, err)
	}
	var content []byte
	if body != nil {
		a.header = a.header.Clone()
		a.header.Set("Content-Type", "application/json")
		content, err = json.Marshal(body)
		if err != nil {
			return err
		}
	}
	return a.send(ctx, method, address+(&url.URL{Path: path}).EscapedPath(), content, answer)
}

// send is do for a whole address, and a body that is encoded already.
func (a api) send(ctx context.Context, method, address string, body []byte, answer any) error {
	response, err := web.Do(ctx, issuerClient, method, address, a.header, body)
	if err != nil {
		return fmt.Errorf("%s could not be reached: %w", a.name, err)
	}
	defer response.Body.Close()
	text := io.LimitReader(response.Body, maxAnswer)
	if response.StatusCode/100 != 2 {
		var refusal struct {
			Code oauthError `json:"error"`
		}
		if json.UnmarshalRead(text, &refusal) == nil && slices.Contains(a.codes, refusal.Code) {
			return refusal.Code
		}
		return statusError{a.name, response.StatusCode}
	}
	if answer != nil && json.UnmarshalRead(text, answer) != nil {
		return fmt.Errorf("%s's answer is not the JSON that it documents", a.name)
	}
	return nil
}
