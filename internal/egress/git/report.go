package git

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/request"
)

// Outcome reads the site's report, since it answers 200 also to a push that it turns down.
func (Protocol) Outcome(tool string, args map[string]any, status int, body []byte) call.State {
	switch {
	case tool != request.GitPush:
		return ""
	case status >= http.StatusInternalServerError: // the site may have moved the refs before it broke
		return call.Uncertain
	case status >= http.StatusMultipleChoices:
		return call.Failed
	}
	state, _ := readReport(args, body)
	return state
}

// A report is the site's answer to a push. It is zero if the answer is none.
type report struct {
	said    map[string]string // "ok" or "ng", by ref
	badPack bool
}

func reportOn(args map[string]any, body []byte) report {
	var text io.Reader = bytes.NewReader(body)
	if args["sideband"] == true {
		text = &dataBand{from: text}
	}
	lines, err := readSection(text)
	if len(lines) == 0 || !strings.HasPrefix(lines[0], "unpack ") {
		return report{}
	}
	r := report{said: map[string]string{}, badPack: err == nil && lines[0] != "unpack ok"}
	for _, line := range lines[1:] {
		if fields := strings.Fields(line); len(fields) >= 2 {
			r.said[fields[1]] = fields[0]
		}
	}
	return r
}

// readReport returns what an answer says of a push, and a reason for the record if that adds anything.
func readReport(args map[string]any, body []byte) (call.State, string) {
	r := reportOn(args, body)
	if r.said == nil {
		return call.Uncertain, ""
	}
	refs, count := updatesIn(args), map[string]int{}
	for _, u := range refs {
		count[r.said[u.name]]++
	}
	switch taken, refused := count["ok"], count["ng"]; {
	case taken == len(refs):
		return call.Succeeded, ""
	case taken > 0 && taken+refused == len(refs):
		return call.Succeeded, fmt.Sprintf("the site took only %d of its %s", taken, phrase.Count(len(refs), "ref"))
	case refused == len(refs), taken == 0 && r.badPack:
		return call.Failed, "the site turned the push down"
	}
	return call.Uncertain, "the site's report leaves out some of the refs"
}

// Probe looks whether every ref is where a push would have put it. Before it was sent, each was seen at its old id.
func (Protocol) Probe(ctx context.Context, site egress.Site, args map[string]any) (bool, call.Evidence, error) {
	e := call.Evidence{Tool: request.GitFetch, When: "every ref is where the push puts it"}
	p := storedPush(site, args)
	updates := p.updates
	var names []string
	moves := false
	for _, u := range updates {
		names, moves = append(names, u.name), moves || u.old != u.new
	}
	refs, err := p.remote.refs(ctx, names)
	var found wire.Object
	landed := 0
	for _, u := range updates {
		found = append(found, wire.Member{Name: u.name, Value: wire.String(refs[u.name])})
		if refs[u.name] == u.new {
			landed++
		}
	}
	if err != nil {
		return false, e, err
	}
	e.Result = found.Value()
	e.Finding = fmt.Sprintf("shows %d of %s where the push puts them", landed, phrase.Count(len(updates), "ref"))
	return moves && landed == len(updates), e, nil
}

// refusedReport returns what makes git print a message, and a short reason beside each ref.
func refusedReport(r *egress.Request, message, reason string) string {
	c := commands{sideband: true}
	if body, err := content(r); err == nil {
		c, _ = readCommands(body)
	}
	if !c.sideband {
		reason = oneLine(message)
	}
	lines := []string{"unpack ok"}
	if c.updates == nil {
		lines[0] = "unpack " + reason
	}
	for _, u := range c.updates {
		lines = append(lines, "ng "+u.name+" writehold: "+strings.TrimPrefix(reason, "writehold: "))
	}
	report := packets(lines...) + flush
	if !c.sideband {
		return report
	}
	return inBand(bandProgress, message+"\n") + inBand(bandData, report) + flush
}

func oneLine(message string) string {
	return phrase.Clip(phrase.OneLine(message), 2000)
}
