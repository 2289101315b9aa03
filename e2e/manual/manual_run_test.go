package manual

import (
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// A reader types a page's commands into a terminal, with every setting at its default.
type reader struct {
	Laptop
	page page
	host *harness.Host // their agent, once an example has needed a call

	real map[string]string // what the examples' made-up ids and keys stand for
}

// notTyped are the lines that need a network, Go or another set-up, or that do not end. The demo has tests of its own.
var notTyped = regexp.MustCompile(`^go |npx|ci-key|-- claude|writehold (demo|run|serve|trust files|doctor --trust-config)\b`)

func TestManualsCommandsRun(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the manual gives Linux's folders")
	}
	t.Parallel()
	for name, prepare := range map[string]func(*reader){
		"quick-start":      (*reader).haveAHost,
		"setup":            (*reader).haveAHost,
		"trust":            func(*reader) {},
		"approvals":        (*reader).haveAStore,
		"agents":           (*reader).haveAStore,
		"evidence":         (*reader).haveAStore,
		"grants":           (*reader).haveAStore,
		"incidents":        (*reader).haveAStore,
		"providers":        (*reader).haveAStore,
		"testing-policies": (*reader).haveAStore,
	} {
		t.Run(name, func(t *testing.T) {
			r := &reader{Laptop: NewLaptop(t), page: readPage(t, "../../docs/"+name+".md"), real: map[string]string{}}
			r.NeedsSQLite()
			r.Config, r.State = filepath.Join(r.Home, ".config/writehold/writehold.yaml"), filepath.Join(r.Home, ".local/state/writehold")
			prepare(r)
			for _, b := range r.page.blocks {
				for line := range strings.Lines(b.text) {
					if b.language == "sh" && !notTyped.MatchString(line) {
						r.enter(line)
					}
				}
			}
			if name == "quick-start" {
				r.Ledger.AwaitCalls("post_entry", 1)
				r.host.Call("post_entry", Amount(250)).OK()
				r.Ledger.WantCalls("post_entry", 2)
			}
		})
	}
}

func (r *reader) haveAHost() { r.List(r.Claude, Local("ledger", r.Ledger.Command...)) }

func (r *reader) haveAStore() {
	r.Signed(`
		approvers: {dana: {key: {{key "dana"}}}}
		approval: {approvers: [operator], wait: 0s}
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools: {post_entry: act, send_payment: act}`)
	r.WriteFile(filepath.Join(filepath.Dir(r.Config), "keys", "dana"), r.ReadFile(r.Key("dana")))
}

// enter types one line, and answers its questions. It must succeed.
func (r *reader) enter(line string) {
	r.T.Helper()
	if strings.HasPrefix(line, "$EDITOR ") {
		r.edit()
		return
	}
	line, _, _ = strings.Cut(line, " # ")
	for sample, obtain := range map[string]func() string{"7f3k": r.waitingCall, "9fbv": r.waitingCall, "2hay": r.uncertainCall, "KEY": r.publicKey} {
		if strings.Contains(line, sample) && r.real[sample] == "" {
			r.real[sample] = obtain()
		}
		line = strings.ReplaceAll(line, sample, r.real[sample])
	}
	r.Shell(line).AnswerAll(map[string]string{`(?i)(passphrase|value of).*: $`: Passphrase, `\] $`: "y"}).OK()
}

// edit adds the page's policy to the file, or else a server.
func (r *reader) edit() {
	addition := "servers:\n  ledger:\n    " + r.Ledger.Launch()
	if i := slices.IndexFunc(r.page.blocks, func(b block) bool { return b.language == "yaml" }); i >= 0 {
		addition = r.page.blocks[i].text
	}
	const rules = "\nrules:\n"
	policy := r.ReadFile(r.Config)
	if _, items, isRule := strings.Cut(addition, rules); isRule && strings.Contains(policy, rules) {
		r.WriteFile(r.Config, strings.Replace(policy, rules, rules+items, 1))
	} else {
		r.WriteFile(r.Config, policy+"\n"+addition)
	}
}

// agent starts the entry that init wrote, if it has run.
func (r *reader) agent() *harness.Host {
	if r.host == nil && slices.Contains(r.page.commandLines(), "init") {
		r.host = r.Connect(r.Claude, "ledger")
	} else if r.host == nil {
		r.host = r.Run("ledger")
	}
	return r.host
}

func (r *reader) waitingCall() (id string) {
	r.agent().Begin("post_entry", Amount(100+len(r.real)))
	harness.Eventually(r.T, "a call to wait", func() bool {
		for _, c := range r.Pending() {
			if c.State == "pending" {
				id = c.ID
			}
		}
		return id != ""
	})
	return id
}

func (r *reader) uncertainCall() string {
	r.Ledger.OnCall("send_payment", harness.Fail(-32603, "lost"))
	id := r.agent().Call("send_payment", `{}`).Held()
	r.As("dana", "approve", id).OK()
	r.agent().Wait(id).Refused("outcome_uncertain")
	return id
}

func (r *reader) publicKey() string {
	var status struct {
		PublicKey string `json:"public_key"`
	}
	r.CLI("status", "--json").JSON(&status)
	return status.PublicKey
}
