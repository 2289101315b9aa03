// Package opinion asks an outside service for its opinion of a call. What the
// opinion does to a verdict is for package policy to say.
package opinion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/lib/wire"
)

const (
	maxAnswer = 64 << 10
	maxReason = 500
)

// A Question is the body of a request: the call as a record holds it, and its payloads.
type Question struct {
	*call.Call `json:",embed"`
	Arguments  wire.Value `json:"arguments,omitzero"`
	Preview    wire.Value `json:"preview,omitzero"`
}

var client = &http.Client{CheckRedirect: web.NoRedirect}

// Ask posts the question once. Anything but a clear answer in time is a failed deny.
func Ask(ctx context.Context, settings *config.Check, q Question) call.Opinion {
	if !settings.Payloads {
		q.Arguments, q.Preview = nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(time.Duration(settings.Timeout), config.DefaultCheckTimeout))
	defer cancel()
	opinion, err := ask(ctx, settings, q)
	if err == nil {
		return opinion
	}
	if ctx.Err() != nil {
		err = errors.New("it did not answer in time")
	}
	return call.Opinion{Verdict: call.Deny, Failed: true, Reason: err.Error()}
}

// ask's errors quote neither the address, which may hold a secret, nor the answer.
func ask(ctx context.Context, settings *config.Check, q Question) (call.Opinion, error) {
	address, addressErr := config.Expand(settings.URL)
	token, tokenErr := config.Expand(settings.Token)
	address, unsafeErr := config.CheckURL(address)
	body, bodyErr := json.Marshal(q,
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
	if err := cmp.Or(addressErr, tokenErr, bodyErr, unsafeErr); err != nil {
		return call.Opinion{}, err
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	response, err := web.Do(ctx, client, http.MethodPost, address, header, body)
	if err != nil {
		return call.Opinion{}, errors.New("it could not be reached")
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return call.Opinion{}, fmt.Errorf("it answered HTTP %d", response.StatusCode)
	}
	var answer struct {
		Verdict call.Verdict `json:"verdict"`
		Reason  string       `json:"reason"`
	}
	err = json.UnmarshalRead(io.LimitReader(response.Body, maxAnswer), &answer)
	if err != nil || answer.Verdict != call.Allow && answer.Verdict != call.Ask && answer.Verdict != call.Deny {
		return call.Opinion{}, errors.New(`its answer was not a JSON object of at most 64 KiB whose "verdict" is allow, ask or deny`)
	}
	return call.Opinion{Verdict: answer.Verdict, Reason: phrase.Clip(answer.Reason, maxReason)}, nil
}
