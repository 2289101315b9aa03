// Package people tests what approvers see and do: commands, inboxes, notifications and grants.
package people

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
