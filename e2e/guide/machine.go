package guide

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// Where writehold prints the name of the user who runs the tests, a page has one of its people.
var (
	people = regexp.MustCompile(`\b(?:dana|kim|raj|gateway)\b`)
	osUser = testenv.Must(user.Current()).Username
)

// A Machine is somebody's computer, with every setting at its default and a terminal open in the home folder.
type Machine struct {
	*harness.World
	Name string

	bin     string // its whole PATH, so that init finds the same programs everywhere
	history string // the commands whose effect stays in the terminal
}

// NewMachine returns one that has writehold, a shell and these programs.
func NewMachine(t *testing.T, name string, programs ...string) *Machine {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the manual shows Linux")
	}
	m := &Machine{World: harness.New(t), Name: name, bin: t.TempDir()}
	m.NeedsSQLite()
	m.Dir = m.Home
	m.Config, m.State = m.Path(".config/writehold/writehold.yaml"), m.Path(".local/state/writehold")
	m.Env = append(m.Env, "PATH="+m.bin, "TZ=UTC")
	m.Install("writehold", m.Binary)
	for _, program := range append(programs, "sh", "cat", "mkdir", "rm") {
		m.Install(program, testenv.Program(t, program))
	}
	return m
}

// Install puts a program on the PATH.
func (m *Machine) Install(name, program string) {
	m.T.Helper()
	if err := os.Symlink(program, filepath.Join(m.bin, name)); err != nil {
		m.T.Fatal(err)
	}
}

// Path returns that of a file in the home folder.
func (m *Machine) Path(name string) string { return filepath.Join(m.Home, name) }

// Send copies a file from this home folder to another machine's.
func (m *Machine) Send(name string, to *Machine, as string) {
	m.T.Helper()
	to.WriteFile(to.Path(as), m.ReadFile(m.Path(name)))
}

// Connect starts an MCP server as an agent would, by its entry in a file of settings.
func (m *Machine) Connect(file, name string) *harness.Host {
	m.T.Helper()
	argv, env := fixture.Laptop{World: m.World}.CommandOf(file, name)
	return m.Spawn(slices.Concat([]string{"env"}, env, argv)...).Initialize("{}")
}

var lasting = regexp.MustCompile(`^(?:cd|export) `)

func (m *Machine) enter(command string) *harness.Terminal {
	m.T.Helper()
	term := m.Shell(m.history + command)
	if lasting.MatchString(command) {
		m.history += command + "\n"
	}
	return term
}

var topLevelKey = regexp.MustCompile(`(?m)^\w+:`)

// Add puts more YAML in a policy file as a person would: under a key that the file has, or else at its end.
func (m *Machine) Add(path, yaml string) {
	m.T.Helper()
	policy := m.ReadFile(path)
	starts := append(topLevelKey.FindAllStringIndex(yaml, -1), []int{len(yaml)})
	for i, start := range starts[:len(starts)-1] {
		section := yaml[start[0]:starts[i+1][0]]
		key := "\n" + yaml[start[0]:start[1]] + "\n"
		if strings.Contains(policy, key) {
			policy = strings.Replace(policy, key, "\n"+section, 1)
		} else {
			policy += "\n" + section
		}
	}
	m.WriteFile(path, policy)
}

// FreeAddress is below the ports that the system hands out, so no other test takes it before the page's command does.
func FreeAddress(t *testing.T) (address string) {
	harness.Eventually(t, "a free port", func() bool {
		address = fmt.Sprint("127.0.0.1:", 10000+rand.N(10000))
		listener, err := net.Listen("tcp", address)
		return err == nil && listener.Close() == nil
	})
	return address
}
