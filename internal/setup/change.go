package setup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/trial"
	"github.com/writehold/writehold/internal/setup/preset"
	"github.com/writehold/writehold/internal/store"
)

// A Change is a policy that is about to be signed. Every new revision comes
// into force through one, whether from init, apply, pins accept or an inbox.
type Change struct {
	InForce *authority.Snapshot // what the signer is shown it against
	File    *config.File
	Ended   []*grant.View // set by Sign: the grants and exceptions that the change concerned, and so ended
	Left    []Departure   // set by Sign: the people whom it removed

	// AtGateway, if set, takes the signed change in place of Enact.
	AtGateway func(*authority.Proposal) error

	path         string
	onDisk, text []byte // equal if the file already says it
}

// ChangeTo returns the change to a file that a person has written themselves.
func ChangeTo(file *config.File, inForce *authority.Snapshot) *Change {
	return &Change{InForce: inForce, File: file}
}

// An Edit is an addition to the policy that writehold proposes.
type Edit struct {
	Lines string // the same addition, for a person to put in the file by hand

	apply func(*policyFile) error
}

// ByHand says how an Edit's Lines are put in force. Under --trust-config saving the file does that.
func ByHand(trustConfig bool) string {
	const merge = "Merge these lines into the policy file. Where it has one of their keys already, " +
		"put what follows under that key, and do not repeat it."
	if trustConfig {
		return merge
	}
	return merge + " Then an admin runs `writehold apply`."
}

// RuleEdit returns the edit that adds a rule, below a comment.
func RuleEdit(rule config.Rule, comment string) Edit {
	return RulesEdit([]preset.Rule{{Rule: rule, Comment: comment}})
}

// RulesEdit returns the edit that adds several.
func RulesEdit(rules []preset.Rule) Edit {
	lines := ""
	for _, r := range rules {
		lines += ruleYAML(preset.Rule{Rule: r.Rule})
	}
	return Edit{Lines: "rules:\n" + indented(lines, "  "), apply: func(f *policyFile) error { return f.addRules(rules) }}
}

// Patch returns the edit as a diff of the file at path as it stands, for patch or git apply in the file's folder.
func (e Edit) Patch(path string) (string, error) {
	onDisk, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	edited, err := e.of(path, onDisk)
	if err != nil {
		return "", err
	}
	name := filepath.Base(path)
	return udiff.Unified("a/"+name, "b/"+name, string(onDisk), string(edited.text)), nil
}

// Propose returns the change that the edit makes to the policy file at path, and writes nothing.
// Whoever signs it signs the edit alone, so it fails if the file differs in any other way from what is in force.
func (e Edit) Propose(path string, inForce *authority.Snapshot) (*Change, error) {
	if inForce.TrustConfig {
		return nil, errors.New("under --trust-config the file is the authority, and writehold does not edit it")
	}
	onDisk, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the policy file is not on this machine")
	} else if err != nil {
		return nil, err
	}
	source, err := config.Parse(path, onDisk)
	if err != nil {
		return nil, fmt.Errorf("%s has mistakes, which `writehold policy check` lists", path)
	}
	c := &Change{InForce: inForce, File: source.File, path: path, onDisk: onDisk, text: onDisk}
	if !c.IsInForce() {
		// The file may be waiting for a further admin's signature on this very edit.
		same, err := e.of(path, []byte(inForce.File.YAML()))
		if err != nil || !bytes.Equal(same.Canonical(), source.Canonical()) {
			return nil, fmt.Errorf("%s has other edits that are not in force; review those with `writehold apply`", path)
		}
		return c, nil
	}
	edited, err := e.of(path, onDisk)
	if err != nil {
		return nil, err
	}
	c.File, c.text = edited.File, edited.text
	return c, nil
}

// of returns text with the edit made, if that is a sound policy.
func (e Edit) of(path string, text []byte) (*policyFile, error) {
	source, err := config.Parse(path, text)
	if err != nil {
		return nil, err
	}
	f := &policyFile{text, source}
	if err := e.apply(f); err != nil {
		return nil, err
	}
	_, err = policy.Check(f.Source)
	return f, err
}

// Revision names the policy that the change puts in force.
func (c *Change) Revision() string { return config.Revision(c.File.Canonical()) }

// IsInForce reports whether there is nothing to sign.
func (c *Change) IsInForce() bool { return c.Revision() == c.InForce.Revision }

// Admins returns the policy whose admins sign the change.
func (c *Change) Admins() *config.File {
	if c.InForce.Anchor == "" {
		return c.File
	}
	return c.InForce.File
}

// Diff compares the meaning of the two policies, so no comment or layout can hide a difference.
func (c *Change) Diff() string { return Diff("in force", c.InForce.Revision, c.InForce.File, c.File) }

// Diff is Change.Diff from a revision that goes by another label.
func Diff(label, revision string, before, after *config.File) string {
	own := "the file (" + phrase.Short(config.Revision(after.Canonical())) + ")"
	return udiff.Unified(label+" ("+phrase.Short(revision)+")", own, before.YAML(), after.YAML())
}

// ObserveText tells a signer what is observed under the change, and is "" if nothing is, before or after.
func (c *Change) ObserveText() string {
	now := call.Now()
	switch observing := c.File.Observing(now); {
	case c.File.ObservesLonger(c.InForce.File, now):
		return "This loosens the policy. " + observing.String()
	case observing == nil && c.InForce.Observing() != nil:
		return "This ends observing. Calls that no rule allows will ask again."
	default:
		return observing.String()
	}
}

// RetentionText warns a signer if the change erases payloads that are stored, and is "" otherwise.
func (c *Change) RetentionText() string {
	now, before := c.File.Retention, c.InForce.File.Retention
	less := now.Usual() < before.Usual() || now.Bytes() < before.Bytes()
	for name, server := range c.File.Servers {
		for glob, tool := range server.Tools {
			was := c.InForce.File.Servers[name].Tools[glob].Retain
			less = less || cmp.Or(time.Duration(tool.Retain), now.Usual()) < cmp.Or(time.Duration(was), before.Usual())
		}
	}
	if !less || c.InForce.Anchor == "" {
		return ""
	}
	return "This shortens retention. Stored arguments, results and undo copies that no longer fit it are erased " +
		"at once. To keep them, run `writehold backup` first."
}

// ReplacementText says how the file looks like another policy and not an edit of the one in force, or cuts off
// the hooks of agents. It is "" otherwise.
func (c *Change) ReplacementText() string {
	before := c.InForce.File
	var sentences, hooked []string
	kept := false
	for _, name := range slices.Sorted(maps.Keys(before.Servers)) {
		after, stays := c.File.Servers[name]
		kept = kept || stays
		if before.Servers[name].Intents && !after.Intents {
			hooked = append(hooked, name)
		}
	}
	if len(before.Servers) > 0 && !kept {
		sentences = append(sentences, "The file has none of the servers of the policy in force.")
	}
	if len(hooked) > 0 {
		sentences = append(sentences, "It cuts off the hooks of "+strings.Join(hooked, ", ")+
			": every call that they ask about will be refused, reads too.")
	}
	return strings.Join(sentences, " ")
}

// What a person who is about to sign waits for a replay, and is shown of it.
const (
	replayTime    = 3 * time.Second
	replayChanges = 20
)

// Replay returns what the change would have done to the retained calls, or if sees is set, to those that it picks.
func (c *Change) Replay(ctx context.Context, r store.Reader, sees func(*call.Call) bool) (*trial.Replay, error) {
	edited, err := policy.Compile(c.File)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, replayTime)
	defer cancel()
	if sees != nil {
		return trial.CompareAmong(ctx, r, c.InForce, edited, replayChanges, sees)
	}
	return trial.Compare(ctx, r, c.InForce, edited, replayChanges)
}

// Sign saves the file and puts it in force. If more admins must sign, the file stays
// saved for them and the error is an *authority.Shortfall. After any other, it is as it was.
func (c *Change) Sign(service approval.Service, signer signature.Signer) error {
	if !c.Admins().IsAdmin(signer.Approver) && !bytes.Equal(c.text, c.onDisk) {
		return fmt.Errorf("%s is no admin, so the policy file was not changed", signer.Approver)
	}
	if err := c.save(); err != nil {
		return err
	}
	p, err := c.signed(service.Authority, signer)
	if err == nil && c.AtGateway != nil {
		err = c.AtGateway(p)
	} else if err == nil {
		err = c.Enact(service, p)
	}
	_, short := errors.AsType[*authority.Shortfall](err)
	if err == nil || short {
		return err
	}
	if now, unknown := service.Authority.Refresh(); unknown == nil && now.Revision == c.Revision() {
		return err // what failed came afterwards
	}
	return errors.Join(err, c.replace(c.text, c.onDisk))
}

// Enact puts the change in force as it was signed, and ends what it overtakes.
func (c *Change) Enact(service approval.Service, p *authority.Proposal) error {
	before, _ := grant.Service(service).List() // a damaged grant must not keep a better policy out
	if err := service.Authority.Put(p); err != nil {
		return err
	}
	c.Left = endLeavers(service, c.InForce, c.File, before)
	after, _ := grant.Service(service).List()
	c.Ended = slices.DeleteFunc(after, func(g *grant.View) bool {
		stood := func(old *grant.View) bool { return old.ID == g.ID && old.State != grant.Lapsed }
		return g.State != grant.Lapsed || !slices.ContainsFunc(before, stood)
	})
	if err := service.Review(); err != nil {
		return fmt.Errorf("the policy is in force, but the waiting calls could not be reviewed: %w", err)
	}
	return nil
}

// EndedText is a further sentence about Ended, or nothing.
func (c *Change) EndedText() string {
	if len(c.Ended) == 0 {
		return ""
	}
	return " That ended " + phrase.Count(len(c.Ended), "grant") + ", which `writehold grant list` shows."
}

func (c *Change) save() error { return c.replace(c.onDisk, c.text) }

// replace leaves alone a file that somebody has edited meanwhile.
func (c *Change) replace(old, text []byte) error {
	if bytes.Equal(old, text) {
		return nil
	}
	if err := c.holds(old); err != nil {
		return err
	}
	return atomicfile.Save(c.path, text)
}

func (c *Change) holds(text []byte) error {
	if now, _ := os.ReadFile(c.path); !bytes.Equal(now, text) {
		return fmt.Errorf("%s was edited meanwhile, so nothing was changed; look at it, and try again", c.path)
	}
	return nil
}

func (c *Change) signed(a *authority.Authority, signer signature.Signer) (p *authority.Proposal, err error) {
	if c.InForce.Anchor == "" { // there may have been no store when it was proposed
		c.InForce, err = a.Refresh()
		if err != nil {
			return nil, err
		}
		if c.InForce.Anchor != "" {
			return nil, errors.New("another policy took effect meanwhile; look at it, and try again")
		}
	}
	p = c.InForce.NextPlace().Propose(c.File)
	if c.IsInForce() {
		return p, nil // a passkey's owner is not troubled for nothing
	}
	return p, p.Sign(signer)
}

// putInForce is Sign for init, which saves the file itself.
func (c *Change) putInForce(a *authority.Authority, signer signature.Signer) error {
	p, err := c.signed(a, signer)
	if err != nil {
		return err
	}
	return a.Put(p)
}
