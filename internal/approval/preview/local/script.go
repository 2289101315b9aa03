package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/policy/shell"
)

// maxSteps is the most commits and pushes in one command that are previewed.
const maxSteps = 20

// ghMoves are the subcommands of gh pr and gh repo that can move a branch here.
var ghMoves = []string{"checkout", "merge", "sync"}

// lastStep returns the index of the last commit or push in a script, or -1.
func lastStep(script *shell.Script) int {
	for i, command := range slices.Backward(script.Commands) {
		if gitCallOf(command).isStep() {
			return i
		}
	}
	return -1
}

// A walk follows a script from its start, and keeps what its commands would have done so far.
type walk struct {
	disk
	steps   []preview.GitStep
	pending map[string]*pending // by the top of the work tree
	spoiled error               // nothing can be known from here on
	earlier []string            // other programs that change things
	fetched bool
	listed  int // files
}

// pending is what earlier commands would have done to one work tree.
type pending struct {
	adds      []selection
	newBranch string
	unmade    int      // commits
	amended   bool     // the commit at HEAD is replaced
	pushed    []string // the targets
}

// ofScript previews the commits and pushes of a script.
func (m machine) ofScript(ctx context.Context, script *shell.Script) preview.Preview {
	if !m.here {
		return preview.Failure(notHere)
	}
	ctx, cancel := context.WithTimeout(ctx, gitPatience)
	defer cancel()
	w := &walk{disk: disk{machine: m}, pending: map[string]*pending{}}
	for _, command := range script.Commands[:lastStep(script)+1] {
		w.follow(ctx, command)
		if len(w.steps) > maxSteps {
			return preview.Failure(fmt.Sprintf("it has more than the limit of %d commits and pushes", maxSteps))
		}
	}
	if !slices.ContainsFunc(w.steps, isKnown) {
		return preview.Failure(w.steps[0].Unknown)
	}
	git := preview.Git{Steps: w.steps}
	return preview.Builtin(sharpened(script, git), git)
}

func isKnown(step preview.GitStep) bool { return step.Unknown == "" }

func (w *walk) follow(ctx context.Context, command shell.Command) {
	call := gitCallOf(command)
	var err error
	switch {
	case call.isStep():
		err = w.step(ctx, call)
	case call.subcommand == "fetch":
		w.fetched = true
	case command.Program == "gh" && len(command.Args) > 1 && slices.Contains(ghMoves, command.Args[1]):
		err = doesFirst("runs gh " + clip(strings.Join(command.Args[:2], " ")))
	case !command.Changes:
	case call.subcommand == "add", call.subcommand == "checkout", call.subcommand == "switch":
		err = w.prepare(ctx, call)
	case command.Program == "git":
		err = runsFirst(call)
	case !command.Wrapper && !slices.Contains(w.earlier, command.Program):
		w.earlier = append(w.earlier, command.Program)
	}
	if w.spoiled == nil {
		w.spoiled = err
	}
}

func runsFirst(call gitCall) error { return doesFirst("runs git " + clip(call.subcommand)) }

func doesFirst(what string) error {
	return fmt.Errorf("the command %s first, and what that leaves is not known yet", what)
}

// open returns the repository of a call, and what would have been done to it by then.
func (w *walk) open(ctx context.Context, call gitCall) (*repository, *pending, error) {
	if call.obscure != nil {
		return nil, nil, call.obscure
	}
	if w.spoiled != nil {
		return nil, nil, w.spoiled
	}
	r, err := openRepository(ctx, call.dir)
	if err != nil {
		return nil, nil, err
	}
	if w.pending[r.top] == nil {
		w.pending[r.top] = &pending{}
	}
	return r, w.pending[r.top], nil
}

// prepare notes a git add, or the start of a new branch where HEAD is.
func (w *walk) prepare(ctx context.Context, call gitCall) error {
	r, before, err := w.open(ctx, call)
	if err != nil {
		return err
	}
	if call.subcommand == "add" {
		o, err := addSyntax.parse("add", call.words)
		if o.operands != nil || o.has("-A") || o.has("-u") {
			before.adds = append(before.adds, selection{r, o.operands, !o.has("-u"), o.has("-f")})
		}
		return err
	}
	o, err := branchSyntax.parse(call.subcommand, call.words)
	name := o.given["-b"]
	if err != nil || o.operands != nil || name.text == "" || name.computed || before.unmade > 0 {
		return runsFirst(call)
	}
	before.newBranch = name.text
	return nil
}

// step previews a commit or a push. Its error is what spoils the steps after it.
func (w *walk) step(ctx context.Context, call gitCall) error {
	step := preview.GitStep{Command: call.subcommand}
	r, before, err := w.open(ctx, call)
	if err == nil && call.subcommand == "commit" {
		err = w.commit(ctx, r, before, call.words, &step)
	} else if err == nil {
		err = w.push(ctx, r, before, call.words, &step)
	}
	if err != nil {
		w.steps = append(w.steps, preview.GitStep{Command: call.subcommand, Unknown: err.Error()})
		if errors.Is(err, errSecondCommit) { // it is one more to push all the same
			return nil
		}
		return runsFirst(call)
	}
	step.Repository = r.top
	if w.earlier != nil {
		const note = "The command runs %s before git %s, which may change what is listed."
		step.Notes = append(step.Notes, fmt.Sprintf(note, clip(strings.Join(w.earlier, ", ")), call.subcommand))
	}
	w.steps = append(w.steps, step)
	return nil
}

// sharpened returns the summary and risks that replace those of the script's text, which must lose nothing by it.
func sharpened(script *shell.Script, git preview.Git) policy.BuiltinPreview {
	about := policy.BuiltinPreview{Kind: preview.KindGit}
	whole := !slices.ContainsFunc(git.Steps, func(step preview.GitStep) bool { return !isKnown(step) })
	onlyGit, keepRisks := whole, !whole
	for _, command := range script.Commands {
		call := gitCallOf(command)
		onlyGit = onlyGit && (call.isStep() || call.subcommand == "add" || !command.Changes && !command.External)
		keepRisks = keepRisks || command.Destructive && command.External && !call.isStep()
	}
	writes := func(file reading.File) bool { return file.Use == reading.Writes || file.Use == reading.Deletes }
	if onlyGit && !slices.ContainsFunc(script.Files, writes) {
		about.Summary = git.Summary()
	}
	for _, step := range git.Steps {
		for _, update := range step.Updates {
			if text := update.Risk(); text != "" {
				about.Risks = append(about.Risks, reading.Risk{Kind: reading.RewritesHistory, Text: text})
			}
		}
	}
	for _, risk := range script.Risks {
		if keepRisks && risk.Kind == reading.RewritesHistory {
			about.Risks = append(about.Risks, risk)
		}
	}
	return about
}

func clip(text string) string { return phrase.Clip(text, 100) }
