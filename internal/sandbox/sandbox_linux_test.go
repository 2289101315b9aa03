package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/testenv"
)

// The test binary is also the launcher, and the program that is confined.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "try" {
		for _, step := range os.Args[2:] {
			verb, target, _ := strings.Cut(step, " ")
			fmt.Println(try(verb, target))
		}
		unix.Exit(0) // os.Exit would wait for the race detector
	}
	if len(os.Args) == 3 && os.Args[1] == "box" {
		runBox(os.Args[2])
	}
	os.Exit(m.Run())
}

func try(verb, target string) (err error) {
	switch verb {
	case "read":
		_, err = os.ReadFile(target)
	case "write":
		err = os.WriteFile(os.ExpandEnv(target), nil, 0o600)
	case "rename":
		from, to, _ := strings.Cut(target, " ")
		err = os.Rename(from, to)
	case "truncate":
		err = os.Truncate(target, 0)
	case "chmod":
		err = os.Chmod(target, 0o700)
	case "chown":
		err = os.Chown(target, -1, os.Getgid())
	case "touch":
		err = unix.Utimes(target, nil)
	case "xattr":
		err = unix.Setxattr(target, "user.a", nil, 0)
	case "dial":
		kind, address, _ := strings.Cut(target, " ")
		_, err = net.Dial(kind, address)
	case "socket", "pair":
		var family, kind, protocol int
		fmt.Sscan(target, &family, &kind, &protocol)
		if verb == "pair" {
			_, err = unix.Socketpair(family, kind, protocol)
		} else {
			_, err = unix.Socket(family, kind, protocol)
		}
	case "fastopen":
		port, _ := strconv.Atoi(target)
		fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		err = unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port})
	case "listen":
		_, err = net.Listen("tcp", "127.0.0.1:0")
	case "io_uring":
		if _, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 0, 0, 0); errno == unix.ENOSYS {
			err = unix.EACCES
		}
	default:
		err = errors.New("unknown step")
	}
	return err
}

func run(t testing.TB, s *Spec, command ...string) (string, error) {
	testenv.Need(t, "Landlock", s.enforceable(landlockVersion()))
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Dir = []string{"PATH=" + os.Getenv("PATH")}, "/"
	scratch, err := s.Confine(cmd)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	defer cmd.ExtraFiles[0].Close()
	out, err := cmd.CombinedOutput()
	return string(out), err
}

var denied = regexp.MustCompile("(permission denied|read-only file system)$")

// expect has a confined program take each step, which must work or be denied.
func expect(t *testing.T, s *Spec, works map[string]bool) {
	t.Helper()
	command := []string{testenv.Must(os.Executable()), "try"}
	for step := range works {
		command = append(command, step)
	}
	out, err := run(t, s, command...)
	results := strings.Split(strings.TrimSpace(out), "\n")
	if err != nil || len(results) != len(works) {
		t.Fatalf("%v:\n%s", err, out)
	}
	for i, step := range command[2:] {
		if works[step] && results[i] != "<nil>" || !works[step] && !denied.MatchString(results[i]) {
			t.Errorf("with network %s, %s: %s", s.network(), step, results[i])
		}
	}
}

func tree(t *testing.T, files ...string) string {
	root := fspath.Real(t.TempDir())
	for _, file := range files {
		path := filepath.Join(root, file)
		testenv.Must(0, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("text"), 0o600)))
	}
	return root
}

func TestFiles(t *testing.T) {
	root := tree(t, "r/a", "w/a", "other/a", "other/b")
	testenv.Must(0, os.Symlink(root+"/other/a", root+"/w/link"))
	neighbour := exec.Command("cat")
	input := testenv.Must(neighbour.StdinPipe())
	testenv.Must(0, neighbour.Start())
	defer func() { input.Close(); neighbour.Wait() }()
	proc := fmt.Sprintf("read /proc/%d/", neighbour.Process.Pid)

	expect(t, &Spec{Read: []string{root + "/r", root + "/other/b"}, Write: []string{root + "/w"}}, map[string]bool{
		"read " + root + "/r/a": true, "write " + root + "/r/a": false, "truncate " + root + "/r/a": false, "write " + root + "/r/new": false,
		"read " + root + "/w/a": true, "write " + root + "/w/new": true, "read " + root + "/w/link": false,
		"read " + root + "/other/a": false, "read " + root + "/other/b": true,
		"write $TMPDIR/a": true, "write " + root + "/a": false, "write /dev/null": true,
		"read /proc/self/status": true, proc + "cmdline": false, proc + "environ": false,
	})
	expect(t, &Spec{Read: []string{"/proc"}}, map[string]bool{proc + "cmdline": true, proc + "environ": false, proc + "mem": false})
}

func TestMetadataChangesOnlyWhereAProgramWrites(t *testing.T) {
	root := tree(t, "r/a", "other/a", "w/a", "w/a2", "w/inner/a")
	steps := map[string]bool{"write $TMPDIR/a": true}
	for _, verb := range []string{"chmod ", "chown ", "touch ", "xattr "} {
		steps[verb+root+"/r/a"], steps[verb+root+"/other/a"] = false, false
	}
	expect(t, &Spec{Read: []string{root + "/r"}}, steps)

	testenv.Need(t, "user namespaces", Check(noLink))
	for _, verb := range []string{"chmod ", "chown ", "touch "} {
		steps[verb+root+"/w/a"] = true
	}
	steps["rename "+root+"/w/a2 "+root+"/w/inner/a2"] = true
	expect(t, &Spec{Read: []string{root + "/r"}, Write: []string{root + "/w/inner", root + "/w"}}, steps)
}

func TestAServerIsConfinedWithoutUserNamespaces(t *testing.T) {
	defer func(before func() bool) { canMount = before }(canMount)
	canMount = func() bool { return false }
	root := tree(t, "w/a", "other/a")
	expect(t, &Spec{Write: []string{root + "/w"}}, map[string]bool{
		"write " + root + "/w/new": true, "chmod " + root + "/w/a": true,
		"read " + root + "/other/a": false, "write " + root + "/other/a": false,
	})
}

func TestNetwork(t *testing.T) {
	listed, other := testenv.Must(net.Listen("tcp", "127.0.0.1:0")), testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	udp, dir := testenv.Must(net.ListenPacket("udp", "127.0.0.1:0")), testenv.Must(os.MkdirTemp("", "")) // a socket's path must be short
	defer os.RemoveAll(dir)
	named, abstract := testenv.Must(net.Listen("unix", dir+"/s")), testenv.Must(net.Listen("unix", "@"+dir))
	for _, listener := range []io.Closer{listed, other, udp, named, abstract} {
		defer listener.Close()
	}
	for _, s := range []*Spec{{}, {Ports: []uint16{uint16(listed.Addr().(*net.TCPAddr).Port)}}, {AnyNetwork: true}} {
		s.Write = []string{dir}
		steps := map[string]bool{
			"dial tcp " + listed.Addr().String(): s.network() != noNetwork, "dial tcp " + other.Addr().String(): s.AnyNetwork,
			"dial udp " + udp.LocalAddr().String(): s.AnyNetwork, "listen": s.AnyNetwork,
			"dial unix " + dir + "/s": false, "dial unix @" + dir: false, "io_uring": false,
			fmt.Sprint("pair ", unix.AF_UNIX, unix.SOCK_STREAM, 0):                    true,
			fmt.Sprint("pair ", unix.AF_UNIX, unix.SOCK_DGRAM, 0):                     false,
			fmt.Sprint("socket ", unix.AF_NETLINK, unix.SOCK_RAW, 0):                  false,
			fmt.Sprint("socket ", unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP): false,
		}
		if s.network() == tcpClient {
			steps[fmt.Sprint("fastopen ", other.Addr().(*net.TCPAddr).Port)] = false
		}
		expect(t, s, steps)
	}
}

func TestRefusals(t *testing.T) {
	root := tree(t, "home/state/keys/key", "w/a", "other/a", "dotfiles/policy", "config/a")
	for link, target := range map[string]string{"alias": "home", "w/out": "other", "chain": "w/out", "config/policy": "dotfiles/policy"} {
		testenv.Must(0, os.Symlink(root+"/"+target, root+"/"+link))
	}
	for _, c := range []struct{ read, write, want string }{
		{"home", "w", "could reach " + root + "/home/state"},
		{"other", "alias", "could reach"},
		{"home/state/keys", "w", "could reach"},
		{"dotfiles", "w", "could reach " + root + "/config/policy"},
		{"other", "config", "could reach " + root + "/config/policy"},
		{"w/out", "w", "could point elsewhere"},
		{"chain", "w", "could point elsewhere"},
		{"absent", "w", "make it"},
	} {
		s := &Spec{Read: []string{root + "/" + c.read}, Write: []string{root + "/" + c.write}, Private: []string{root + "/home/state", root + "/config/policy"}}
		if _, err := run(t, s, "true"); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%v: %v", c, err)
		}
	}
	if _, err := run(t, &Spec{Write: []string{filepath.Dir(testenv.Must(os.Executable()))}}, "true"); !strings.Contains(fmt.Sprint(err), "replace writehold") {
		t.Error(err)
	}
}

func TestOldKernelsAreRefused(t *testing.T) {
	testenv.Need(t, "Landlock", new(Spec).enforceable(withPorts))
	for version, want := range map[int]string{0: "no Landlock", 2: "6.2", 3: "6.7"} {
		if err := (&Spec{Ports: []uint16{1}}).enforceable(version); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("version %d: %v", version, err)
		}
	}
}

// A tool that pip, pipx or uv installed is a script whose interpreter is a link in a virtual environment.
func TestPythonToolNeedsNoEntry(t *testing.T) {
	venv := tree(t) + "/venv"
	testenv.Need(t, "Python's venv", exec.Command("python3", "-m", "venv", "--without-pip", venv).Run())
	packages := testenv.Must(filepath.Glob(venv + "/lib/*/site-packages"))[0]
	testenv.Must(0, os.WriteFile(packages+"/tool.py", []byte("import asyncio, ssl, tempfile\ntempfile.mkstemp()\nprint(asyncio.run(asyncio.sleep(0, 'ready')))"), 0o600))
	testenv.Must(0, os.WriteFile(venv+"/bin/tool", []byte("#!"+venv+"/bin/python\nimport tool\n"), 0o700))
	if out, err := run(t, &Spec{}, venv+"/bin/tool"); err != nil || out != "ready\n" {
		t.Errorf("%v:\n%s", err, out)
	}
}

// BenchmarkLauncher leaves out the start of writehold's own binary, which is larger than a test's.
func BenchmarkLauncher(b *testing.B) {
	for b.Loop() {
		testenv.Must(run(b, &Spec{}, "true"))
	}
}
