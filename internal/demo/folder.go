package demo

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/demo/ledger"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

//go:embed policy.yaml
var policy string

const (
	windows = runtime.GOOS == "windows"
	keyFile = "approver.key"
)

// gateArgs start the gate as the agent's host does.
var gateArgs = []string{"run", "ledger", "--agent", "bookkeeper"}

// A folder holds everything that the demo makes.
type folder struct {
	dir  string
	self string // the running writehold
}

// newFolder takes dir if it is new or empty, and a temporary folder for "".
func newFolder(dir string) (*folder, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if dir == "" {
		dir, err = os.MkdirTemp("", "writehold-demo-")
	} else {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("make the demo's folder: %w; name another with --dir", err)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err == nil && len(entries) > 0 {
		err = fmt.Errorf("%s is not empty, and the demo overwrites nothing; name a new folder, or leave out --dir", dir)
	}
	return &folder{dir, self}, err
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

// binary is the folder's own copy of writehold. `go run` deletes the original,
// and the ledger has to start afterwards too.
func (f *folder) binary() string {
	if windows {
		return f.path("bin/writehold.exe")
	}
	return f.path("bin/writehold")
}

func (f *folder) flags() []string {
	return []string{"--config", f.path("writehold.yaml"), "--state", f.path("state")}
}

// setUp writes the files, then signs the policy, gives the ledger the keys of
// change tokens and trusts it, with the commands that a person would use.
func (f *folder) setUp(ctx context.Context) error {
	key, keyText, err := signature.NewKey("writehold demo", nil)
	if err != nil {
		return err
	}
	binary, err := os.Open(f.self)
	if err != nil {
		return err
	}
	defer binary.Close()
	entry := struct {
		Command string   `json:"command"`
		Args    []string `json:"args"`
	}{f.binary(), append(f.flags(), gateArgs...)}
	servers := map[string]any{"ledger": entry}
	hostConfig, _ := json.MarshalIndent(map[string]any{"mcpServers": servers}, "", "  ") // only strings
	scriptName, script := f.script()
	for _, file := range []struct {
		path    string
		mode    os.FileMode
		content io.Reader
	}{
		{f.binary(), 0o700, binary},
		{f.path(scriptName), 0o700, strings.NewReader(script)},
		{f.path(keyFile), 0o600, bytes.NewReader(keyText)},
		{f.path("writehold.yaml"), 0o600, strings.NewReader(fmt.Sprintf(policy, key.Public(), f.binary(), f.dir))},
		{f.path("mcp.json"), 0o600, bytes.NewReader(append(hostConfig, '\n'))},
	} {
		if err := create(file.path, file.mode, file.content); err != nil {
			return err
		}
	}
	if err := f.sign(ctx, "apply"); err != nil {
		return err
	}
	keys, err := f.writehold(ctx, "token", "keys")
	if err == nil {
		err = create(f.path(ledger.KeysFile), 0o600, strings.NewReader(keys))
	}
	if err != nil {
		return err
	}
	return f.sign(ctx, "trust", "ledger")
}

// script is a writehold with the demo's --config and --state filled in.
func (f *folder) script() (name, text string) {
	line := shellLine(append([]string{f.binary()}, f.flags()...)...)
	if windows {
		return "writehold.cmd", "@" + strings.ReplaceAll(line, "%", "%%") + " %*\r\n"
	}
	return "writehold", "#!/bin/sh\nexec " + line + " \"$@\"\n"
}

// shellLine joins words, quoting those that a shell would not take as they are.
func shellLine(words ...string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:"
	quoted := slices.Clone(words)
	for i, word := range words {
		switch special := strings.Trim(word, plain) != ""; {
		case special && windows:
			quoted[i] = `"` + word + `"`
		case special:
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// create never replaces a file.
func create(path string, mode os.FileMode, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// command prepares writehold to see this folder, and none of the user's settings.
func (f *folder) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, f.self, append(f.flags(), args...)...)
	cmd.Dir = f.dir
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "WRITEHOLD_") })
	return cmd
}

// writehold runs a command and returns what it printed.
func (f *folder) writehold(ctx context.Context, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := f.command(ctx, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("`writehold %s` failed (%w): %s", args[0], err, strings.TrimSpace(stderr.String()))
	}
	return string(out), nil
}

// sign runs a command as the demo's approver.
func (f *folder) sign(ctx context.Context, args ...string) error {
	_, err := f.writehold(ctx, append(args, "--key", f.path(keyFile), "--yes")...)
	return err
}

var inboxLines = lazyregexp.Compile(`(?s)(http://\S+).*Code: (\S+)\n`)

// serveInbox runs `writehold inbox --web` as the demo's approver until stop is
// called, and returns a link that signs in. The link may pass through a
// browser's arguments, since the demo's key has no passphrase anyway.
func (f *folder) serveInbox(ctx context.Context) (link string, stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := f.command(ctx, "inbox", "--web", "--no-browser", "--keep-code", "--lock-after", "8h", "--key", f.path(keyFile))
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return "", nil, err
	}
	stop = func() {
		cancel()
		cmd.Wait()
	}
	for lines, said := bufio.NewScanner(out), ""; lines.Scan(); {
		said += lines.Text() + "\n"
		if match := inboxLines().FindStringSubmatch(said); match != nil {
			go io.Copy(io.Discard, out)
			return match[1] + "/#code=" + match[2], stop, nil
		}
	}
	stop()
	return "", nil, errors.New("the inbox did not start; WRITEHOLD_INBOX=off runs the demo without it")
}
