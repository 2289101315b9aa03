//go:build !linux

package layout

import (
	"os"
	"syscall"
	"time"
)

// Only Linux can confine. Elsewhere no slot can be locked, so Prepare fails before it needs the rest.

func lock(*os.File, bool) bool                 { return false }
func changedSince(string, time.Time) bool      { return true }
func awaitFileClock(time.Time)                 {}
func identity(string) string                   { return "" }
func mayRead(string) bool                      { return true }
func ownSession() *syscall.SysProcAttr         { return nil }
func openFolder(path string) (*os.File, error) { return os.Open(path) }
