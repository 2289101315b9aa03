package conformance

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// unsupported are the optional extensions that docs/reference/oauth.md says writehold lacks.
var unsupported = []string{"auth/dpop", "auth/dpop-nonce", "auth/enterprise-managed-authorization", "auth/wif-jwt-bearer"}

// nullForBoolean is the one check that fails by design. It has the client call a
// tool with null where the tool's schema demands a boolean, and writehold sends
// no act that breaks its schema.
const nullForBoolean = "sep-2243-client-omit-null"

// isolated runs a command with loopback as its only network, because the
// servers of the client scenarios listen on every interface.
var isolated = []string{"unshare", "--map-root-user", "--net", "sh", "-c", `PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"`, "sh"}

func TestClientScenariosPassThroughLoginAndRun(t *testing.T) {
	t.Parallel()
	conformance := slices.Concat(isolated, suite(t))
	out, err := exec.Command(isolated[0], slices.Concat(isolated[1:], []string{"true"})...).CombinedOutput()
	testenv.Need(t, fmt.Sprintf("unshare, ip and the right to make a network namespace (%s)", out), err)
	driver := build(t, "./driver") + " " + harness.Binary(t)
	for _, revision := range []string{legacy, modern} {
		t.Run(revision, func(t *testing.T) {
			// All scenarios run at once, so on a small machine each takes as long as the lot.
			outcomes := run(t, conformance, "client", "--command", driver, "--requirements", revision, "--timeout", "240000")
			maps.DeleteFunc(outcomes, func(scenario string, _ outcome) bool { return slices.Contains(unsupported, scenario) })
			t.Log(summary(outcomes))
			for scenario, o := range outcomes {
				faults := slices.DeleteFunc(slices.Clone(o.checks), func(c check) bool {
					refused := c.ID == nullForBoolean && strings.Contains(o.stderr, "must be boolean")
					return refused || !c.failed() && c.Status != "WARNING"
				})
				if len(faults) > 0 || o.count("SUCCESS") == 0 {
					t.Errorf("%s: %v\n%.1500s", scenario, faults, o.stderr)
				}
			}
		})
	}
}
