package lease

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/program"
	"github.com/writehold/writehold/internal/lib/wire"
)

// command issues whatever a program of the operator's prints.
type command struct {
	words  []string
	server string
}

// A commandInput is what the program reads on its standard input.
type commandInput struct {
	Action    string         `json:"action"` // issue or revoke
	Server    string         `json:"server"`
	Requester call.Requester `json:"requester,omitzero"`
	Call      *call.Call     `json:"call,omitzero"`
	Handle    string         `json:"handle,omitzero"`
}

func (c command) Issue(ctx context.Context, need Need) (*Lease, error) {
	input := commandInput{Action: "issue", Server: c.server, Requester: need.Requester, Call: need.Call}
	output, err := c.run(ctx, input)
	if err != nil {
		return nil, err
	}
	return leaseIn(output)
}

// leaseIn reads what the program printed.
func leaseIn(output string) (*Lease, error) {
	if !strings.HasPrefix(output, "{") {
		if output == "" || strings.ContainsAny(output, "\r\n") {
			return nil, errors.New("the credential's command must print one line, or a JSON object")
		}
		return &Lease{Fields: map[string]Secret{Token: Secret(output)}}, nil
	}
	var answer struct {
		ID        string            `json:"id"`
		Fields    map[string]Secret `json:"fields"`
		ExpiresAt time.Time         `json:"expires_at"`
		Handle    Secret            `json:"handle"`
	}
	if json.Unmarshal([]byte(output), &answer, json.RejectUnknownMembers(true)) != nil || len(answer.Fields) == 0 {
		return nil, errors.New(`the credential's command printed JSON that is not {"fields": {…}} with an optional id, expires_at and handle`)
	}
	return &Lease{ID: answer.ID, Fields: answer.Fields, ExpiresAt: answer.ExpiresAt, Handle: answer.Handle}, nil
}

func (c command) Revoke(ctx context.Context, handle Secret) error {
	_, err := c.run(ctx, commandInput{Action: "revoke", Server: c.server, Handle: string(handle)})
	return err
}

func (c command) run(ctx context.Context, o commandInput) (output string, err error) {
	words := slices.Clone(c.words)
	for i := range words {
		words[i], err = config.Expand(words[i])
		if err != nil {
			return "", err
		}
	}
	input, err := json.Marshal(o, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return "", err
	}
	return runIssuer(ctx, words, nil, append(input, '\n'))
}

// runIssuer discards the program's standard error, which may hold the credential.
func runIssuer(ctx context.Context, words, env []string, input []byte) (output string, err error) {
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	var printed boundedOutput
	// The working directory may be the agent's, with scripts of its making.
	issuer := program.Command(ctx, string(os.PathSeparator), words...)
	issuer.Stdin, issuer.Stdout, issuer.WaitDelay = bytes.NewReader(input), &printed, time.Second
	issuer.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "WRITEHOLD_") })
	issuer.Env = append(issuer.Env, env...)
	switch err := issuer.Run(); {
	case err != nil && ctx.Err() != nil:
		return "", fmt.Errorf("the credential's command was stopped: %w", ctx.Err())
	case err != nil:
		return "", fmt.Errorf("the credential's command failed (%w); run it by hand to see why", err)
	}
	return string(wire.TrimFrame(printed)), nil
}

type boundedOutput []byte

func (b *boundedOutput) Write(more []byte) (int, error) {
	if len(*b)+len(more) > maxAnswer {
		return 0, errors.New("it printed more than 1 MiB")
	}
	*b = append(*b, more...)
	return len(more), nil
}
