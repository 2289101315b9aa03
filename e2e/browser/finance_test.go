package browser

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// download presses a button, and returns the path of the file that the browser saves.
func (b *tab) download(button, name string) (path string) {
	b.t.Helper()
	dir := b.t.TempDir()
	info, err := chromedp.Call(b.ctx, target.GetTargetInfo, target.GetTargetInfoParams{})
	b.check(nil, err)
	b.check(chromedp.Call(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: "allow", BrowserContextID: info.TargetInfo.BrowserContextID, DownloadPath: dir,
	}))
	b.click(button)
	harness.Eventually(b.t, name, func() bool {
		saved, _ := filepath.Glob(filepath.Join(dir, name))
		path = strings.Join(saved, "")
		// Chromium takes the name with an empty file, and then renames the whole download over it.
		file, err := os.Stat(path)
		return err == nil && file.Size() > 0
	})
	return path
}

// prints checks that on paper the whole page is there, and none of the controls around it.
func (b *tab) prints(name string) {
	b.t.Helper()
	b.eval(`window.print = () => (window.printed = location.pathname)`)
	b.click("#print")
	b.until(`window.printed == location.pathname`)
	b.check(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: "print"}))
	b.until(`[...document.querySelectorAll("#app, #page, .gist, .who")]
		.every(e => e.scrollHeight <= e.clientHeight + 1 && e.scrollWidth <= e.clientWidth + 1)`)
	b.until(`![...document.querySelectorAll(".top, #queue, .downloads")].some(e => e.checkVisibility())`)
	b.until(`(e => getComputedStyle(e, "::after").content.includes(new Date(e.dateTime).getFullYear()))(` +
		find("#page time") + `)`)
	if dir := os.Getenv("WRITEHOLD_SCREENSHOTS"); dir != "" {
		image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		b.check(nil, err)
		b.check(nil, os.WriteFile(filepath.Join(dir, name+"-"+b.size.name+"-print.png"), image, 0o600))
	}
	b.check(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{}))
}

// startFinance takes the steps of examples/finance/README.md to single sign-on.
func startFinance(t *testing.T) (*team, *harness.Host) {
	if runtime.GOOS != "linux" {
		t.Skip("the example's sandbox needs Linux")
	}
	w := newTeam(t, setup{sso: true, nginx: true})
	provider := harness.OIDC(t, harness.OIDCOptions{InboxURL: w.URL, People: map[string]harness.Person{
		"dana": {Groups: []string{"finance"}}, "audrey": {Groups: []string{"internal-audit"}},
	}})
	w.Env = append(w.Env, "SSO_SECRET="+harness.ClientSecret)
	w.WritePolicy(strings.NewReplacer(
		"#sso ", "", "https://login.example.com", provider.Issuer, "client_id: writehold", "client_id: "+harness.InboxClient,
	).Replace(Example(w.World, "finance")))
	if err := os.Mkdir(filepath.Join(w.Dir, "books"), 0o700); err != nil {
		t.Fatal(err)
	}
	token := AddAgent(w.World, "bookkeeper", "omar@example.com")
	w.WriteFile(filepath.Join(w.Dir, "books", "keys.json"), w.CLI("token", "keys").OK().Stdout)
	w.As("dana", "trust", "ledger").OK()
	w.proxy.Point(w.serve("--behind-proxy", "--public-url", w.URL))
	return w, w.gateways[0].Connect("/mcp/ledger", token)
}

func TestFinanceExampleSignsPeopleInAndAnAuditorTakesTheEvidenceAway(t *testing.T) {
	open := chromium(t)
	w, host := startFinance(t)
	id := PayInvoice(host, "INV-16").Held()
	dana := w.signIn(open(), "dana", "/calls/"+id)
	dana.sees("#queue", "INV-16")
	dana.click("#approve")
	w.AwaitState(id, "approved")
	host.Wait(id).OK()
	Want(t, "what an approver may download", dana.eval(`document.querySelectorAll("[data-download]").length`), "0")

	b, elsewhere := w.signIn(open(), "audrey", "/history"), harness.New(t)
	for _, at := range sizes {
		b.resize(at)
		b.click(`nav a[href="/history"]`)
		b.sees(".events", "approved by dana")
		export := b.download("#download-export", "writehold-record-*.jsonl")
		if text := w.ReadFile(export); text != w.CLI("audit", "export").OK().Stdout {
			t.Errorf("the export is not the command's:\n%s", text)
		}
		csv := w.ReadFile(b.download("#download-csv", "*.csv"))
		Want(t, "the CSV", csv, w.CLI("audit", "export", "--format", "csv").OK().Stdout)
		report := b.download("#download-report", "writehold-report-*.html")
		harness.Contains(t, w.ReadFile(report), "2 sent, of which 2 succeeded and 0 failed", "<td>dana</td>")
		b.sees("#download-status", filepath.Base(report))
		b.inspect("auditor-history")
		b.prints("history")

		b.pick("#to", "2020-01-01")
		b.sees("#download-report", "these dates")
		harness.Contains(t, w.ReadFile(b.download("#download-report", "*.html")), "0 by agents")
		b.pick("#to", "")

		b.click(`.events a[href$="` + id + `"]`)
		plain := b.download("#download-receipt", "writehold-receipt-"+id+".json")
		key := harness.TextAt(w.ReadFile(plain), "public_key")
		harness.Lacks(t, elsewhere.CLI("audit", "verify", plain, "--key", key).OK().Says("dana: approve").Stdout, "pay_to")
		disclosing := b.download("#download-view", "writehold-receipt-"+id+"-with-arguments.json")
		elsewhere.CLI("audit", "verify", disclosing, "--key", key).OK().
			Says("pay_to", "went into a receipt for audrey@example.com (sso)")
		elsewhere.CLI("audit", "verify", export, "--key", key).OK()
		b.inspect("auditor-call")
		b.eval(find(".downloads") + ".scrollIntoView()")
		b.screenshot("receipts")
		b.prints("call")

		paper := open()
		paper.resize(at)
		paper.open("file://" + report)
		paper.sees("h2", "Held calls")
		paper.screenshot("report")
	}

	t.Log("A log that was altered gives no file, and says why.")
	w.SQL(`UPDATE records SET line = replace(line, 'INV-16', 'INV-61')`)
	b.click("#download-receipt")
	b.sees("#download-status", "Nothing was saved")
	b.sees("#download-status", "was edited")
}
