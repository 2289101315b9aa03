package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/secret/credential"
)

// Delivery says what became of a request that got no answer.
type Delivery int

const (
	Unknown Delivery = iota // the server may have acted on it
	NotSent                 // no byte of it left
	Refused                 // the server turned it away with HTTP 3xx or 4xx
)

func (d Delivery) String() string { return [...]string{"unknown", "not sent", "refused"}[d] }

// An Error is the error of a request or a connection. Its text may quote the
// server, but holds none of the endpoint's credentials.
type Error struct {
	Delivery Delivery
	Err      error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Summary returns a fixed phrase, which is safe for records.
func (e *Error) Summary() string {
	if status, ok := errors.AsType[statusError](e.Err); ok {
		return status.summary()
	}
	why, _ := errors.AsType[reason](e.Err)
	return string(cmp.Or(why, errLost))
}

// A reason is an error whose text is fixed.
type reason string

func (r reason) Error() string { return string(r) }

// because adds detail that is not fit for records.
func (r reason) because(detail error) error { return fmt.Errorf("%w: %w", r, detail) }

const (
	errClosed        reason = "the connection to the server was closed"
	errLost          reason = "the connection to the server was lost"
	errStart         reason = "the server could not be started"
	errExited        reason = "the server exited"
	errUnreachable   reason = "the server could not be reached"
	errAddress       reason = "the server's URL is not a valid http or https address"
	errCredential    reason = "there is no credential for the server"
	errHandshake     reason = "the server refused the handshake"
	errSlowStart     reason = "the server did not finish the handshake in time; its timeout in the policy can allow more"
	errForeignSSE    reason = "the server named a message endpoint on another origin"
	errNoSSE         reason = "the server did not open an HTTP+SSE stream"
	errCancelled     reason = "the request was cancelled"
	errLate          reason = "the time to send the request had passed"
	errSilent        reason = "the server did not answer within its timeout"
	errNoReply       reason = "the server's response held no answer"
	errUnreadable    reason = "the server's answer could not be read"
	errTooLarge      reason = "the server's answer is over the size limit"
	errNoRoom        reason = "the server's answer was dropped"
	errFlood         reason = "the server has over 1,000 requests of its own open"
	errNoInput       reason = "the server needed input that the host did not give"
	errWithheld      reason = "the call was not carried on"
	errRounds        reason = "the server asked for input too many times"
	errTaskLost      reason = "the server lost track of the task"
	errTaskCancelled reason = "the task was cancelled"
	errList          reason = "the server did not list its tools"
	errListTooLong   reason = "the server's tool list is over the limit of 10,000 tools or 128 MiB"
)

// A statusError is an HTTP status where an answer should have been.
type statusError int

func (s statusError) summary() string { return fmt.Sprintf("the server answered HTTP %d", int(s)) }

func (s statusError) Error() string {
	switch {
	case s/100 == 3:
		return s.summary() + ", a redirect that is not followed; give the server's final URL"
	case s == 401, s == 403:
		return s.summary() + " and did not accept the credentials"
	}
	return s.summary()
}

// failed returns err, unless it is nil, as the error of a request that left or did not.
func failed(sent bool, err error) error {
	switch {
	case err == nil:
		return nil
	case sent:
		return &Error{Unknown, err}
	}
	return &Error{NotSent, err}
}

func deliveryOf(err error) Delivery {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Delivery
	}
	return Unknown
}

// quote makes a server's text fit for an error.
func (s *Session) quote(text string) string {
	const limit = 4096
	text = s.options.Held.Hide(text)
	for _, secret := range s.options.secrets() {
		text = strings.ReplaceAll(text, secret, credential.Hidden)
	}
	return escape.Block(strings.ReplaceAll(phrase.Clip(text, limit), "\r\n", "\n"))
}

// rejection describes a JSON-RPC error in answer to writehold's own request.
func (s *Session) rejection(why reason, rpcError wire.Value) error {
	message := wire.ObjectOf(rpcError).Text("message")
	return fmt.Errorf("%w: %s (code %d)", why, s.quote(message), wire.ErrorCode(rpcError))
}

// secrets returns, longest first, the values that a server might echo.
func (e Endpoint) secrets() []string {
	var secrets []string
	for _, variable := range e.Env {
		if name, value, _ := strings.Cut(variable, "="); credential.MayNameSecret(name) {
			secrets = append(secrets, value)
		}
	}
	for _, values := range e.Header {
		for _, value := range values {
			secrets = append(secrets, value, value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
	if address, err := url.Parse(e.URL); err == nil {
		password, _ := address.User.Password()
		secrets = append(secrets, address.RawQuery, address.User.Username(), password)
		for _, values := range address.Query() {
			secrets = append(secrets, values...)
		}
	}
	// Hiding every "true" would ruin the text and protect nothing.
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < 6 })
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}
