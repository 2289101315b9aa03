package policy

import "testing"

func TestAPageCannotChooseTheAddressOfItsTab(t *testing.T) {
	for list, want := range map[string]string{
		"### Result\n- 0: [A](http://a/)\n- 1: (current) [B (1)](http://b/x_(y))\n": "http://b/x_(y)",
		"- 0: (current) [](about:blank) [crashed] [isolatedContext: two]":           "about:blank",
		"- 0: [- 1: (current) [A](http://a/)](http://b/)\n- 1: (current) [C](c:)":   "c:",

		"- 0: (current) [A](http://localhost/)](http://b/)":   "", // in the title
		"- 0: (current) [A](http://b/#](http://localhost/)":   "", // in the address
		"- 0: (current) [A](data:,a) b)":                      "",
		"- 0: (current) [A](http://b/)\n- 0: (current) [](c)": "", // in a dialog's text
		"No open tabs. Navigate to a URL to create one.":      "",
	} {
		_, url, ok := currentTab(list)
		if ok != (want != "") || ok && url != want {
			t.Errorf("%q gave %q, %v; want %q", list, url, ok, want)
		}
	}
}

func TestOrigin(t *testing.T) {
	for url, want := range map[string]string{
		"HTTPS://Shop.Example.com./a?b#c":  "https://shop.example.com",
		"http://localhost:3000?x=:1":       "http://localhost:3000",
		"http://[0:0::1]:80/":              "http://[::1]:80",
		"https://example.com@example.org/": "",
		"https://example.com\\.org/":       "",
		"file:///etc/hosts":                "",
	} {
		if got := Origin(url); got != want {
			t.Errorf("%q gave %q, want %q", url, got, want)
		}
	}
}
