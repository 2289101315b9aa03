// Command bench measures writehold beside a relay that parses nothing, and
// prints Markdown tables. Run it from the source tree:
//
//	go run ./bench
//
// writehold runs with default settings: a signed policy, a trusted server, the
// schema check, a rule on the act, the guardrails and the record. A wrong answer or a call
// missing from the record fails the run. A missed target does not.
//
// To measure other gateways too, start the echo server, have each of them
// forward to it, and name them:
//
//	go run ./bench/echo -http 127.0.0.1:9000
//	go run ./bench -echo 127.0.0.1:9000 -rows p50,read,large \
//		-peer name=one,url=http://127.0.0.1:9001/mcp \
//		-peer name=two,url=http://127.0.0.1:9002/mcp,prefix=echo_,token=SECRET
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type options struct {
	rows         []row
	size         size // the large one
	duration     time.Duration
	soak         time.Duration // how long the abuses last; 0 measures the rows
	abuses       string        // names, with commas between; empty for all
	abused       string        // the gateway's port, if this process is a soak's abusers
	rounds       int
	hasty        bool // no figure is steadied, since none will be read
	authenticate bool
	keep         bool
	stores       string // a folder in which filled stores outlast the run
	postgres     string // a database's URL
	corpus       corpus
	echo         string // the address of an echo server that is already running
	peers        []peer
}

func main() {
	o, err := parseFlags()
	if err != nil {
		fmt.Fprintf(os.Stderr, "bench: %v; see -h\n", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, o, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (o options, err error) {
	o.size = largeSize
	usage, table := "measure only these `names` of rows or tables, with commas between", ""
	for _, row := range allRows(o) {
		if row.table != table {
			usage, table = usage+"\n"+row.table+":", row.table
		}
		usage += " " + row.name
	}
	names := flag.String("rows", "", usage)
	flag.DurationVar(&o.duration, "duration", 1500*time.Millisecond, "how long each load lasts")
	flag.DurationVar(&o.soak, "soak", 0, "in place of the rows, abuse a gateway with 1 GiB for this `long`, beside a well-behaved agent")
	flag.StringVar(&o.abuses, "abuses", "", "with -soak, only the abuses with these `names`, with commas between")
	flag.StringVar(&o.abused, "soak-port", "", "be the abusers of the gateway on this loopback `port`; -soak starts them so")
	flag.IntVar(&o.rounds, "rounds", 3, "how many figures each median is taken from")
	flag.IntVar(&o.size.records, "records", o.size.records, "how many records the full store has; each million takes about 1.1 GB")
	flag.Func("stores", "keep the filled stores in this `folder`, and use those that it has", func(folder string) (err error) {
		o.stores, err = filepath.Abs(folder)
		return err
	})
	flag.BoolVar(&o.authenticate, "auth", false, "have HTTP callers present an agent's token in every row")
	flag.BoolVar(&o.keep, "keep", false, "keep the set-up folder, which is made in $TMPDIR")
	flag.StringVar(&o.postgres, "postgres", "", "also measure replicas, in a schema that is made and dropped in the database at this `URL`")
	flag.Func("corpus", "also measure calls to real tools, from a `folder` of tools/list results", func(folder string) (err error) {
		o.corpus, err = readCorpus(folder)
		return err
	})
	flag.StringVar(&o.echo, "echo", "", "use the echo server that runs at this `address`, to which the peers forward")
	flag.Func("peer", "also measure a running gateway: `name=N,url=U[,prefix=P][,token=T]`, where P comes before its tool names (repeatable)", func(text string) error {
		p, err := parsePeer(text)
		o.peers = append(o.peers, p)
		return err
	})
	flag.Parse()
	if flag.NArg() > 0 || o.duration <= 0 || o.rounds < 1 || o.size.records < 100*o.size.tenth().pending {
		return o, errors.New("it takes only flags, -duration and -rounds must be above zero, and -records at least 100000")
	}
	if o.soak != 0 && o.soak < time.Second {
		return o, errors.New("-soak must be at least 1s")
	}
	o.rows, err = chooseRows(o, *names)
	return o, err
}

// chooseRows returns the named rows, or with no names all that can be measured.
func chooseRows(o options, list string) (chosen []row, err error) {
	rows, lacking := allRows(o), map[string]bool{"postgres": o.postgres == "", "corpus": o.corpus.tools == nil}
	names := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	for _, name := range names {
		i := slices.IndexFunc(rows, func(r row) bool { return r.name == name || r.table == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no row %q", name)
		}
		if lacking[rows[i].needs] {
			return nil, fmt.Errorf("the row %s needs -%s", name, rows[i].needs)
		}
	}
	return slices.DeleteFunc(rows, func(r row) bool {
		return lacking[r.needs] || len(names) > 0 && !slices.Contains(names, r.name) && !slices.Contains(names, r.table)
	}), nil
}

func run(ctx context.Context, o options, tables, progress io.Writer) (err error) {
	if o.abused != "" {
		return runAbusers(o, tables)
	}
	dir, err := os.MkdirTemp("", "writehold-bench-")
	if err != nil {
		return err
	}
	defer func() {
		if o.keep || err != nil && ctx.Err() == nil {
			fmt.Fprintf(progress, "the set-up is kept in %s; stderr.log has the programs' messages\n", dir)
		} else {
			os.RemoveAll(dir)
		}
	}()
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	fmt.Fprintln(progress, "building")
	r, err := newRig(ctx, dir, o, progress)
	if err != nil {
		return err
	}
	defer r.close()
	if o.soak > 0 {
		return r.runSoak(ctx, tables)
	}
	return r.measureAll(ctx, tables)
}

func (r *rig) measureAll(ctx context.Context, tables io.Writer) error {
	if len(r.peers) > 0 {
		r.peers = append(slices.Clip(r.peers), peer{"No relay", endpoint{address: r.address, path: "/mcp"}})
	}
	var results []result
	for _, row := range r.rows {
		results = append(results, result{row, map[side][]float64{}, map[side]error{}})
	}
	// Waits come first, since the loads add to the stores. Rounds go through all of
	// a table, so that a busy minute spoils one figure of each row and not all of one.
	for _, table := range []string{waits, targets, inputs, hooked, boxed} {
		for round := range r.rounds {
			for _, res := range results {
				if res.table != table {
					continue
				}
				fmt.Fprintf(r.progress, "round %d of %d: %s\n", round+1, r.rounds, res.name)
				if err := res.take(ctx, r, round); err != nil {
					return fmt.Errorf("%s: %w", res.name, err)
				}
			}
		}
	}
	for name, v := range r.rigs {
		if err := v.checkRecord(ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	printTables(tables, r, results)
	return nil
}

const longWait = 2 * time.Second

// isSteady reports whether one figure will do: that of a long wait, or of the memory held during one.
func (r row) isSteady(figure float64) bool {
	return r.table == waits && (r.unit != "ms" || figure > milliseconds(longWait))
}

// A result is a row's figures, one for each side and round.
type result struct {
	row
	figures map[side][]float64
	failed  map[side]error // peers only: one that fails does not end the run
}

// take measures each side. They take turns to go first.
func (res result) take(ctx context.Context, r *rig, round int) error {
	sides := []side{ours}
	if !res.alone {
		sides = append(sides, base)
	}
	for i := range r.peers {
		if s := firstPeer + side(i); res.peers && res.failed[s] == nil {
			sides = append(sides, s)
		}
	}
	for i := range sides {
		s := sides[(round+i)%len(sides)]
		if earlier := res.figures[s]; len(earlier) > 0 && res.isSteady(earlier[0]) {
			continue
		}
		switch figure, err := res.measure(ctx, r, s); {
		case errors.Is(err, errors.ErrUnsupported):
		case err != nil && s >= firstPeer && ctx.Err() == nil:
			res.failed[s] = err
		case err != nil:
			return err
		default:
			res.figures[s] = append(res.figures[s], figure)
		}
	}
	return nil
}
