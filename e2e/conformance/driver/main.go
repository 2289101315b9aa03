// Command driver is the client that the conformance suite's client scenarios
// start. It plays a person who logs in and a host that uses the server, both
// through the writehold binary, so all that the suite sees comes from writehold.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// given is what the suite tells a client about its scenario.
type given struct {
	ClientID     string                `json:"client_id"`
	ClientSecret string                `json:"client_secret"`
	PrivateKey   string                `json:"private_key_pem"`
	ToolCalls    []*mcp.CallToolParams `json:"toolCalls"`
}

type driver struct {
	binary, url, scenario, home string
	given
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: driver WRITEHOLD URL")
	}
	d := &driver{binary: os.Args[1], url: os.Args[2], scenario: os.Getenv("MCP_CONFORMANCE_SCENARIO")}
	if err := d.play(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func (d *driver) play(ctx context.Context) (err error) {
	if text := os.Getenv("MCP_CONFORMANCE_CONTEXT"); text != "" {
		if err := json.Unmarshal([]byte(text), &d.given); err != nil {
			return err
		}
	}
	d.home, err = os.MkdirTemp("", "writehold-driver-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(d.home)
	if err := os.WriteFile(filepath.Join(d.home, "writehold.yaml"), []byte(d.policy()), 0o600); err != nil {
		return err
	}
	if !strings.HasPrefix(d.scenario, "auth/") {
		return d.use(ctx)
	}
	// A person logs in again when writehold says that the login is not enough.
	for range 2 {
		if err = d.login(); err != nil {
			return err
		}
		if err = d.use(ctx); err == nil {
			break
		}
	}
	return err
}

// policy makes every tool an act, so that writehold itself conducts a call's rounds.
func (d *driver) policy() string {
	var oauth []string
	for setting, applies := range map[string]bool{
		fmt.Sprintf("client_id: %q", d.ClientID):                                   d.ClientID != "",
		`client_secret: "${env:CLIENT_SECRET}"`:                                    d.ClientSecret != "",
		`private_key: "${env:PRIVATE_KEY}"`:                                        d.PrivateKey != "",
		"grant: client_credentials":                                                strings.Contains(d.scenario, "client-credentials"),
		"client_metadata_url: https://conformance-test.local/client-metadata.json": d.scenario == "auth/basic-cimd",
	} {
		if applies {
			oauth = append(oauth, setting)
		}
	}
	if d.ClientSecret != "" && strings.Contains(d.scenario, "client-credentials") {
		oauth = append(oauth, fmt.Sprintf("issuer: %q", d.issuer()))
	}
	server := fmt.Sprintf(`url: %q, tools: {"*": act}`, d.url)
	if len(oauth) > 0 {
		server += ", oauth: {" + strings.Join(oauth, ", ") + "}"
	}
	return "servers: {suite: {" + server + "}}\n" + `rules: [{name: everything, allow: "suite.*"}]` + "\n"
}

// issuer stands for what a person knows from registering the client, and the suite does not tell.
func (d *driver) issuer() string {
	answer, err := http.Get(strings.TrimSuffix(d.url, "/mcp") + "/.well-known/oauth-protected-resource/mcp")
	if err != nil {
		log.Fatal(err)
	}
	defer answer.Body.Close()
	var metadata struct {
		Issuers [1]string `json:"authorization_servers"`
	}
	if err := json.NewDecoder(answer.Body).Decode(&metadata); err != nil {
		log.Fatal(err)
	}
	return metadata.Issuers[0]
}

func (d *driver) writehold(args ...string) *exec.Cmd {
	cmd := exec.Command(d.binary, slices.Concat(
		[]string{"--trust-config", "--config", filepath.Join(d.home, "writehold.yaml"), "--state", filepath.Join(d.home, "state")},
		args, []string{"suite", "--url", d.url})...)
	cmd.Dir, cmd.Stderr = d.home, os.Stderr
	cmd.Env = []string{"HOME=" + d.home, "GORACE=atexit_sleep_ms=0", "CLIENT_SECRET=" + d.ClientSecret, "PRIVATE_KEY=" + d.PrivateKey}
	return cmd
}

// login visits the address that `writehold login` prints, as a browser would.
func (d *driver) login() error {
	cmd := d.writehold("login", "--no-browser")
	printed, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		if address := strings.TrimSpace(lines.Text()); strings.HasPrefix(address, "http://") {
			page, err := http.Get(address)
			if err != nil {
				return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
			}
			page.Body.Close()
		}
	}
	return cmd.Wait()
}

// use calls each tool, reads each resource and fetches each prompt that is listed.
func (d *driver) use(ctx context.Context) error {
	client := mcp.NewClient(&mcp.Implementation{Name: "driver", Version: "1.0.0"}, &mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			content := map[string]any{} // the SDK fills in the defaults
			if d.scenario == "sep-2322-client-request-state" {
				content["confirmed"] = true
			}
			return &mcp.ElicitResult{Action: "accept", Content: content}, nil
		},
	})
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: d.writehold("run")},
		&mcp.ClientSessionOptions{ProtocolVersion: os.Getenv("MCP_CONFORMANCE_PROTOCOL_VERSION")})
	if err != nil {
		return err
	}
	defer session.Close()
	listed, err := session.ListTools(ctx, nil)
	if err != nil {
		return err
	}
	var failures []error
	for _, call := range d.calls(listed.Tools) {
		result, err := session.CallTool(ctx, call)
		if err == nil && result.IsError {
			text, _ := json.Marshal(result.Content) // it was just decoded
			err = fmt.Errorf("%s: %s", call.Name, text)
		}
		failures = append(failures, err)
	}
	if d.scenario == "http-standard-headers" {
		for resource, err := range session.Resources(ctx, nil) {
			if err == nil {
				_, err = session.ReadResource(ctx, &mcp.ReadResourceParams{URI: resource.URI})
			}
			failures = append(failures, err)
		}
		for prompt, err := range session.Prompts(ctx, nil) {
			if err == nil {
				_, err = session.GetPrompt(ctx, &mcp.GetPromptParams{Name: prompt.Name})
			}
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

func (d *driver) calls(tools []*mcp.Tool) (calls []*mcp.CallToolParams) {
	switch {
	case d.ToolCalls != nil:
		return d.ToolCalls
	case strings.HasPrefix(d.scenario, "auth/"): // listed only while the login is good
		return []*mcp.CallToolParams{{Name: "test-tool"}}
	}
	for _, tool := range tools {
		call := &mcp.CallToolParams{Name: tool.Name}
		switch {
		case tool.Name == "writehold_wait", tool.Name == "json_schema_echo", d.scenario == "json-schema-ref-no-deref":
			continue
		case tool.Name == "add_numbers":
			call.Arguments = map[string]any{"a": 2, "b": 3}
		case tool.Name == "json_schema_2020_12_tool":
			call.Name, call.Arguments = "json_schema_echo", map[string]any{"schema": tool.InputSchema}
		case d.scenario == "http-invalid-tool-headers":
			call.Arguments = map[string]any{"region": "north"}
		}
		calls = append(calls, call)
	}
	return calls
}
