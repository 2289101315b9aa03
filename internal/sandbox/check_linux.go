package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// Check makes a Box and has connect give it a network. It returns why this machine cannot and how to mend that, or nil.
func Check(connect func(*Box) error) error {
	b, err := Start(nil, nil, nil)
	if err != nil {
		return err
	}
	defer b.Close()
	if err := connect(b); err != nil {
		return err
	}
	// Looking for a command is the last step, so not finding one shows that all the others work.
	_, _, err = b.ask(order{Run: &runOrder{Args: []string{"/absent"}, Dir: "/"}})
	return err
}

const useProxy = "run the agent in a container or another sandbox whose only way out is `writehold serve --proxy`"

func supported() error {
	if _, ok := architectures[runtime.GOARCH]; !ok {
		return fmt.Errorf("this machine cannot confine an agent: that needs amd64 or arm64, and this is %s; %s",
			runtime.GOARCH, useProxy)
	}
	if errors.Is(unix.MountSetattr(-1, "", 0, &unix.MountAttr{}), unix.ENOSYS) {
		return errors.New("this machine cannot confine an agent: that needs Linux 5.12 or later; upgrade, or " + useProxy)
	}
	return nil
}

func cannotConfine(cause error) error {
	program, _ := os.Executable()
	return fmt.Errorf("this machine cannot confine an agent (%w): %s", cause, remedy("/", program))
}

// remedy looks at the machine whose files are below root for what keeps namespaces from working.
func remedy(root, program string) string {
	is := func(setting, value string) bool {
		text, _ := os.ReadFile(root + "proc/sys/" + strings.ReplaceAll(setting, ".", "/"))
		return strings.TrimSpace(string(text)) == value
	}
	exists := func(path string) bool {
		_, err := os.Stat(root + path)
		return err == nil
	}
	for _, kind := range []string{"user", "mnt", "pid", "net", "ipc", "uts"} {
		if setting := "user.max_" + kind + "_namespaces"; is(setting, "0") {
			return kind + " namespaces are turned off; turn them on with `sudo sysctl " + setting + "=15000`"
		}
	}
	switch {
	case is("kernel.unprivileged_userns_clone", "0"):
		return "only root may make user namespaces; allow them with `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case exists(".dockerenv"), exists("run/.containerenv"), exists("run/secrets/kubernetes.io"):
		return "this is a container that allows no namespaces or no new /proc; make `writehold serve --proxy` " +
			"its only way out, or start it with `--security-opt` seccomp=unconfined, apparmor=unconfined and " +
			"systempaths=unconfined"
	case is("kernel.apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor restricts user namespaces, as on Ubuntu 24.04; copy the profile deploy/apparmor/writehold to " +
			"/etc/apparmor.d, see that it names " + program + ", and run `sudo apparmor_parser -r /etc/apparmor.d/writehold`"
	}
	return "something that writehold runs in, such as a container, a chroot or a service's RestrictNamespaces, " +
		"forbids user namespaces; start it outside that, or " + useProxy
}
