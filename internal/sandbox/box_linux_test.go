package sandbox

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/writehold/writehold/internal/testenv"
)

// runBox is the process outside, for a test that needs it to be another user's.
func runBox(text string) {
	var c Command
	testenv.Must(0, json.Unmarshal([]byte(text), &c))
	b := testenv.Must(Start(os.Stdin, os.Stdout, os.Stderr))
	if err := b.Run(c); err != nil {
		fmt.Println(err)
		unix.Exit(125)
	}
	unix.Exit(testenv.Must(b.Wait()).Code)
}

func script(text string, mounts ...Mount) Command {
	var all []Mount
	for _, path := range []string{"/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64"} {
		if target, err := os.Readlink(path); err == nil {
			all = append(all, Mount{Kind: Link, Path: path, Source: target})
		} else {
			all = append(all, Mount{Path: path, Optional: true})
		}
	}
	all = append(all, mounts...)
	return Command{Args: []string{"sh", "-c", text}, Env: []string{"PATH=/usr/bin:/bin"}, Dir: "/", Mounts: all}
}

func noLink(*Box) error { return nil }

// outside prepares a process that runs c in a Box. It is never root's, and owns dir.
func outside(t *testing.T, dir string, c Command) *exec.Cmd {
	testenv.Need(t, "user namespaces", Check(noLink))
	cmd := exec.Command(ownProgram, "box", string(testenv.Must(json.Marshal(c.order()))))
	cmd.Dir = "/"
	if os.Geteuid() == 0 {
		const nobody = 65534
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		testenv.Must(0, os.Chmod(filepath.Dir(dir), 0o755))
		testenv.Must(0, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(path, nobody, nobody))
		}))
	}
	return cmd
}

func prints(t *testing.T, cmd *exec.Cmd, want string) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); strings.Join(strings.Fields(string(out)), " ") != want {
		t.Errorf("got %v and\n%s\nwant %s", err, out, want)
	}
}

// mustFail defines a shell function that prints its command if that works.
const mustFail = `no() { if ("$@") >/dev/null 2>&1; then echo "could $*"; fi; }; `

func TestEachKindOfMount(t *testing.T) {
	dir := tree(t, "r/a", "w/a", "w/kept", "w/deep/a", "w/secret", "one", "hidden")
	testenv.Must(0, errors.Join(os.Symlink("a", dir+"/w/pinned"), os.Symlink(dir+"/hidden", dir+"/r/covered")))
	prints(t, outside(t, dir, script(mustFail+`
		cat /r/a /r/covered /one /to-a /w/secret; echo
		echo new > /w/new; echo new > /tmp/a; echo new > /dev/shm/a; echo new > /run/a
		no touch /r/a; no chmod 777 /r/a; no touch /r/new; no touch /one; no touch /new; no touch /sealed/new
		no touch /w/kept; no rm /w/kept; no mv /w/deep /w/moved; no rm /w/pinned; no ln -sfn x /w/pinned; no touch /w/secret
		no ls `+dir+`; no ls /run/1; no ls /absent; no touch /dev/null; no touch /dev/new
		touch /w/deep/new; ls /sealed /dev/pts`,
		Mount{Path: "/r", Source: dir + "/r"},
		Mount{Kind: File, Path: "/r/covered", Content: []byte(" given ")},
		Mount{Kind: Writable, Path: "/w", Source: dir + "/w"},
		Mount{Path: "/w/kept", Source: dir + "/w/kept"},
		Mount{Kind: File, Path: "/w/secret"},
		Mount{Kind: Pin, Path: "/w/deep"},
		Mount{Kind: Pin, Path: "/w/pinned"},
		Mount{Path: "/one", Source: dir + "/one"},
		Mount{Kind: Link, Path: "/to-a", Source: "r/a"},
		Mount{Kind: Empty, Path: "/sealed"},
		Mount{Kind: Empty, Path: "/sealed/inner"},
		Mount{Path: "/absent", Source: dir + "/absent", Optional: true},
	)), "text given texttext /dev/pts: ptmx /sealed: inner")
	prints(t, exec.Command("cat", dir+"/w/new", dir+"/w/secret", dir+"/w/deep/new"), "new text")
}

// As NetworkManager replaces /etc/resolv.conf, which may be a link.
func TestAGivenFileComesBackWhenItsPlaceIsReplaced(t *testing.T) {
	dir := tree(t, "r/other", "new")
	testenv.Must(0, os.Symlink("other", dir+"/r/conf"))
	cmd := outside(t, dir, script(`echo started; read replaced
		until grep -q given /r/conf; do sleep 0.02; done; cat /r/conf`,
		Mount{Path: "/r", Source: dir + "/r"}, Mount{Kind: File, Path: "/r/conf", Content: []byte("given")}))
	in, out := testenv.Must(cmd.StdinPipe()), testenv.Must(cmd.StdoutPipe())
	testenv.Must(0, cmd.Start())
	testenv.Must(io.ReadFull(out, make([]byte, len("started\n"))))
	testenv.Must(0, errors.Join(os.Rename(dir+"/new", dir+"/r/conf"), in.Close()))
	if text := testenv.Must(io.ReadAll(out)); string(text) != "given" || cmd.Wait() != nil {
		t.Errorf("it printed %q", text)
	}
}

func TestReadOnlyCoversTheMountsBelow(t *testing.T) {
	// /dev/shm is a mount of its own, which everybody may write.
	prints(t, outside(t, tree(t), script(`
		grep -c ' /outer/shm ro,' /proc/self/mountinfo | tr 2-9 1; grep ' /outer[^ ]* rw' /proc/self/mountinfo`,
		Mount{Path: "/outer", Source: "/dev"})), "1")
}

func TestAnOverlayKeepsItsChangesApart(t *testing.T) {
	dir := tree(t, "cache/a", "cache/sub/b", "changes/.keep")
	overlay := Mount{Kind: Overlay, Path: "/cache", Source: dir + "/cache", Upper: dir + "/changes"}
	prints(t, outside(t, dir, script(`echo more >> /cache/a; rm -r /cache/sub; mkdir /cache/sub`, overlay)), "")
	prints(t, outside(t, dir, script(`cat /cache/a; ls /cache/sub`, overlay)), "textmore")
	prints(t, exec.Command("cat", dir+"/cache/a", dir+"/cache/sub/b"), "texttext")
}

func TestNoLinkIsFollowed(t *testing.T) {
	dir := tree(t, "w/a", "secret/a")
	testenv.Must(0, os.Symlink(dir+"/secret", dir+"/w/link"))
	for _, m := range []Mount{
		{Path: "/x", Source: dir + "/w/link", Optional: true},
		{Path: "/x", Source: dir + "/w/link/a"},
		{Kind: Empty, Path: "/w/link"},
		{Kind: File, Path: "/w/link/new"},
		{Kind: Link, Path: "/w/link/new", Source: "a"},
		{Kind: Pin, Path: "/w/link/a"},
		{Kind: Overlay, Path: "/x", Source: dir + "/w/link", Upper: dir + "/w"},
		{Kind: Overlay, Path: "/x", Source: dir + "/w", Upper: dir + "/w/link"},
	} {
		out, _ := outside(t, dir, script("true", Mount{Kind: Writable, Path: "/w", Source: dir + "/w"}, m)).CombinedOutput()
		if !strings.Contains(string(out), "a symbolic link is in the way") {
			t.Errorf("%+v: %s", m, out)
		}
	}
	prints(t, exec.Command("ls", dir+"/secret"), "a")
}

func TestALinkThatIsSwappedInIsNotFollowed(t *testing.T) {
	dir := tree(t, "w/folder/plain", "secret/marker-of-the-secret")
	testenv.Must(0, os.Symlink(dir+"/secret", dir+"/w/link"))
	var boxes []*exec.Cmd
	for range 12 {
		boxes = append(boxes, outside(t, dir, script("ls /x", Mount{Path: "/x", Source: dir + "/w/folder"})))
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, box := range boxes {
			if out, _ := box.CombinedOutput(); string(out) != "plain\n" && !strings.Contains(string(out), "link is in the way") {
				t.Errorf("the Box printed %s", out)
			}
		}
	}()
	for {
		select {
		case <-done:
			return
		default:
			testenv.Must(0, unix.Renameat2(unix.AT_FDCWD, dir+"/w/folder", unix.AT_FDCWD, dir+"/w/link", unix.RENAME_EXCHANGE))
		}
	}
}

// This runs as whoever runs the tests, and so as root in a container.
func TestTheKernelsSettingsAreClosedEvenToRoot(t *testing.T) {
	cmd := outside(t, tree(t), script(mustFail+`
		for file in sys/kernel/core_pattern sys/vm/swappiness sysrq-trigger irq/default_smp_affinity; do
			no test -w /proc/$file; no unshare -Upfm --mount-proc test -w /proc/$file
		done
		no mount -o remount,rw /usr; no cat /proc/1/environ
		grep -E '^Cap' /proc/self/status | cut -f2 | uniq`))
	cmd.SysProcAttr = nil
	prints(t, cmd, "0000000000000000")
}

func TestSocketsAreOfTheBoxsNetwork(t *testing.T) {
	testenv.Need(t, "user namespaces", Check(noLink))
	read, write, _ := os.Pipe()
	defer read.Close()
	b := testenv.Must(Start(nil, write, write))
	write.Close()
	defer b.Close()
	listen := func(socket *os.File, err error) net.Listener {
		defer testenv.Must(socket, err).Close()
		testenv.Must(0, unix.Bind(descriptor(socket), &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: 80}))
		testenv.Must(0, unix.Listen(descriptor(socket), 1))
		return testenv.Must(net.FileListener(socket))
	}
	near := listen(b.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))
	far := listen(b.FarSocket(unix.AF_INET, unix.SOCK_STREAM, 0))
	defer near.Close()
	defer far.Close()
	if _, err := b.Socket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_UDP); !errors.Is(err, unix.EPROTONOSUPPORT) {
		t.Error(err)
	}
	testenv.Must(0, b.Run(script(`bash -c 'cat < /dev/tcp/127.0.0.1/80'`)))
	go func() {
		if conn, err := near.Accept(); err == nil {
			io.WriteString(conn, "from outside")
			conn.Close()
		}
	}()
	status := testenv.Must(b.Wait())
	if out := testenv.Must(io.ReadAll(read)); string(out) != "from outside" || status.Code != 0 {
		t.Errorf("%+v: %s", status, out)
	}
}

func TestAStreamThatLeadsOutIsRefused(t *testing.T) {
	for kind, want := range map[int]bool{unix.SOCK_STREAM: false, unix.SOCK_DGRAM: true} {
		pair := testenv.Must(unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0))
		if leadsOut(pair[0]) != want {
			t.Errorf("a pair of kind %d", kind)
		}
		unix.Close(pair[0])
		unix.Close(pair[1])
	}
	tcp := os.NewFile(uintptr(testenv.Must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))), "tcp")
	defer tcp.Close()
	if _, err := Start(tcp, nil, nil); !strings.Contains(fmt.Sprint(err), "would lead out") {
		t.Error(err)
	}
}

func TestTheFilterOfEveryABI(t *testing.T) {
	vm := testenv.Must(bpf.NewVM(boxFilter()))
	check := func(want code, architecture, number uint32, args ...uint32) {
		t.Helper()
		data := make([]byte, 64) // this machine reads words in network order
		binary.BigEndian.PutUint32(data, number)
		binary.BigEndian.PutUint32(data[4:], architecture)
		for i, arg := range args {
			binary.BigEndian.PutUint32(data[16+8*i:], arg)
			data[20+8*i] = 1 // the kernel ignores the high half
		}
		if got := testenv.Must(vm.Run(data)); uint32(got) != want[0].(bpf.RetConstant).Val {
			t.Errorf("call %d%v of %#x gives %#x", number, args, architecture, got)
		}
	}
	for _, a := range []abi{native, i386, arm32} {
		check(deny, a.architecture, a.ioctl, 0, unix.TIOCSTI)
		check(deny, a.architecture, a.ioctl, 0, unix.TIOCLINUX)
		check(allow, a.architecture, a.ioctl, 0, unix.TIOCGWINSZ)
		check(noFamily, a.architecture, a.socket, unix.AF_VSOCK)
		check(allow, a.architecture, a.socket, unix.AF_INET6)
		check(absent, a.architecture, a.keyrings[2])
		check(absent, a.architecture, unix.SYS_IO_URING_SETUP)
		check(absent, a.architecture, a.ioctl|0x40000000)
		check(allow, a.architecture, 3)
	}
	check(absent, i386.architecture, 102, 1)
	check(allow, i386.architecture, 102, 3)
	check(absent, unix.AUDIT_ARCH_RISCV64, 3)
}

func TestRemedies(t *testing.T) {
	for file, want := range map[string]string{
		"proc/sys/user/max_user_namespaces=0":                     "sudo sysctl user.max_user_namespaces=",
		"proc/sys/user/max_net_namespaces=0":                      "sudo sysctl user.max_net_namespaces=",
		"proc/sys/kernel/unprivileged_userns_clone=0":             "unprivileged_userns_clone=1",
		"proc/sys/kernel/apparmor_restrict_unprivileged_userns=1": "/etc/apparmor.d/writehold",
		"proc/sys/kernel/apparmor_restrict_unprivileged_userns=0": "serve --proxy",
		".dockerenv=": "this is a container",
	} {
		path, value, _ := strings.Cut(file, "=")
		root := tree(t, path) + "/"
		testenv.Must(0, os.WriteFile(root+path, []byte(value+"\n"), 0o600))
		if got := remedy(root, "/opt/writehold"); !strings.Contains(got, want) {
			t.Errorf("%s: %s", file, got)
		}
	}
}

func BenchmarkBox(b *testing.B) {
	for b.Loop() {
		box := testenv.Must(Start(nil, nil, nil))
		testenv.Must(0, box.Run(script("")))
		testenv.Must(box.Wait())
	}
}
