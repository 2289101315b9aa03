package browser

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// A size is that of a screen.
type size struct {
	name          string
	width, height int64
}

var (
	desktop = size{"desktop", 1280, 800}
	phone   = size{"phone", 390, 844}
	sizes   = []size{desktop, phone}
)

// atBothSizes runs a scenario on a desktop and on a phone, in one browser. Open gives a tab with a fresh profile.
func atBothSizes(t *testing.T, scenario func(t *testing.T, open func() *tab)) {
	t.Helper()
	browser := startChromium(t)
	for _, at := range sizes {
		t.Run(at.name, func(t *testing.T) {
			scenario(t, func() *tab { return newTab(t, browser, at, chromedp.WithNewBrowserContext()) })
		})
	}
}

func (b *tab) resize(to size) {
	b.t.Helper()
	b.size = to
	b.do(chromedp.EmulateViewport(to.width, to.height))
}

// The faults that a page must not have at any width.
const faults = `[
	...[document.documentElement, ...document.querySelectorAll("#page, #queue, .top, .top nav")]
		.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => "too wide: " + (e.id || e.tagName)),
	...[...document.querySelectorAll("button, a[href], input:not([type=hidden])")]
		.filter(e => !(e.textContent.trim() || e.ariaLabel || e.labels?.length)).map(e => "no name: " + e.outerHTML),
].join("; ")`

// inspect checks the page at both sizes, takes a screenshot at each, and gives the tab its own size back.
func (b *tab) inspect(name string) {
	b.t.Helper()
	own := b.size
	b.inspected = append(b.inspected, b.eval("location.pathname"))
	for _, at := range sizes {
		b.resize(at)
		if found := b.eval(faults); found != "" {
			b.t.Errorf("%s on a %s: %s", name, at.name, found)
		}
		b.screenshot(name)
	}
	b.resize(own)
}

// screenshot saves NAME-SIZE-light.png and NAME-SIZE-dark.png, if WRITEHOLD_SCREENSHOTS names a folder.
func (b *tab) screenshot(name string) {
	b.t.Helper()
	dir := os.Getenv("WRITEHOLD_SCREENSHOTS")
	if dir == "" {
		return
	}
	b.check(nil, os.MkdirAll(dir, 0o700))
	for _, scheme := range []string{"dark", "light"} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		b.check(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}))
		image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		b.check(nil, err)
		b.check(nil, os.WriteFile(filepath.Join(dir, name+"-"+b.size.name+"-"+scheme+".png"), image, 0o600))
	}
}
