// Package setup tests init and doctor against hosts' config files.
package setup

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
