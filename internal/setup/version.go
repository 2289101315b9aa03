package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/lib/program"
	"github.com/writehold/writehold/internal/setup/hosts"
)

const versionPatience = 15 * time.Second

// A Version is the exact version that a launch's floating package stands for today.
type Version struct {
	Launch  *Launch
	Package hosts.Package
	Exact   string
	Err     error // why Exact is empty
}

// Versions asks the package managers about the untrusted launches that float.
func (p *Plan) Versions(ctx context.Context) (versions []*Version) {
	for _, l := range p.Untrusted() {
		if floating := l.Entries[0].Floating; floating != nil {
			versions = append(versions, &Version{Launch: l, Package: *floating})
		}
	}
	inParallel(versions, func(v *Version) {
		ctx, cancel := context.WithTimeout(ctx, versionPatience)
		defer cancel()
		if v.Package.Registry == "npm" {
			v.Exact, v.Err = p.npmVersion(ctx, v)
		} else {
			v.Exact, v.Err = p.uvVersion(ctx, v)
		}
	}, func(*Version) {})
	return versions
}

// Take makes the launch start the exact version.
func (v *Version) Take() error {
	for _, e := range v.Launch.Entries {
		if err := e.SetVersion(v.Exact); err != nil {
			return errors.New(reason(err))
		}
	}
	v.Launch.Version = v.Exact
	return v.Launch.read()
}

func (p *Plan) npmVersion(ctx context.Context, v *Version) (string, error) {
	// Given a bare name, npx starts the copy that the folder has, if it has one.
	var installed struct {
		Version string `json:"version"`
	}
	manifest := filepath.Join(v.Launch.expanded.Cwd, "node_modules", v.Package.Name, "package.json")
	if info, err := os.Stat(manifest); err == nil && info.Mode().IsRegular() && v.Package.Wanted == "" {
		if text, err := os.ReadFile(manifest); err == nil && json.Unmarshal(text, &installed) == nil && installed.Version != "" {
			return installed.Version, nil
		}
	}
	manager := "npm"
	if slices.Contains(v.Launch.expanded.Command, "pnpm") {
		manager = "pnpm"
	}
	out, err := p.ask(ctx, v.Launch, "", manager, "view", v.Package.Name+"@"+cmp.Or(v.Package.Wanted, "latest"), "version", "--json")
	if err != nil {
		return "", err
	}
	// A range gives a list, in no certain order.
	if versions := strings.FieldsFunc(out, func(r rune) bool { return strings.ContainsRune("[]\", \r\n", r) }); len(versions) > 0 {
		return slices.MaxFunc(versions, func(a, b string) int { return slices.Compare(numbersOf(a), numbersOf(b)) }), nil
	}
	return "", errors.New(manager + " knows no such version")
}

func numbersOf(version string) (numbers []int) {
	for part := range strings.SplitSeq(version, ".") {
		number, _ := strconv.Atoi(part) // the 0-beta of a pre-release counts as 0
		numbers = append(numbers, number)
	}
	return numbers
}

func (p *Plan) uvVersion(ctx context.Context, v *Version) (string, error) {
	requirement := v.Package.Name + strings.TrimPrefix(v.Package.Wanted, "latest")
	out, err := p.ask(ctx, v.Launch, requirement, "uv", "pip", "compile", "-", "--no-deps", "--no-header", "--no-annotate")
	if err != nil {
		return "", err
	}
	if _, version, found := strings.Cut(out, "=="); found {
		return strings.TrimSpace(version), nil
	}
	return "", errors.New("uv knows no such version")
}

// ask runs a package manager as the launch would: the one beside its runner,
// in its folder and with its variables, which may name a registry.
func (p *Plan) ask(ctx context.Context, l *Launch, input, manager string, args ...string) (string, error) {
	endpoint, path := p.endpoint(&l.expanded), manager
	if runner := endpoint.Command[0]; filepath.IsAbs(runner) {
		if beside, err := exec.LookPath(filepath.Join(filepath.Dir(runner), manager)); err == nil {
			path = beside
		}
	}
	command := program.Command(ctx, endpoint.Dir, append([]string{path}, args...)...)
	command.Env, command.Stdin, command.WaitDelay = endpoint.Env, strings.NewReader(input), time.Second
	out, err := command.Output()
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("%s gave no answer within %s", manager, versionPatience)
	case err != nil:
		return "", fmt.Errorf("%s could not say (%w)", manager, err)
	}
	return string(out), nil
}
