// Package collector tunes the garbage collector, unless GOGC does.
//
// Libraries allocate about 5 MB before main, and Go first collects at 4 MB. Collecting then is a quarter of
// the time of a hook, which starts before every tool use. So the first collection is put off. The package
// imports little, so that it is initialized before the largest of those libraries.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
)

// Percentages by which the heap may grow between collections.
const (
	usual   = 100
	relaxed = 400
)

// backToUsual runs after the first collection.
var backToUsual runtime.Cleanup

func init() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(relaxed)
		backToUsual = runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}

// StayRelaxed is for a process whose allocations nearly all die young.
func StayRelaxed() {
	if os.Getenv("GOGC") == "" {
		backToUsual.Stop()
		debug.SetGCPercent(relaxed)
	}
}
