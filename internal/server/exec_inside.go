package server

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/intent"
)

// Neither is found through a variable, since hosts start their children with few.
const (
	insideMark   = "/run/writehold/exec" // a file that only a box has
	relayAddress = "@writehold/exec"     // a socket in the box's own network
)

// Inside reports whether this process is in the sandbox of an exec.
func Inside() bool {
	_, err := os.Stat(insideMark)
	return err == nil
}

// Outside is the gateway of the sandbox that this process is in. It is a hook.Gate.
type Outside struct{}

func (Outside) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", relayAddress)
	if err != nil {
		return nil, fmt.Errorf("the gateway outside cannot be reached from here, "+
			"as when the host has a sandbox of its own without a network: %w", err)
	}
	return conn, nil
}

// ask puts one question. The caller closes the connection, whose next bytes are in rest.
func (o Outside) ask(ctx context.Context, path string, question any) (conn net.Conn, rest io.Reader, err error) {
	body, _ := json.Marshal(question, jsontext.AllowInvalidUTF8(true)) // only strings and booleans
	request, err := http.NewRequest(http.MethodPost, "http://writehold"+path, bytes.NewReader(body))
	if err == nil {
		conn, err = o.dial(ctx, "", "")
	}
	if err != nil {
		return nil, nil, err
	}
	buffered := bufio.NewReader(conn)
	_ = request.Write(conn) // the answer says what went wrong, or fails too
	response, err := http.ReadResponse(buffered, request)
	switch {
	case err != nil:
		err = fmt.Errorf("the gateway outside did not answer: %w", err)
	case response.StatusCode == http.StatusSwitchingProtocols:
		return conn, buffered, nil
	case response.StatusCode == http.StatusOK:
		return conn, response.Body, nil
	default:
		text, _ := io.ReadAll(response.Body)
		err = errors.New(strings.TrimSpace(string(text)))
	}
	conn.Close()
	return nil, nil, err
}

func answerTo[A any](ctx context.Context, path string, question any) (answer A, err error) {
	conn, body, err := Outside{}.ask(ctx, path, question)
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	err = json.UnmarshalRead(body, &answer, jsontext.AllowInvalidUTF8(true))
	return answer, err
}

// Relay joins a host on in and out to a server, as `run` would. It returns when the gateway has finished with the host.
func (o Outside) Relay(ctx context.Context, server string, given *config.Launch, in io.Reader, out io.Writer) error {
	conn, rest, err := o.ask(ctx, runPath, runQuestion{server, given})
	if err != nil {
		return err
	}
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, in)
		_ = conn.(*net.UnixConn).CloseWrite()
	}()
	_, err = io.Copy(out, rest)
	return err
}

// AwaitDecision is the function of that name, for a call of this agent's.
func (Outside) AwaitDecision(ctx context.Context, id string) (Decision, error) {
	return answerTo[Decision](ctx, waitPath, id)
}

// Intents returns the gateway's service for this agent.
func (o Outside) Intents() (intent.Service, error) {
	return intent.ClientOver(&http.Transport{DialContext: o.dial, DisableKeepAlives: true}), nil
}

// Takes reports whether the policy has a server of that name for intents.
func (Outside) Takes(server string) (bool, error) {
	return answerTo[bool](context.Background(), takesPath, server)
}

// Resume gives the run the labels of a conversation.
func (Outside) Resume(host call.Host) error {
	_, err := answerTo[bool](context.Background(), resumePath, host)
	return err
}
