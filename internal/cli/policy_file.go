package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store"
)

// A policyFile is writehold.yaml, read in order to be edited. It may not exist yet.
type policyFile struct {
	path string
	text []byte
	*config.File
}

func (a *app) readPolicyFile() (f policyFile, err error) {
	f.path, err = a.configPath()
	if err != nil {
		return f, err
	}
	f.text, err = os.ReadFile(f.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	f.File, err = config.ParseDraft(f.path, f.text)
	if err != nil {
		return f, fmt.Errorf("the policy file has to be mended first:\n%w", err)
	}
	return f, nil
}

// writeFile replaces a file all at once, through a link if it is one. A new file is private.
func writeFile(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteFile(launch.Real(path), bytes.NewReader(text))
}

func (a *app) loadSource() (*config.Source, error) {
	path, err := a.configPath()
	if err != nil {
		return nil, err
	}
	source, err := config.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; start a policy with `writehold init` or `writehold approver add NAME`, or name one with --config", err)
	}
	return source, err
}

// checkedSource loads the file and makes every check that can be made.
func (a *app) checkedSource(ctx context.Context) (*config.Source, error) {
	source, err := a.loadSource()
	if err != nil {
		return nil, err
	}
	if _, err := policy.Check(source); err != nil {
		return nil, err
	}
	for _, warning := range source.Warnings {
		a.warn("warning: " + warning.String())
	}
	if err := a.openAuthority(ctx, false); errors.Is(err, store.ErrNoStore) {
		return source, nil
	} else if err != nil {
		return nil, err
	}
	snapshot, err := a.authority.Current()
	if err != nil {
		return nil, err
	}
	var problems config.Problems
	for _, server := range slices.Sorted(maps.Keys(source.Servers)) {
		found, err := a.checkTools(source, snapshot, server)
		if err != nil {
			return nil, err
		}
		problems = append(problems, found...)
	}
	if len(problems) > 0 {
		return nil, problems.Sorted()
	}
	return source, nil
}

// checkTools checks what the file says of a server against the tools known of it.
func (a *app) checkTools(source *config.Source, snapshot *authority.Snapshot, server string) (config.Problems, error) {
	if !snapshot.Surveyed(server) {
		return nil, nil
	}
	definitions, err := catalog.Latest(a.store, snapshot, server)
	if err != nil {
		return nil, err
	}
	// A class has to be in force before the tool that it is for is accepted.
	unaccepted, err := catalog.Unaccepted(a.store, snapshot, server)
	for _, t := range unaccepted {
		definitions = append(definitions, t.Offered)
	}
	schemas := map[string]policy.ToolSchemas{}
	for name := range snapshot.Pins(server) {
		schemas[name] = policy.ToolSchemas{} // revoked, but known
	}
	for _, d := range definitions {
		schemas[d.Name] = policy.ToolSchemas{Input: d.Object.Get("inputSchema"), Output: d.Object.Get("outputSchema")}
	}
	delete(schemas, pin.InstructionsName)
	return policy.CheckTools(source, server, schemas), err
}

// editedPolicy compiles the file as it stands. Trying a file must not put it in force.
func (a *app) editedPolicy() (*policy.Policy, error) {
	a.trustConfig = false
	source, err := a.loadSource()
	if err != nil {
		return nil, err
	}
	return policy.Check(source)
}
