package operations

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// A crash is a fault in an errand.
type crash struct {
	errand
	harness.Fault
	// shared has another process keep the database open, as a second window
	// does. The next to open it then does not recover what is in its log.
	shared bool
}

func (c crash) String() string {
	return fmt.Sprintf("%s/%s at %s%s", c.name, c.Harm, c.At, map[bool]string{true: " shared"}[c.shared])
}

// A trial is an agent and an approver who see a call through a crash.
type trial struct {
	crash
	site *crashSite
	t    *testing.T
	w    *harness.World

	victim  *harness.Mortal
	earlier int      // how many of the ledger's calls belong to other trials
	held    string   // the id that the agent is to wait for
	told    []string // the code or state of each answer to the agent
	known   []string // the ids of the calls that it was told are stored
	signed  []string // the id of each decision that was acknowledged
	fate    string   // of the decision that met the fault
	loss    string   // what writehold said of a damaged log, if it found one

	mu      sync.Mutex
	gateway *harness.Mortal // nil while none runs
	tokens  []string        // that came with the calls
}

// try runs a trial to its end and checks the promises.
func (s *crashSite) try(t *testing.T, c crash) *trial {
	w := *s.world
	w.T, w.State = t, copyFolder(t, s.folders[c.from])
	s.rewind(c.from)
	c.Seed = *crashSeed
	tr := &trial{crash: c, site: s, t: t, w: &w, earlier: len(s.ledger.Calls(c.tool))}
	if c.from != "" {
		tr.held = s.calls[c.server]
		tr.known = []string{tr.held}
	}
	if c.from == "approved" || c.from == "uncertain" {
		tr.signed = []string{tr.held}
	}
	s.ledger.OnCall(c.tool, tr.receive)
	if c.shared {
		if _, err := w.DB().Exec(`SELECT seq FROM head`); err != nil {
			t.Fatal(err)
		}
	}

	if done := tr.suffer(); !done {
		harness.Eventually(t, "the agent to learn the outcome", tr.persevere)
	}
	if tr.loss != "" {
		return tr
	}
	tr.awaitRevocation()
	tr.stopGateway()
	tr.judge()
	return tr
}

// ending says what came of the fault for whoever met it.
func (tr *trial) ending() string {
	if tr.loss != "" {
		return tr.loss
	}
	if tr.decide != nil {
		return "the decision was " + tr.fate
	}
	return "the agent was told " + strings.Join(slices.Compact(slices.Clone(tr.told)), ", ")
}

func (tr *trial) receive(x *harness.Exchange) {
	token := x.Start.Getenv("TOKEN")
	tr.mu.Lock()
	gateway := tr.gateway
	tr.tokens = append(tr.tokens, token)
	tr.mu.Unlock()
	Want(tr.t, "whether the call has a write credential", UseOf(token) == "write", tr.server == "leased")
	if gateway != nil && gateway.Step(harness.Arrival) == 0 {
		harness.Text("done")(x)
	}
}

// received returns the id of each call that the server has had in this trial.
func (tr *trial) received() (ids []string) {
	for _, m := range tr.site.ledger.Calls(tr.tool)[tr.earlier:] {
		ids = append(ids, CorrelationID(m))
	}
	return ids
}

var survivable = []harness.Harm{harness.OneError, harness.FullDisk, harness.LostConnection, harness.DatabaseCrash}

// suffer is the part with the fault in it. It reports whether the agent has its outcome all the same.
func (tr *trial) suffer() (done bool) {
	if tr.decide != nil {
		return tr.sufferDeciding()
	}
	tr.startGateway(tr.Fault)
	tr.victim = tr.gateway
	answer, answered := tr.ask()
	switch hit := tr.victim.Hit(); {
	case hit && slices.Contains(survivable, tr.Harm):
		tr.victim.Mend() // and the same process has to recover
	case hit && tr.Harm == harness.FailingSyncs:
		tr.victim.Kill()
		tr.stopGateway()
	default:
		tr.stopGateway() // the fault may yet come as it shuts down
	}
	if answered && answer.Call.Sent == any(false) && len(tr.received()) > 0 {
		tr.t.Errorf("the server has the call, and the agent was told: %s", answer.Text)
	}
	return tr.meetDamage(answered && !answer.IsError)
}

// meetDamage has the agent come back to a store whose log is damaged, unless it is done already. What was
// synced may be gone, so either the store must be whole, or writehold must say that it is not and send nothing.
func (tr *trial) meetDamage(done bool) bool {
	if tr.Harm != harness.DamagedLog || !tr.victim.Hit() {
		return done
	}
	tr.site.rewind(tr.from)
	before := len(tr.received())
	gateway, started := tr.w.TryMortalRun(harness.Fault{}, tr.server, "--agent", "bookkeeper")
	tr.setGateway(gateway)
	if started && !done {
		answer, answered := tr.ask()
		done = answered && isOutcome(answer)
	}
	tr.stopGateway()
	verified := tr.w.MortalCLI(harness.Fault{}, "audit", "verify").Finish()
	if verified.Code == 0 {
		return done
	}
	tr.t.Logf("the agent was told %v, and audit verify said: %s", tr.told, verified.Text())
	tr.loss = "the damage was reported"
	if strings.Contains(verified.Text(), "lost its end") {
		tr.loss = "the store had lost its end, and said so"
	}
	Want(tr.t, "the number of calls that a damaged store sent", len(tr.received())-before, 0)
	return true
}

func isOutcome(answer harness.Result) bool {
	return !answer.IsError || answer.Call.State == "happened" || answer.Call.State == "rejected"
}

func (tr *trial) sufferDeciding() (done bool) {
	var output harness.Output
	tr.victim, output = tr.sign(tr.Fault, tr.held, tr.decide...)
	done = tr.meetDamage(false) || tr.persevere()
	switch {
	case tr.loss != "":
	case acknowledges(output):
		tr.fate = "acknowledged"
		if !done {
			tr.t.Fatalf("the decision was acknowledged, and the agent was told %v", tr.told)
		}
	case output.Code < 0:
		tr.fate = "cut off"
	case strings.Contains(output.Stderr, "may have been kept"):
		tr.fate = "reported as in doubt"
	default:
		tr.fate = "reported as failed"
		if done {
			tr.t.Errorf("the decision took effect, and the approver was told: %s", output.Stderr)
		}
	}
	tr.fate += map[bool]string{true: ", and kept", false: ", and not kept"}[done]
	return done
}

// persevere has the agent try once more, and the approver do what that calls for.
func (tr *trial) persevere() (done bool) {
	if tr.gateway == nil {
		tr.startGateway(harness.Fault{})
	}
	answer, answered := tr.ask()
	id, decision := answer.Call.ID, []string{"approve"}
	switch {
	case !answered:
		tr.t.Fatal("a gateway with no fault ended")
	case isOutcome(answer):
		return true
	case answer.Call.State == "uncertain" && len(tr.received()) == 0 && tr.from != "uncertain":
		decision = []string{"resolve", "--not-happened"}
	case answer.Call.State == "uncertain":
		decision = []string{"resolve", "--happened"}
	case answer.Call.Code == "approval_pending" && slices.Contains(tr.signed, id):
		tr.t.Fatalf("call %s waits for a decision that was acknowledged", id)
	case answer.Call.Code == "approval_pending" && tr.rejects():
		decision = tr.decide
	case answer.Call.Code == "approval_pending":
	case answer.Call.Code == "stale_preview":
		tr.t.Fatal("the draft never changes, so a person was asked without its preview")
	case answer.Call.Retry == any(true):
		return false
	default:
		tr.t.Fatalf("the agent is stuck: %s", answer.Raw)
	}
	_, output := tr.sign(harness.Fault{}, id, decision...)
	output.OK()
	return false
}

// ask waits for the call if it is held, and otherwise makes it.
func (tr *trial) ask() (answer harness.Result, answered bool) {
	if tr.held != "" {
		answer, answered = tr.gateway.Call("writehold_wait", `{"id":"`+tr.held+`"}`)
	} else {
		answer, answered = tr.gateway.Call(tr.tool, Draft)
	}
	tr.held = ""
	switch {
	case !answered:
		tr.told = append(tr.told, "nothing")
	case answer.Call.Code != "":
		tr.told = append(tr.told, answer.Call.Code)
	case answer.Get("result", "_meta", harness.MetaKey, "replay") != "":
		tr.told = append(tr.told, answer.Call.State+" (replay)")
	default:
		tr.told = append(tr.told, answer.Call.State)
	}
	if answer.Call.Code == "approval_pending" {
		tr.held, tr.known = answer.Call.ID, append(tr.known, answer.Call.ID)
	}
	return answer, answered
}

// acknowledges reports whether a command said that its decision was taken, even if it then died.
func acknowledges(output harness.Output) bool {
	return output.Code == 0 || strings.Contains(output.Stdout, " by dana.\n")
}

func (tr *trial) sign(fault harness.Fault, id string, command ...string) (*harness.Mortal, harness.Output) {
	cli := tr.w.MortalCLI(fault, slices.Concat(command, []string{id, "--key", tr.w.Key("dana"), "--yes"})...)
	output := cli.Finish()
	if acknowledges(output) {
		tr.signed = append(tr.signed, id)
	}
	return cli, output
}

func (tr *trial) startGateway(fault harness.Fault) {
	tr.setGateway(tr.w.MortalRun(fault, tr.server, "--agent", "bookkeeper"))
}

func (tr *trial) setGateway(gateway *harness.Mortal) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.gateway = gateway
}

// stopGateway returns when the server has read all that the gateway sent.
func (tr *trial) stopGateway() {
	if tr.gateway == nil {
		return
	}
	tr.gateway.Finish()
	harness.Eventually(tr.t, "the server's processes to end", func() bool { return tr.site.ledger.Connections() == 0 })
	tr.setGateway(nil)
	if tr.w.Postgres != nil {
		tr.w.SQL(`UPDATE owners SET missed_at = 1`) // which spares the seconds for which a dead gateway is only missed
	}
}

// awaitRevocation waits until no credential that came with a call is good any more.
func (tr *trial) awaitRevocation() {
	harness.Eventually(tr.t, "the call's credential to be revoked", func() bool {
		tr.mu.Lock()
		used := strings.Join(tr.tokens, " ")
		tr.mu.Unlock()
		live := slices.ContainsFunc(tr.site.issuer.Live("write"), func(id string) bool { return strings.Contains(used, id+"-") })
		if live && tr.gateway == nil {
			tr.startGateway(harness.Fault{})
		}
		return !live
	})
}

func (tr *trial) judge() {
	t := tr.t
	tr.w.MortalCLI(harness.Fault{}, "audit", "verify").Finish().OK()
	events, received := tr.events(), tr.received()
	t.Logf("the agent was told %v; the server received %v; the record has %v", tr.told, received, events)

	due := 1
	if tr.rejects() || tr.from == "uncertain" {
		due = 0
	}
	Want(t, "the number of calls that the server received", len(received), due)
	for _, id := range received {
		if !slices.Contains(events[id], "sending") || slices.Contains(events[id], "not_sent") {
			t.Errorf("call %s reached the server, and its record does not say that it was sent", id)
		}
	}
	for _, id := range tr.known {
		if !slices.Contains(events[id], "pending") {
			t.Errorf("call %s was held, and is not on the record", id)
		}
	}
	for _, id := range tr.signed {
		i := slices.Index(events[id], "decision")
		if i < 0 {
			t.Fatalf("a decision on call %s was acknowledged, and is not on the record", id)
		}
		events[id] = events[id][i+1:]
	}
}

// events returns what the record says of each call to the errand's tool.
func (tr *trial) events() map[string][]string {
	db := tr.w.DB()
	defer db.Close()
	rows, err := db.Query(`SELECT line FROM records ORDER BY seq`)
	if err != nil {
		tr.t.Fatal(err)
	}
	events := map[string][]string{}
	for rows.Next() {
		var line []byte
		if err := rows.Scan(&line); err != nil {
			tr.t.Fatal(err)
		}
		var r harness.Record
		if err := json.Unmarshal(line, &r); err != nil {
			tr.t.Fatal(err)
		}
		if r.Server == tr.server && r.Tool == tr.tool {
			events[r.CallID] = append(events[r.CallID], r.Event)
		}
	}
	return events
}
