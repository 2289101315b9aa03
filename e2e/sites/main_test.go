// Package sites tests requests to sites, and their protocols, through the proxy. Each test counts what the site received.
package sites

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
