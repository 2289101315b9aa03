package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
)

// Check compiles every expression of a file. Its error is config.Problems.
func Check(src *config.Source) (*Policy, error) {
	p, err := Compile(src.File)
	if err != nil {
		return nil, config.Problems{src.Problem(nil, err.Error(), "")}
	}
	var problems config.Problems
	check := func(expressions placedExpressions, at ...string) {
		for _, e := range expressions {
			if path := slices.Concat(at, e.keys); e.compile() != nil {
				message := fmt.Sprintf("%s is not a valid expression: %v", path[len(path)-1], e.err)
				problems = append(problems, src.Problem(path, message, e.fix()))
			}
		}
	}
	for _, r := range p.rules {
		check(r.placed(), "rules", r.Name)
		if r.Despite != nil && r.when != nil && r.when.compile() == nil && !r.when.bounds() {
			problems = append(problems, src.Problem([]string{"rules", r.Name, "when"},
				"despite needs a when that bounds the call, and this one holds whatever the call is",
				`say where it may reach, as in args.branch.startsWith("agent/"), or remove despite`))
		}
	}
	for _, l := range p.limits {
		check(l.placed, "limits", l.Name)
	}
	checkFleet(src, check)
	for name, server := range src.Servers {
		for entry, tool := range server.Tools {
			check(p.entryExpressions(tool).placed, "servers", name, "tools", entry)
		}
	}
	if problems != nil {
		return nil, problems.Sorted()
	}
	return p, nil
}

func (e *expression) fix() string {
	name, undeclared := strings.CutPrefix(e.err.Error(), "undeclared reference to ")
	switch {
	case !undeclared:
		return `write CEL, such as args.amount <= 1000 && args.currency == "EUR"`
	case slices.Contains(ruleVariables, strings.Trim(name, "'")) && (e.use == fleetCondition || e.use == fleetValue):
		return "that depends on each laptop's own policy; the variables here are " + strings.Join(fleetVariables, ", ")
	case len(variablesOf[e.use]) > 1:
		return config.DidYouMean(strings.Trim(name, "'"), variablesOf[e.use], "put text in quotes; the variables are "+strings.Join(variablesOf[e.use], ", "))
	}
	return `the only variable here is args; fixed text needs quotes of its own, as in '"text"'`
}

// ToolSchemas are the JSON Schemas of a pinned tool. Either may be nil.
type ToolSchemas struct{ Input, Output wire.Value }

// CheckTools reports the tools and fields that the file names for a server but
// that the server does not have. schemas holds all of its tools.
func CheckTools(src *config.Source, server string, schemas map[string]ToolSchemas) config.Problems {
	p, err := Compile(src.File)
	if err != nil {
		return config.Problems{src.Problem(nil, err.Error(), "")}
	}
	c := &toolChecker{src: src, policy: p, server: server, schemas: schemas, tools: slices.Sorted(maps.Keys(schemas))}
	for _, r := range p.rules {
		c.checkRule(r)
	}
	for _, l := range p.limits {
		tools := c.checkTargets([]string{"limits", l.Name, "tools"}, l.Tools)
		c.checkExpressions([]string{"limits", l.Name}, l.placed, tools, nil)
	}
	governed := map[string][]string{}
	for _, tool := range c.tools {
		_, entries := src.Servers[server].Tool(tool)
		for _, entry := range entries {
			governed[entry] = append(governed[entry], tool)
		}
	}
	for entry, tool := range src.Servers[server].Tools {
		c.checkEntry(entry, tool, governed[entry])
	}
	return c.problems.Sorted()
}

// CheckRule is CheckTools for one rule, so schemas need hold only the tools that it names, and their previews.
func (p *Policy) CheckRule(name, server string, schemas map[string]ToolSchemas) config.Problems {
	c := &toolChecker{src: &config.Source{File: p.File}, policy: p, server: server, schemas: schemas}
	c.tools = slices.Sorted(maps.Keys(schemas))
	for _, r := range p.rules {
		if r.Name == name {
			c.checkRule(r)
		}
	}
	return c.problems
}

type toolChecker struct {
	src      *config.Source
	policy   *Policy
	server   string
	schemas  map[string]ToolSchemas
	tools    []string
	problems config.Problems
}

func (c *toolChecker) checkRule(r rule) {
	tools := c.checkTargets([]string{"rules", r.Name, string(r.Verdict)}, r.Tools)
	c.checkExpressions([]string{"rules", r.Name}, r.placed(), tools, nil)
}

func (c *toolChecker) failTool(path []string, name string) {
	c.problems = append(c.problems, c.src.Problem(path, fmt.Sprintf("server %q has no tool %q", c.server, name),
		config.DidYouMean(name, c.tools, "`writehold pins` lists its tools")))
}

// checkTargets returns the tools whose fields an expression about the targets must keep to.
func (c *toolChecker) checkTargets(path, targets []string) (tools []string) {
	elsewhere := false // the field may be one of another server's tools, or a request's
	for _, target := range targets {
		for other := range c.src.Servers {
			_, named := c.src.ToolGlob(target, other)
			elsewhere = elsewhere || named && other != c.server
		}
		glob, ok := c.src.ToolGlob(target, c.server)
		if !ok || config.NamesMethod(glob) {
			elsewhere = true
			continue
		}
		matching := slices.DeleteFunc(slices.Clone(c.tools), func(tool string) bool { return !config.Match(glob, tool) })
		if len(matching) == 0 && glob != "*" && target == c.server+"."+glob {
			c.failTool(append(slices.Clip(path), target), glob)
		}
		tools = append(tools, matching...)
	}
	if elsewhere {
		return nil
	}
	return tools
}

func (c *toolChecker) checkEntry(entry string, tool config.Tool, tools []string) {
	at := func(more ...string) []string { return append([]string{"servers", c.server, "tools", entry}, more...) }
	if tools == nil {
		if !config.IsGlob(entry) {
			c.failTool(at(), entry)
		}
		return
	}
	for _, name := range tool.Show {
		if describingField(tool, name) == "" {
			c.checkField(at("show", name), shownField(name), tools)
		}
	}
	for _, name := range tool.Scope {
		c.checkField(at("scope", name), shownField(name), tools)
	}
	if tool.CallID != "" {
		for _, name := range tools { // each of them is sent it
			c.checkField(at("call_id"), field{"args", tool.CallID}, []string{name})
		}
	}
	// checkRead checks the tool and the arguments' names of a preview, a probe or an undo.
	checkRead := func(key, read string, args map[string]string) {
		if _, ok := c.schemas[read]; !ok {
			c.failTool(at(key, "tool"), read)
		}
		for name := range args {
			c.checkField(at(key, "args", name), field{"args", name}, []string{read})
		}
	}
	if tool.Preview != nil && tool.Preview.Tool != "" {
		checkRead("preview", tool.Preview.Tool, tool.Preview.Args)
	}
	if _, known := c.schemas[tool.RowsFrom]; tool.RowsFrom != "" && !known {
		c.failTool(at("rows_from"), tool.RowsFrom)
	}
	var probe []string
	if tool.Reconcile != nil {
		checkRead("reconcile", tool.Reconcile.Tool, tool.Reconcile.Args)
		probe = []string{tool.Reconcile.Tool}
	}
	if tool.Undo != nil && tool.Undo.Tool != "" {
		checkRead("undo", tool.Undo.Tool, tool.Undo.Args)
		for _, name := range tool.Undo.Restore {
			c.checkField(at("undo", "restore", name), field{"args", name}, tools)
			c.checkField(at("undo", "restore", name), field{"args", name}, []string{tool.Undo.Tool})
		}
	}
	c.checkExpressions(at(), c.policy.entryExpressions(tool).placed, tools, probe)
}

// checkExpressions looks for the fields of a call among tools, and for those of a result in the probe's tool.
func (c *toolChecker) checkExpressions(at []string, expressions placedExpressions, tools, probe []string) {
	for _, e := range expressions {
		owners := map[string][]string{"args": tools, "preview": tools, "result": probe}
		if e.keys[0] == "undo" {
			owners["result"] = tools
		}
		for _, f := range e.reads() {
			c.checkField(slices.Concat(at, e.keys), f, owners[f[0]])
		}
	}
}

// checkField passes if any of the tools has the field.
func (c *toolChecker) checkField(path []string, f field, tools []string) {
	if len(tools) == 0 {
		return
	}
	missing, names := f[:1], []string(nil)
	for _, tool := range tools {
		text, picked := c.schemas[tool].Input, field(nil)
		if f[0] == "result" {
			text = c.schemas[tool].Output
		}
		if f[0] == "preview" {
			entry, _ := c.src.Servers[c.server].Tool(tool)
			if c.policy.Tool(c.server, tool).HasBuiltinPreviews() || entry.Preview != nil && entry.Preview.Take != "" {
				return // no schema describes it
			}
			if entry.Preview == nil {
				continue
			}
			text, picked = c.schemas[entry.Preview.Tool].Output, pickedField(entry.Preview.Pick)
		}
		schema, _ := wire.Decode(text) // a schema that cannot be read may have any field
		lacking, there := lacks(schema, slices.Concat(f[:1], picked, f[1:]))
		if lacking == nil {
			return
		}
		if len(lacking) > 1+len(picked) {
			lacking = slices.Delete(lacking, 1, 1+len(picked))
		}
		if len(lacking) > len(missing) {
			missing, names = lacking, nil
		}
		if len(lacking) == len(missing) {
			names = append(names, there...)
		}
	}
	subject := fmt.Sprintf("%q has no", tools[0])
	if len(tools) > 1 {
		subject = "none of the matching tools has a"
	}
	message, fix := fmt.Sprintf("%s field %s", subject, missing), "remove it"
	if len(missing) == 1 {
		message, fix = subject+" preview", "add preview: to the tool's entry"
	} else if len(names) > 0 {
		names = slices.Compact(slices.Sorted(slices.Values(names)))
		fix = config.DidYouMean(missing[len(missing)-1], names, "the fields there are "+strings.Join(names, ", "))
	}
	c.problems = append(c.problems, c.src.Problem(path, message, fix))
}

// pickedField is the way from a preview tool's result to the item that is picked.
func pickedField(pick config.Pick) field {
	if pick.Where == "" {
		return nil
	}
	return append(strings.FieldsFunc(pick.From, func(r rune) bool { return r == '.' }), anyElement)
}
