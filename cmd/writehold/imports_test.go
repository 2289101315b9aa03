package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/writehold/writehold/"

// layers are in order from the bottom. A package may import only those before it.
var layers = strings.Fields(`
	changetoken collector lazyregexp backoff job escape phrase budget web fspath netfs program atomicfile wire
	signature statekey passkey terminal sandbox
	credential protocol schema pin call reading patch sql shell request config policy preview reversal change local classify network wellknown hostdef preset hosts layout
	audit backup store tracing
	claims bearer oauth sso opinion upstream front connect mint kubeconfig lease launch mode
	authority logins agents fleet catalog check approval grant gate files gated egress
	relay intent hook notify evidence history activity monitor receipt report trial
	narrow remote sites setup admin overview inbox tui ledger demo
	server cli`)

// importers lists all that may import the packages which reach a server.
var importers = map[string][]string{
	"upstream": {"gated", "catalog", "launch", "lease", "setup", "connect"},
}

// pure packages decide, and do no I/O.
var pure = []string{"call", "reading", "policy", "check", "wire", "protocol"}

func TestImportsRunOneWay(t *testing.T) {
	listing, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	var seen []string
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		name := ours(paths[0])
		if name == "" || name == "cmd" {
			continue
		}
		seen = append(seen, name)
		if !slices.Contains(layers, name) {
			t.Errorf("%s has no place in the layers", name)
		}
		for _, path := range paths[1:] {
			imported := ours(path)
			allowed, guarded := importers[imported]
			switch {
			case slices.Contains(pure, name) && slices.Contains([]string{"os", "os/exec", "net", "database/sql"}, path):
				t.Errorf("%s imports %s, and should do no I/O", name, path)
			case (name == "gate" || name == "check") && strings.HasPrefix(path, module+"internal/mcp/"):
				t.Errorf("%s imports %s, and should know no protocol", name, path)
			case imported == "" || imported == name:
			case slices.Index(layers, imported) > slices.Index(layers, name):
				t.Errorf("%s imports %s, which is above it", name, imported)
			case guarded && !slices.Contains(allowed, name):
				t.Errorf("%s imports %s, which would be a way round the gate", name, imported)
			}
		}
	}
	for _, name := range layers {
		if !slices.Contains(seen, name) {
			t.Errorf("the program has no package %s", name)
		}
	}
}

// ours returns the name of one of this module's packages, or of the one that it is a part of.
func ours(path string) string {
	path, inside := strings.CutPrefix(path, module)
	if !inside {
		return ""
	}
	folders := strings.Split(strings.TrimPrefix(path, "internal/"), "/")
	for _, name := range slices.Backward(folders) {
		if slices.Contains(layers, name) {
			return name
		}
	}
	return folders[0]
}
