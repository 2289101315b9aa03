package exec

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

const (
	shopToken = "the-write-token-of-the-shop-0123456789"
	postOrder = `curl -sS --fail-with-body -d '{"n":1}' https://shop.example/orders`
)

// A stall is a World with one site, whose writes wait for dana.
type stall struct {
	*harness.World
	site *harness.Site
}

func newStall(t *testing.T, handler http.HandlerFunc, more string) stall {
	t.Helper()
	t.Parallel()
	testenv.Program(t, "curl")
	w := harness.NewUser(t)
	s := stall{w, w.Site(handler)}
	w.Env = append(w.Env, "SHOP_TOKEN="+shopToken)
	w.Signed(`
		approvers: {dana: {key: {{key "dana"}}}}
		approval: {wait: 0s}
		servers:
		  shop: {site: [shop.example], ` + s.site.At() + `, credentials: {write: {secret: "${env:SHOP_TOKEN}"}}}
		` + more)
	return s
}

// hold makes a write that waits, and returns its id.
func (s stall) hold() string {
	s.T.Helper()
	s.Exec(postOrder).Exits(22).Says("approval_pending")
	return s.AwaitPending()
}

func TestExecSaysNothingOfItsOwnAndEndsAsItsCommandDoes(t *testing.T) {
	s := newStall(t, nil, "")
	if out := s.Exec(`curl -sS https://shop.example/; exit 7`).Exits(7); out.Text() != "ok" {
		t.Errorf("it printed %q", out.Text())
	}
	s.CLI("exec", "--agent", "ci", "sh", "-c", "exit 3").Exits(3)
	s.CLI("exec", "--", "no-such-program").Exits(127).Says("exec.read")
	s.CLI("exec").Exits(2).Says("give the command")
}

func TestAnotherProgramInALaterExecCollectsTheCall(t *testing.T) {
	s := newStall(t, nil, "")
	id := s.hold()
	s.As("dana", "approve", id).OK()
	s.CLI("exec", "env", "sh", "-c", postOrder).OK()
	s.WantState(id, "succeeded")
}

func TestExecNeedsAPolicy(t *testing.T) {
	t.Parallel()
	w := harness.NewUser(t)
	w.Exec("touch ran").Exits(1).Says("exec needs a policy", "writehold init")
	if _, err := os.Stat(filepath.Join(w.Dir, "ran")); err == nil {
		t.Error("the command ran")
	}
}

func TestALaterExecOfTheSameProjectCollectsACall(t *testing.T) {
	s := newStall(t, nil, "")
	id := s.hold()
	s.Exec(postOrder).Says("shop.POST waits", "writehold approve "+id)
	s.CLI("show", id, "--full").OK().Says("its project")
	s.As("dana", "approve", id).OK()

	project := s.Dir
	s.Dir = filepath.Join(filepath.Dir(project), "other")
	s.WriteFile(filepath.Join(s.Dir, "README"), "")
	s.Exec(postOrder).Exits(22).Says("approval_pending")
	s.Exec(s.Binary + " wait " + id).Exits(1).Says("no call with that id")
	s.site.Want("POST", 0)

	s.Dir = project
	s.Exec(s.Binary+" wait "+id+" && "+postOrder).OK().Says("is approved", "Repeat the same command")
	harness.Contains(t, s.site.Want("POST", 1)[0].Header.Get("Authorization"), shopToken)
	for _, record := range s.RecordsWhere(func(r harness.Record) bool { return strings.Contains(r.Line, `"tool":"POST"`) }) {
		harness.Contains(t, record.Line, `"terms":"its project"`, `"mode":"enforced"`)
	}
}

func TestOtherTermsInvalidateWhatWaits(t *testing.T) {
	s := newStall(t, nil, "exec: {env: [COLOUR]}")
	id := s.hold()
	s.As("dana", "approve", id).OK()
	s.EditPolicy("[COLOUR]", "[COLOUR, SIZE]")
	s.As("dana", "apply").OK()
	s.Exec(postOrder).Exits(22).Says("approval_pending")
	s.WantState(id, "invalidated")
	s.site.Want("POST", 0)
}

func TestWaitEndsWithTheDecision(t *testing.T) {
	s := newStall(t, nil, "")
	id := s.hold()
	outside, inside := s.Program("", s.Argv("wait", id[:12])...), s.StartExec(s.Binary+" wait "+id)
	s.As("dana", "reject", id, "--reason", "not today").OK()
	outside.Output().Exits(1).Says("rejected", "not today")
	inside.Output().Exits(1).Says("rejected", "not today")
}

func TestAWriteInFlightIsFinishedAfterTheCommandHasEnded(t *testing.T) {
	answer := make(chan struct{})
	s := newStall(t, func(http.ResponseWriter, *http.Request) { <-answer }, "rules: [{name: orders, allow: shop.POST}]")
	running := s.StartExec(postOrder + ` & until [ -e sent ]; do sleep 0.02; done; echo leaving`)
	harness.Eventually(t, "the write", func() bool { return len(s.site.Received("POST")) == 1 })
	s.WriteFile(filepath.Join(s.Dir, "sent"), "")
	harness.Eventually(t, "the command's end", func() bool { return strings.Contains(running.Stdout(), "leaving") })
	sending := s.RecordsWhere(func(r harness.Record) bool { return r.Event == "sending" })[0]
	close(answer)
	running.Output().OK()
	s.WantState(harness.TextAt(sending.Line, "call_id"), "succeeded")
}

func TestNothingIsPrintedOverAFullScreenProgram(t *testing.T) {
	s := newStall(t, nil, "")
	const ring = "\x1b]9;writehold: shop.POST waits"
	term := s.ExecOnTerminal("sh", "-c", "stty raw; "+postOrder+" >/dev/null 2>&1; head -c1 >/dev/null; echo the-last-frame")
	harness.Eventually(t, "the notification", func() bool { return strings.Contains(term.Stderr(), ring) })
	screen, report, _ := strings.Cut(term.Type("q").Finish().OK().Stdout, "the-last-frame")
	if strings.Count(screen, "writehold: ") != 1 {
		t.Errorf("the screen showed %q", screen)
	}
	harness.Contains(t, report, "writehold approve "+s.AwaitPending())
}

func TestTheReportGivesTheLineThatAllowsAHost(t *testing.T) {
	s := newStall(t, nil, "")
	// It is held, so the name is neither looked up nor dialled.
	out := s.Exec(`curl -so /dev/null https://docs.example/`).Says("internet.GET waits")
	_, line, _ := strings.Cut(out.Stderr, "add to the policy: ")
	s.WritePolicy(line)
	s.CLI("policy", "explain", "docs-example.GET", "--json").OK().Says(`"verdict": "allow"`)
}

func TestTheReportAdvisesNoRuleForAWriteThatWasRejected(t *testing.T) {
	s := newStall(t, nil, "")
	s.As("dana", "reject", s.hold(), "--reason", "no").OK()
	harness.Lacks(t, s.Exec(postOrder).Says("was refused (rejected)").Text(), "To let such requests pass")
}

func TestWaitPromisesNoSendThatWouldNotHappen(t *testing.T) {
	s := newStall(t, nil, "")
	id := s.hold()
	s.As("dana", "approve", id).OK()
	s.CLI("wait", id).OK().Says("same command under `writehold exec`")
	s.EditPolicy("servers:", "exec: {env: [OTHER]}\nservers:")
	s.As("dana", "apply").OK()
	s.Exec(s.Binary + " wait " + id).Exits(1).Says("other terms")
}

func TestCommandsInsideExplainThemselves(t *testing.T) {
	s := newStall(t, nil, "")
	id := s.hold()
	s.Exec(s.Binary + " exec -- true").Exits(1).Says("already inside")
	s.Exec(s.Binary+" approve --yes "+id).Exits(1).Says("does not work inside", "another terminal")
	s.Exec(s.Binary + " version").OK()
	s.WantState(id, "pending")
}

func TestTheAgentCannotChangeThePolicyThatGovernsIt(t *testing.T) {
	t.Parallel()
	w := harness.NewUser(t)
	w.Config = filepath.Join(w.Dir, "ci", "writehold.yaml")
	w.Signed(withDana)
	policy := w.ReadFile(w.Config)
	w.Exec(`cd ci; echo more >> writehold.yaml; mv ../ci ../moved; rm -f writehold.yaml; echo tried`).Says("tried")
	if got := w.ReadFile(w.Config); got != policy {
		t.Errorf("the policy is now %q", got)
	}

	// Nor can it point a link to the policy at a file of its own.
	elsewhere := filepath.Join(w.Home, "policy.yaml")
	w.WriteFile(elsewhere, policy)
	w.Config = filepath.Join(w.Dir, "link.yaml")
	w.Outside("ln -s " + elsewhere + " link.yaml").OK()
	w.Exec("touch mine.yaml; ln -sf mine.yaml link.yaml")
	if got := w.ReadFile(w.Config); got != policy {
		t.Errorf("the link now leads to %q", got)
	}

	w.Config, w.State = filepath.Join(w.Dir, "ci", "writehold.yaml"), w.State+"-unsigned"
	w.TrustConfig("servers: {}")
	w.Exec("true").Exits(1).Says("in force as it stands")
}

func TestACredentialsProgramMustBeOutOfReach(t *testing.T) {
	s := newStall(t, nil, "")
	s.WriteFile(filepath.Join(s.Dir, "token.sh"), "echo token")
	s.EditPolicy(`secret: "${env:SHOP_TOKEN}"`, `command: [sh, `+filepath.Join(s.Dir, "token.sh")+`]`)
	s.As("dana", "apply").OK()
	s.Exec("true").Exits(1).Says("gives shop its credential")
}

func TestTheModeOfASiteFollowsWhatTheSandboxCanReach(t *testing.T) {
	s := newStall(t, nil, "exec: {}")
	_, port, _ := strings.Cut(s.site.Listener.Addr().String(), ":")
	s.CLI("status", "--json").OK().Says(`"not_serving"`)
	terms := "{}"
	for i, step := range []struct{ terms, want string }{
		{"{env: [COLOUR]}", `"enforced"`}, {"{ports: [" + port + "]}", `"listed_port"`}, {"{env: [SHOP_TOKEN]}", `"exposed_secret"`},
	} {
		s.EditPolicy("exec: "+terms, "exec: "+step.terms)
		terms = step.terms
		s.As("dana", "apply").OK()
		done := "done" + strconv.Itoa(i)
		running := s.StartExec(`curl -sS https://shop.example/; until [ -e ` + done + ` ]; do sleep 0.02; done`)
		harness.Eventually(t, "the read", func() bool { return running.Stdout() == "ok" })
		s.CLI("status", "--json").OK().Says(step.want)
		s.WriteFile(filepath.Join(s.Dir, done), "")
		running.Output().OK()
		reads := s.RecordsWhere(func(r harness.Record) bool { return r.Event == "read" })
		harness.Contains(t, reads[len(reads)-1].Line, step.want)
	}

	s.EditPolicy("exec: "+terms, "exec: {}")
	s.As("dana", "apply").OK()
	s.Run() // whose host is in no sandbox, and can read the store's key
	s.CLI("show", s.hold(), "--full").OK().Says("advisory", "own OS user")
}
