package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
)

// Cases are the tests of a policy, from writehold.test.yaml.
type Cases struct {
	Path     string
	Defaults Setting
	Cases    []Case
}

// A Case is one call, or a sequence of calls in one run.
type Case struct {
	Name string
	Setting
	Steps []Step

	lone Step // written in the case itself
}

// A Setting is the circumstances of a call. An empty field inherits: step,
// then case, then the file's defaults.
type Setting struct {
	Agent, For  string
	Groups      []string
	Time        time.Time
	Labels      []call.Label
	Seen, Roots []string
	Confined    *bool
}

// A Step is one call, and what is expected of it.
type Step struct {
	Line int
	Setting
	Tool          string // server.tool
	Unlisted      bool   // the policy is not meant to know it
	After         Duration
	Package, Host string // of its server, for a baseline, in place of the launch's
	Approved      bool   // people let it through if it is held
	Expect        Expectation

	Args, Preview                 wire.Value
	PreviewMissing, PreviewFailed bool
	Undoable                      *bool // of a tool whose entry has no undo to tell by
}

// An Expectation is met by a call that fits each field that is set.
type Expectation struct {
	Verdict call.Verdict
	Code    call.Code
	Rules   []string // rules, limits or built-in causes that are behind the verdict
	Needs   []Demand // all that the held call needs. An empty field of one is not compared
}

// LoadCases reads the cases at path. A missing file is fs.ErrNotExist.
func LoadCases(path string) (*Cases, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return ParseCases(path, data)
}

// ParseCases checks the form of data, which messages call name. Its error is always Problems.
func ParseCases(name string, data []byte) (*Cases, error) {
	r := &reader{file: name}
	root := r.root(data)
	if root == nil {
		return nil, r.problems
	}
	cases := casesShape.read(r, root)
	cases.Path = name
	if cases.Cases == nil && r.problems == nil {
		r.fail(0, "the file has no cases, so it tests nothing", "list them under cases:, each with name, tool, args and expect")
	}
	if r.problems != nil {
		return nil, r.problems.Sorted()
	}
	return &cases, nil
}

var casesShape = object(func(k *keys, c *Cases) {
	field(k, "defaults", "The setting of every case.", object(settingKeys), &c.Defaults)
	field(k, "cases", "The cases. None affects another.", list(shape[Case]{read: readCase}), &c.Cases)
})

func settingKeys(k *keys, s *Setting) {
	field(k, "agent", "The agent's name.", text, &s.Agent)
	field(k, "for", "The person it acts for.", text, &s.For)
	field(k, "groups", "The groups that a token gives that person.", textList, &s.Groups)
	field(k, "time", "When the call is made.", moment, &s.Time)
	field(k, "labels", "What the run has read.", overriding(list(oneOf(call.Untrusted, call.Private))), &s.Labels)
	field(k, "seen", "The counterparties that have been seen.", overriding(list(verbatim)), &s.Seen)
	field(k, "roots", "The folders that the host works in.", overriding(textList), &s.Roots)
	field(k, "confined", "The agent runs under exec.", pointer(boolean), &s.Confined)
}

func callKeys(k *keys, s *Step) {
	field(k, "tool", "server.tool", text, &s.Tool)
	field(k, "unlisted", "The policy is not meant to know the tool.", boolean, &s.Unlisted)
	field(k, "package", "The server's package, for a baseline's rules.", text, &s.Package)
	field(k, "host", "The server's host, for a baseline's rules.", text, &s.Host)
	field(k, "args", "The arguments.", anyJSON, &s.Args)
	field(k, "preview", "The preview, as rules see it.", anyJSON, &s.Preview)
	field(k, "preview_missing", "What the call writes does not exist yet.", boolean, &s.PreviewMissing)
	field(k, "preview_failed", "The preview could not be fetched.", boolean, &s.PreviewFailed)
	field(k, "undoable", "Whether the call can be undone, if the tool's entry does not say.", pointer(boolean), &s.Undoable)
	field(k, "expect", "A verdict, or verdict, code, rule and who must approve.", expectationShape, &s.Expect)
}

var verdictShape = oneOf(call.Allow, call.Ask, call.Deny)

// A writtenExpectation may have its one demand beside the verdict, as a rule does.
type writtenExpectation struct {
	Expectation
	lone Demand
}

var writtenExpectationShape = orShort(object(func(k *keys, e *writtenExpectation) {
	field(k, "verdict", "The verdict.", verdictShape, &e.Verdict)
	field(k, "code", "What the agent is answered.", oneOf(call.CodeApprovalPending, call.CodePolicyDenied,
		call.CodeLimitExceeded, call.CodeDuplicate, call.CodeAutonomyExceeded, call.CodeGuardrail), &e.Code)
	field(k, "rule", "What is behind the verdict.", filled(textList), &e.Rules)
	demandKeys(k, &e.lone)
	field(k, "needs", "Approvers and quorum, for each of several demands.", filled(list(object(demandKeys))), &e.Needs)
}), verdictShape, func(e *writtenExpectation) *call.Verdict { return &e.Verdict })

var expectationShape = shape[Expectation]{schema: writtenExpectationShape.schema, read: func(r *reader, n *node) Expectation {
	known := len(r.problems)
	e := writtenExpectationShape.read(r, n)
	empty := Demand{}.Equal
	switch {
	case len(r.problems) > known:
	case e.Needs != nil && !empty(e.lone):
		r.fail(n.line, "this call expects both needs and approvers or quorum", "list every demand under needs")
	case slices.ContainsFunc(e.Needs, empty):
		r.fail(n.line, "an item of needs is empty", "write it like {approvers: finance, quorum: 2}")
	case !empty(e.lone):
		e.Needs = []Demand{e.lone}
	}
	if e.Needs != nil && cmp.Or(e.Verdict, call.Ask) != call.Ask {
		r.fail(n.line, "only a call that asks needs approvers", "expect the verdict ask, or remove who must approve")
	}
	if e.Needs != nil {
		e.Verdict = call.Ask
	}
	return e.Expectation
}}

var stepShape = object(func(k *keys, s *Step) {
	callKeys(k, s)
	settingKeys(k, &s.Setting)
	field(k, "after", "How long after the step before.", durationOrZero, &s.After)
	field(k, "approved", "People let it through.", boolean, &s.Approved)
})

var caseShape = object(func(k *keys, c *Case) {
	field(k, "name", "What the case shows.", text, &c.Name)
	field(k, "steps", "Calls in one run.", filled(list(shape[Step]{read: readStep})), &c.Steps)
	callKeys(k, &c.lone)
	settingKeys(k, &c.Setting)
}).requiring("name")

func readCase(r *reader, n *node) Case {
	known := len(r.problems)
	c := caseShape.read(r, n)
	if c.Steps == nil {
		c.Steps = []Step{r.finishStep(c.lone, n, known)}
		return c
	}
	for _, k := range keysOf(callKeys, new(Step)) {
		if stray := n.child(k.name); stray != nil {
			r.fail(stray.line, fmt.Sprintf("a case with steps has no %s of its own", k.name), "move it into a step")
		}
	}
	return c
}

func readStep(r *reader, n *node) Step {
	known := len(r.problems)
	return r.finishStep(stepShape.read(r, n), n, known)
}

// finishStep is silent if reading the step has added to the known problems,
// since a misspelt key would be reported again as missing.
func (r *reader) finishStep(s Step, n *node, known int) Step {
	s.Line = n.line
	switch {
	case len(r.problems) > known:
	case s.Tool == "":
		r.fail(n.line, "this call has no tool", "add tool: server.tool")
	case s.Expect.Verdict == "" && s.Expect.Code == "" && s.Expect.Rules == nil:
		r.fail(n.line, "this call expects nothing", "add expect: allow, ask or deny")
	case s.Args != nil && s.Args.Kind() != '{':
		r.fail(n.child("args").line, "args must hold keys and values", "write it like {amount: 5}, or remove it")
	}
	return s
}

// overriding keeps an empty list apart from one that is left out.
func overriding[T any](items shape[[]T]) shape[[]T] {
	return then(items, func(items []T) []T { return append([]T{}, items...) })
}

var moment = single(anyScalar, "a time with its zone", func(s string) (time.Time, string) {
	t, ok := phrase.ParseTime(s, nil)
	if !ok {
		return t, "write it like 2030-01-02T15:04:05Z or 2030-01-02T15:04:05+01:00"
	}
	return t, ""
})

var (
	jsonNumber = lazyregexp.Compile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)
	yamlNumber = lazyregexp.Compile(`^[+-]?(0[xob][\da-fA-F_]+|(\d[\d_]*\.?[\d_]*|\.\d+)([eE][+-]?\d+)?)$`)
)

var anyJSON = shape[wire.Value]{read: readJSON, schema: schema{}}

// readJSON returns a value as JSON. Numbers keep their digits.
func readJSON(r *reader, n *node) wire.Value {
	switch word := strings.ToLower(n.text); {
	case n.form == null:
		return wire.Value("null")
	case n.form == mapping:
		var members wire.Object
		for _, child := range n.children {
			members = append(members, wire.Member{Name: child.key, Value: readJSON(r, child)})
		}
		return members.Value()
	case n.form == sequence:
		var items []wire.Value
		for _, child := range n.children {
			items = append(items, readJSON(r, child))
		}
		return wire.Array(items...)
	case !n.plain:
	case slices.Contains([]string{"true", "false"}, word), jsonNumber().MatchString(word):
		return wire.Value(word)
	case yamlNumber().MatchString(n.text):
		r.fail(n.line, fmt.Sprintf("%s in %s could be a number or text", n.text, n.key), "write a number as JSON does, or put text in quotes")
	}
	return wire.String(n.text)
}
