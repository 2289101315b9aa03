package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A side is whose figure is taken.
type side int

const (
	ours      side = iota
	base           // what writehold is compared with: the bare relay, unless a row says otherwise
	firstPeer      // and one more for each further peer
)

// A measure takes one figure.
type measure func(ctx context.Context, r *rig, s side) (float64, error)

// The tables, which -rows takes as well as the names of rows.
const targets, inputs, waits = "targets", "inputs", "waits"

// A row is one line of a table.
type row struct {
	table, name, title, unit string
	measure                  measure
	alone                    bool    // it is compared with nothing
	atLeast                  bool    // the target is a floor, not a ceiling
	ratio                    bool    // the target is for the ratio to the base
	target                   float64 // 0 for none
	peers                    bool    // peers are measured too
	needs                    string  // a flag without which it is left out
}

// A size is how much there is of everything that can grow.
type size struct{ rules, tools, pending, records, servers, lines, revisions int }

var largeSize = size{rules: 1000, tools: 2000, pending: 10_000, records: 1_000_000, servers: 50, lines: 20_000, revisions: 50}

func (z size) tenth() size {
	part := func(n int) int { return max(1, n/10) }
	return size{part(z.rules), part(z.tools), part(z.pending), part(z.records), part(z.servers), part(z.lines), part(z.revisions)}
}

func (z size) String() string {
	return fmt.Sprintf("%s rules, %s tools, %s pending and %s records", grouped(z.rules), grouped(z.tools), grouped(z.pending), grouped(z.records))
}

// spread has all the tools, and rules that each name one of them.
func (z size) spread(name string) setting {
	s := setting{name: fmt.Sprint(name, "-", z.rules), tools: madeUpTools(0, z.tools)}
	s.rest = numbered(z.rules, func(i int) string {
		return fmt.Sprintf("allow: http.%s, when: args.amount <= %d", s.tools[i%z.tools].name, i)
	})
	return s
}

// full has everything at once.
func (z size) full() setting {
	s := z.spread("full")
	s.pending, s.records = z.pending, z.records
	return s
}

// numbered returns the rules that bring a policy to n. None matches the act that is measured.
func numbered(n int, rule func(i int) string) string {
	const inPlainPolicy = 3
	var rules strings.Builder
	for i := inPlainPolicy; i < n; i++ {
		fmt.Fprintf(&rules, "  - {name: r%d, %s}\n", i, rule(i))
	}
	return rules.String()
}

func allRows(o options) []row {
	into := func(table string, rows []row) []row {
		for i := range rows {
			rows[i].table = table
		}
		return rows
	}
	return slices.Concat(into(targets, targetRows(o.size)), into(targets, egressRows()),
		into(inputs, inputRows(o.corpus)), into(waits, waitRows(o.size)),
		into(hooked, hookRows()), into(boxed, execRows(o)))
}

const largeMessage = 256 << 10

var (
	reads     = overHTTP(32, plain("read", 100))
	acts      = overHTTP(32, plain("write", 100))
	oneReader = overStdio(1, plain("read", 100))
)

func targetRows(z size) []row {
	rate := func(name, title string, m measure, floor float64, peers bool) row {
		return row{name: name, title: title, unit: "calls/s", measure: m, ratio: true, atLeast: true, target: floor, peers: peers}
	}
	burdened := func(name, title string, s setting, w workload) row {
		return row{name: name, title: title + " †", unit: "µs", measure: burden(s, w), ratio: true, target: 1.2}
	}
	onItsTool := func(name, form string) setting {
		return setting{name: name, rest: numbered(z.rules, func(i int) string { return fmt.Sprintf(form, i) })}
	}
	full, rules := z.full(), "Time per act, "+grouped(z.rules)+" rules "
	return []row{
		{name: "p50", title: "p50 of a read, 1 caller", unit: "µs", measure: latency(overHTTP(1, plain("read", 100))), ratio: true, target: 1.3, peers: true},
		{name: "p50-stdio", title: "p50 of a read, stdio, 1 caller", unit: "µs", measure: latency(oneReader), ratio: true, target: 1.6},
		rate("read", "Read, 100 B, 32 callers", throughput(reads), 0.85, true),
		rate("read-trusted", "Read, 100 B, 32 callers, under `--trust-config`",
			inSetting(setting{name: "trusted", trustConfig: true}, throughput(reads)), 0.85, false),
		rate("act", "Allowed act, synced before sending, 32 callers", throughput(acts), 0.5, false),
		rate("large", "Read, 256 KiB, 32 callers", throughput(overHTTP(32, plain("read", largeMessage))), 0.6, true),
		rate("external", "Allowed external act, 256 KiB, synced before sending, 32 callers",
			inSetting(setting{name: "external"}, throughput(overHTTP(32, plain("send", largeMessage)))), 0.25, false),
		rate("stdio", "Read, stdio, 32 callers", throughput(overStdio(32, plain("read", 100))), 0.35, false),
		rate("nested", "Read, 8 KiB of nested JSON, with schemas for arguments and result, 32 callers",
			inSetting(setting{name: "nested", tools: []tool{orderTool}}, throughput(overHTTP(32, nested(8<<10)))), 0.4, false),
		{name: "decision", title: "Decision made to call sent, across processes", unit: "ms", measure: steadied(5, decisionToSent), alone: true, target: 50},
		{name: "idle", title: "`run`: CPU time while a call waits for a person", unit: "ms/s", measure: idleCPU, alone: true, target: 10},
		{name: "start", title: "`run`: start to first answer", unit: "ms", measure: steadied(9, startup(oneReader)), target: 40},
		{name: "memory", title: "`run`: idle memory", unit: "MiB", measure: idleMemory, target: 30},
		burdened("rules", rules+"over "+grouped(z.tools)+" tools", z.spread("rules"), acts),
		burdened("rules-keyed", rules+"on its tool, one for each payee",
			onItsTool("rules-keyed", `allow: http.write, when: args.payee == "payee-%[1]d" && args.amount <= %[1]d`), acts),
		burdened("rules-scanned", rules+"on its tool, all evaluated", onItsTool("rules-scanned", `ask: http.write, when: args.amount > 1000 + %d`), acts),
		burdened("full-read", "Time per read, in the full store", full, reads),
		burdened("full-act", "Time per act, in the full store", full, acts),
		{name: "full-inbox", title: "The inbox's queue, in the full store", unit: "ms", measure: inSetting(full, inboxPage(9, "/queue", "pay")), alone: true, target: 100},
		{name: "full-trace", title: "`trace`, in the full store", unit: "ms", measure: inSetting(full, steadied(3, about(midwayCall, "trace"))), alone: true, target: 100},
		{name: "full-activity", title: "`activity`, in the full store", unit: "ms",
			measure: inSetting(full, steadied(3, command("activity"))), alone: true, target: 100},
		{name: "full-verify", title: "`audit verify` of the full store", unit: "records/s", measure: inSetting(full, verifyRate), alone: true, atLeast: true, target: 200_000},
	}
}

func inputRows(c corpus) []row {
	varied := func(name, title string, s setting, w workload) row {
		s.name = name
		return row{name: name, title: title, unit: "calls/s", measure: inSetting(s, throughput(w.brief()))}
	}
	replicated := func(name, title string, replicas int, w workload) row {
		return row{name: name, title: title + ", 96 callers", unit: "calls/s", measure: onReplicas(replicas, w.brief()), alone: replicas > 1, needs: "postgres"}
	}
	schemas := varied("corpus", fmt.Sprintf("Read, %d real tools' input schemas in turn (of %d)", len(c.tools), c.offered), setting{tools: c.tools}, overHTTP(32, c.inputs...))
	schemas.needs = "corpus"
	return []row{
		varied("escaped", "Read, 256 KiB of escaped and non-ASCII text", setting{}, overHTTP(32, escaped(largeMessage))),
		varied("image", "Read, 256 KiB of base64, answered as an image", setting{}, overHTTP(32, image(largeMessage))),
		schemas,
		varied("sse", "Read, 100 B, answered in an event stream", setting{events: true}, reads),
		varied("modern", "Read, 100 B, revision "+modernRevision+" on both sides", setting{modern: true}, reads),
		varied("token", "Read, 100 B, agent with a token of its own", setting{ownToken: true}, reads),
		varied("jwt", "Read, 100 B, agent with an issuer's token", setting{issued: true}, reads),
		replicated("read-1", "Read, PostgreSQL, 1 replica", 1, reads),
		replicated("read-3", "Read, PostgreSQL, 3 replicas", 3, reads),
		replicated("act-1", "Allowed act, PostgreSQL, 1 replica", 1, acts),
		replicated("act-3", "Allowed act, PostgreSQL, 3 replicas", 3, acts),
	}
}

func waitRows(large size) []row {
	usual := large.tenth()
	sized := func(name, title string, at func(size) measure) row {
		m := map[side]measure{ours: at(large), base: at(usual)}
		return row{name: name, title: title, unit: "ms", measure: func(ctx context.Context, r *rig, s side) (float64, error) { return m[s](ctx, r, ours) }}
	}
	full := map[size]setting{large: large.full(), usual: usual.full()}
	stored := func(name, title string, m measure) row {
		return sized(name, title, func(z size) measure { return inSetting(full[z], m) })
	}
	both := func(usual, large int) string { return grouped(usual) + " and " + grouped(large) }
	lines, host := both(usual.lines, large.lines)+" lines", workload{stdio: true, server: "http", inputs: reads.inputs, callers: 1}
	memory := stored("verify-memory", "`audit verify`: most memory held", verifyMemory)
	memory.unit = "MiB"
	return []row{
		sized("init", fmt.Sprintf("`init`, %s servers of %d tools", both(usual.servers, large.servers), toolsPerServer), func(z size) measure { return firstSetUp(z.servers) }),
		stored("connect", "`run`: start to first answer", startup(host)),
		sized("revisions", "The same, after "+both(usual.revisions, large.revisions)+" revisions of the usual policy", func(z size) measure {
			s := usual.spread(fmt.Sprint("revisions-", z.revisions))
			s.editions = z.revisions - 1
			return inSetting(s, steadied(3, startup(host)))
		}),
		stored("list", "`tools/list`", listTools),
		stored("status", "`status`", command("status")),
		stored("pending", "`pending`", command("pending")),
		stored("approve", "`approve`", approve),
		stored("trace", "`trace`", about(midwayCall, "trace")),
		stored("inbox-first", "Inbox: the first look at the queue", inboxPage(1, "/queue", "pay")),
		stored("inbox-queue", "Inbox: the queue", inboxPage(5, "/queue", "pay")),
		stored("inbox-call", "Inbox: one call", callPage(waitingCall, "payee-")),
		stored("inbox-tools", "Inbox: the tools", inboxPage(3, "/tools", "_invoice_")),
		stored("inbox-history", "Inbox: the history", inboxPage(5, "/history", "/calls/")),
		stored("search", "Inbox: a search of all the history", searchAll),
		sized("inbox-diff", "Inbox: a diff of "+lines, func(z size) measure { return callPage(waitingEdit(z.lines), "missed") }),
		sized("diff", "`show --full`: a diff of "+lines, func(z size) measure { return about(waitingEdit(z.lines), "show", "--full") }),
		stored("replay", "`policy replay`", replay),
		stored("apply", "`apply`", apply),
		stored("verify", "`audit verify`", command("audit", "verify")),
		memory,
		stored("export", "`audit export`", command("audit", "export")),
		stored("filter", "`audit export --tool write --format csv`", command("audit", "export", "--tool", "write", "--format", "csv")),
		stored("receipt", "`audit receipt`, after a checkpoint", receipt),
		stored("report", "`audit report`", command("audit", "report")),
		stored("backup", "`backup`", backUp),
	}
}
