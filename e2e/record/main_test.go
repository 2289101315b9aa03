// Package record tests the record and the store: tampering, evidence and backups.
package record

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
