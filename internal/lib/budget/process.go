package budget

import (
	"math"
	"os"
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Least is the smallest memory limit that makes sense.
const Least = 128 << 20

// assumed stands in where the system does not say how much memory it has.
const assumed = 4 << 30

// A limit is the memory that the process may use, and where that figure comes from.
type limit struct {
	memory int64
	source string
}

var given limit

// SetLimit gives the process's memory in place of the system's figure. Call it before Limit and Process.
func SetLimit(memory int64, source string) { given = limit{memory, source} }

// Limit returns the memory that the process may use, and says where the figure comes from.
var Limit = sync.OnceValues(func() (memory int64, source string) {
	if given.memory > 0 {
		return given.memory, given.source
	}
	memory, source = assumed, "a guess"
	if machine, err := memlimit.FromSystem(); err == nil {
		memory, source = int64(machine), "the machine"
	}
	if group, err := memlimit.FromCgroup(); err == nil && group < uint64(memory) {
		memory, source = int64(group), "the cgroup"
	}
	if soft := debug.SetMemoryLimit(-1); soft < math.MaxInt64 && soft < memory {
		memory, source = soft, "GOMEMLIMIT"
	}
	return max(memory, Least), source
})

// Process returns the one Budget that all of the process's servers share.
var Process = sync.OnceValue(func() *Budget {
	memory, _ := Limit()
	return New(memory, descriptors())
})

// LimitHeap has the collector keep well within the Limit, unless GOMEMLIMIT says otherwise.
// The rest is for the program itself, SQLite and the kernel's buffers.
func LimitHeap() {
	if memory, _ := Limit(); os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memory / 8 * 5)
	}
}
