package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

func printTables(w io.Writer, r *rig, results []result) {
	printTable(w, targets, results, "Case", "writehold", "Bare relay", "Ratio", "Target", "Met")
	if slices.ContainsFunc(results, func(res result) bool { return strings.HasSuffix(res.title, "†") }) {
		fmt.Fprint(w, "† Beside writehold with an empty store and one rule on the act, in place of the bare relay. 32 callers.\n\n")
	}
	printPeers(w, r.peers, results)
	printTable(w, inputs, results, "Input, 32 callers", "writehold", "Bare relay", "Ratio")
	printTable(w, hooked, results, "The hook", "writehold", "A small Go program", "Ratio", "Target", "Met")
	printTable(w, boxed, results, "Case", "Under `exec`", "Outside", "Ratio", "Target", "Met")
	printTable(w, waits, results, "Wait", "Usual size", "Ten times that", "Growth")

	calls, agent := 0, "anonymous"
	for _, v := range r.rigs {
		for _, n := range v.answered {
			calls += n
		}
	}
	if r.authenticate {
		agent = "authenticated"
	}
	fmt.Fprintf(w, "The full store has %s. The usual size is a tenth of that.\n", r.size)
	fmt.Fprintf(w, "The records span ten weeks. A fifth are of acts, and the last week's keep their payloads.\n")
	fmt.Fprintf(w, "Each figure is the median of %d, but a wait of over %v is timed once. A load lasts %v, or half that for a varied input.\n", r.rounds, longWait, r.duration)
	fmt.Fprintf(w, "Unless a row says otherwise, callers use HTTP and are %s.\n", agent)
	fmt.Fprintf(w, "Client, relay and server share %d cores (%s/%s, %s).\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	fmt.Fprintf(w, "All %s calls through writehold were answered rightly and are on the record, which verifies.\n", grouped(calls))
}

// printTable prints as many of each row's cells as it has headings, and nothing if it has no rows.
func printTable(w io.Writer, table string, results []result, headings ...string) {
	var lines [][]string
	for _, res := range results {
		if cells := res.cells(); res.table == table {
			if table == waits {
				cells[1], cells[2] = cells[2], cells[1]
			}
			lines = append(lines, cells[:len(headings)])
		}
	}
	printMarkdown(w, headings, lines)
}

func printMarkdown(w io.Writer, headings []string, lines [][]string) {
	if len(lines) == 0 {
		return
	}
	fmt.Fprintf(w, "| %s |\n|---|%s\n", strings.Join(headings, " | "), strings.Repeat("--:|", len(headings)-1))
	for _, cells := range lines {
		fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
	}
	fmt.Fprintln(w)
}

func (res result) cells() []string {
	target := "at most "
	if res.atLeast {
		target = "at least "
	}
	if res.ratio {
		target += fmt.Sprintf("%g ×", res.target)
	} else {
		target += grouped(int(res.target)) + " " + res.unit
	}
	if len(res.figures[ours]) == 0 {
		return []string{res.title, "not measured on " + runtime.GOOS, "", "", target, ""}
	}

	own := median(res.figures[ours])
	judged, bare, ratio := own, "", ""
	if len(res.figures[base]) > 0 {
		floor := median(res.figures[base])
		bare, ratio = res.figure(floor), fmt.Sprintf("%.2f ×", own/floor)
		if res.ratio {
			judged = own / floor
		}
	}
	met := "no"
	if res.atLeast && judged >= res.target || !res.atLeast && judged <= res.target {
		met = "yes"
	}
	if res.target == 0 {
		target, met = "", ""
	}
	return []string{res.title, res.figure(own), bare, ratio, target, met}
}

func (r row) figure(x float64) string {
	if r.unit == "ms" && x >= 1000 {
		return fmt.Sprintf("%.1f s", x/1000)
	}
	if x < 100 {
		return fmt.Sprintf("%.1f %s", x, r.unit)
	}
	return grouped(int(x+0.5)) + " " + r.unit
}

// grouped writes a count with commas between thousands.
func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
