package config

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
)

func inUTF16(order binary.ByteOrder, text string) string {
	data, _ := binary.Append(nil, order, utf16.Encode([]rune("\ufeff"+text)))
	return string(data)
}

func TestSetAgent(t *testing.T) {
	for _, c := range [][2]string{
		{"", "agents:\n  bot: {for: omar}\n"},
		{"# only a comment", "# only a comment\nagents:\n  bot: {for: omar}\n"},
		{"---\nrules: []\n...\n", "---\nrules: []\nagents:\n  bot: {for: omar}\n...\n"},
		{"rules:\n- name: r\n  deny: s.t\n", "rules:\n- name: r\n  deny: s.t\nagents:\n  bot: {for: omar}\n"},
		{"agents: # none\nrules: []\n", "agents: # none\n  bot: {for: omar}\nrules: []\n"},
		{"agents: {} # none\n", "agents: # none\n  bot: {for: omar}\n"},
		{"agents: ~", "agents:\n  bot: {for: omar}\n"},
		{"agents:\n    a:\n        for: x\n\n# Rules\nrules: []\n", "agents:\n    a:\n        for: x\n    bot: {for: omar}\n\n# Rules\nrules: []\n"},
		{"agents: {é: {for: 'x'', }'}} # c\n", "agents: {é: {for: 'x'', }'}, bot: {for: omar}} # c\n"},
		{"agents: {\n  a: {}, # c\n}\n", "agents: {\n  a: {}, bot: {for: omar}, # c\n}\n"},
		{"{}", "{agents: {bot: {for: omar}}}"},
		{`{"agents": {"bot": {"for": "x"}}}`, `{"agents": {"bot": {for: omar}}}`},
		{"agents:\n  bot:\n    # why\n    for: o'x # who\n  b:\n", "agents:\n  bot:\n    # why\n    for: omar # who\n  b:\n"},
		{"agents:\n  bot:\n    token: ${env:T}\n  b:\n", "agents:\n  bot: {for: omar}\n  b:\n"},
	} {
		for i, saved := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return "\ufeff" + text },
			func(text string) string { return inUTF16(binary.LittleEndian, text) },
		} {
			before, want := c[0], c[1]
			if i > 0 && strings.Contains(before, "\n") {
				before, want = strings.ReplaceAll(before, "\n", "\r\n"), strings.ReplaceAll(want, "\n", "\r\n")
			}
			got, err := SetAgent([]byte(saved(before)), "bot", Agent{For: "omar"})
			if err != nil || string(got) != saved(want) {
				t.Errorf("%q\n got %q, %v\nwant %q", before, got, err, want)
			}
		}
	}
}

func TestSetApprover(t *testing.T) {
	data := []byte("approval: {approvers: [finance], quorum: 2}\n")
	for _, c := range [][2]string{{"dana", keyA}, {"lena", keyB}, {"dana", keyC}} {
		var err error
		if data, err = SetApprover(data, c[0], Approver{Key: c[1], Groups: []string{"finance"}}); err != nil {
			t.Fatal(err)
		}
	}
	if approvers := mustParse(t, string(data)).Approvers; approvers["dana"].Key != keyC || approvers["lena"].Key != keyB {
		t.Errorf("got %s", data)
	}
	for key, want := range map[string]string{keyB: "already listed", "junk": "OpenSSH public key"} {
		if _, err := SetApprover(data, "omar", Approver{Key: key}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAddServer(t *testing.T) {
	const block = "    command: [x, 1.10]\n    tools:\n      get: read # safe\n"
	for before, want := range map[string]string{
		"servers:\n  a:\n# end\n": "servers:\n  a:\n  \"my db\":\n    command: [x, 1.10]\n    tools:\n      get: read # safe\n# end\n",
		"servers: {a: {}}":        `servers: {a: {}, "my db": {command: [x, 1.10], tools: {get: read}}}`,
	} {
		got, err := AddServers([]byte(before), NewServer{"my db", block})
		if err != nil || string(got) != want {
			t.Errorf("got %q, %v", got, err)
		}
		oneByOne, _ := AddServers(got, NewServer{"next", block})
		if together, err := AddServers([]byte(before), NewServer{"my db", block}, NewServer{"next", block}); err != nil || string(together) != string(oneByOne) {
			t.Errorf("two at once gave %v:\n%s\nand one by one:\n%s", err, together, oneByOne)
		}
		if _, err := AddServers(got, NewServer{"my db", block}); !strings.Contains(fmt.Sprint(err), "already a server") {
			t.Error(err)
		}
	}
}

func TestEditThatWouldChangeMoreIsRefused(t *testing.T) {
	_, err := SetAgent([]byte("agents:\n  a: &same {for: x}\n  b: *same\n"), "a", Agent{For: "y"})
	if !strings.Contains(fmt.Sprint(err), "by hand") {
		t.Error(err)
	}
}
