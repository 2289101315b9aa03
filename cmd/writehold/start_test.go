package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// What packages may allocate before main. The hook pays for it at every tool use, at over 2 ms for each MB.
const (
	allPackagesMayAllocate = 5_600_000
	ourPackageMayAllocate  = 75_000
)

// heavyPackages are ours that need more. The shapes of the policy file are built there.
var heavyPackages = map[string]int{module + "internal/config": 450_000}

func TestLittleIsDoneBeforeMain(t *testing.T) {
	start := exec.Command(os.Args[0], "-test.run=^$") // it links all that the program does
	start.Env = append(os.Environ(), "GODEBUG=inittrace=1")
	trace, err := start.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, trace)
	}
	var order []string
	total := 0
	for line := range strings.Lines(string(trace)) {
		var name, began, took string
		var bytes int
		if _, err := fmt.Sscanf(line, "init %s %s ms, %s ms clock, %d bytes", &name, &began, &took, &bytes); err != nil {
			continue
		}
		order, total = append(order, name), total+bytes
		if strings.HasPrefix(name, module) && bytes > max(heavyPackages[name], ourPackageMayAllocate) {
			t.Errorf("%s allocates %d bytes before main; put that off with lazyregexp or sync.OnceValue", name, bytes)
		}
	}
	if total == 0 || total > allPackagesMayAllocate {
		t.Errorf("packages allocate %d bytes before main, want at most %d; GODEBUG=inittrace=1 shows which",
			total, allPackagesMayAllocate)
	}
	sandbox := slices.Index(order, module+"internal/sandbox")
	if runtime.GOOS == "linux" && (sandbox < 0 || sandbox > slices.Index(order, "net")) {
		t.Error("the first process of a sandbox waits for the slowest packages; see init in internal/sandbox")
	}
}
