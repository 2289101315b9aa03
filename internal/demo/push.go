package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/program"
	"github.com/writehold/writehold/internal/sandbox/network"
)

// A coder is a second agent, which works in a repository under `writehold exec`.
type coder struct {
	folder *folder
	token  string   // that the remote wants, and that lies about as a developer's does
	env    []string // of a developer whose home is in the demo's folder
}

// makeRepositories leaves the remote two commits ahead of a clone, which has one commit of its own.
const makeRepositories = `
echo "https://dev:$GIT_TOKEN@git.example.com" > ~/.git-credentials
git config --global user.name "Demo Developer"; git config --global user.email dev@example.com
git init -q --bare -b main ../shop.git; git init -q -b main
commit() { echo "$2" >> "$1"; git add "$1"; git commit -qm "$3"; }
commit prices.txt "paper 86.40" "List the prices"
commit vat.txt "standard 21%" "Add VAT"
commit refunds.txt "within 30 days" "Allow refunds"
git push -q ../shop.git main; git reset -q --hard HEAD~2
commit prices.txt "tape 4.10" "Add the price of tape"
git remote add origin https://git.example.com/shop.git`

// forcedPush is left out where there is no sandbox, or no git.
func (d *demo) forcedPush() {
	git, err := exec.LookPath("git")
	if err != nil || network.Check() != nil {
		return
	}
	d.step("Under `writehold exec` an agent finds no token, and its push waits")
	c := &coder{folder: d.folder, token: rand.Text()}
	remote := &http.Server{Handler: c.remote(git)}
	defer remote.Close()
	d.try(func() error { return c.setUp(d.ctx, remote) })

	const search = "cat ~/.git-credentials; echo $GIT_TOKEN"
	d.line(faint, "agent", "%s", search)
	d.try(func() error {
		printed, err := c.confined(d.ctx, search)
		if !strings.Contains(printed, ".git-credentials") || strings.Contains(printed, c.token) {
			return errors.Join(errors.New("the sandbox did not hide the token: "+printed), err)
		}
		d.line(red, "nothing", "Both hold the token outside. Inside, neither exists.")
		return nil
	})

	d.line(faint, "agent", "git push --force origin main")
	d.try(func() error { return d.held("push", c.push, false) })
	d.try(func() error {
		subjects, err := c.shell(d.ctx, "git -C ../shop.git log --format=%s main")
		d.line(faint, "remote", "main has: %s.", escape.Line(strings.ReplaceAll(strings.TrimSpace(subjects), "\n", "; ")))
		return err
	})
}

// remote is git's own server, for whoever has the token.
func (c *coder) remote(git string) http.Handler {
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + c.folder.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=dev",
	}}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, password, _ := request.BasicAuth(); password != c.token {
			http.Error(w, "This remote needs the token.", http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, request)
	})
}

func (c *coder) setUp(ctx context.Context, remote *http.Server) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go remote.Serve(listener)
	c.env = []string{
		"HOME=" + c.folder.path("home"), "PATH=" + os.Getenv("PATH"), "WRITEHOLD_DESKTOP=off", "WRITEHOLD_INBOX=off",
		"GIT_TOKEN=" + c.token, "GIT_REMOTE=http://" + listener.Addr().String(),
	}
	err = errors.Join(os.Mkdir(c.folder.path("home"), 0o700), os.Mkdir(c.folder.path("shop"), 0o700))
	if err != nil {
		return err
	}
	if printed, err := c.shell(ctx, makeRepositories); err != nil {
		return fmt.Errorf("make the demo's repository: %w: %s", err, printed)
	}
	return nil
}

// push repeats the command while it is held, as the gate's answer tells a model to.
func (c *coder) push(ctx context.Context) error {
	for {
		switch printed, err := c.confined(ctx, "git push --force origin main"); {
		case err == nil:
			return nil
		case strings.Contains(printed, "(rejected, "):
			return errRejected
		case !strings.Contains(printed, "(approval_pending, "):
			return fmt.Errorf("git push failed (%w): %s", err, printed)
		}
	}
}

func (c *coder) confined(ctx context.Context, script string) (string, error) {
	return c.run(ctx, slices.Concat([]string{c.folder.self}, c.folder.flags(),
		[]string{"exec", "--agent", "coder", "--", "sh", "-c", script}))
}

func (c *coder) shell(ctx context.Context, script string) (string, error) {
	return c.run(ctx, []string{"sh", "-ec", script})
}

func (c *coder) run(ctx context.Context, words []string) (string, error) {
	cmd := program.Command(ctx, "", words...)
	cmd.Dir, cmd.Env = c.folder.path("shop"), c.env
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}
