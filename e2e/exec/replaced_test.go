package exec

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// save defines a function that replaces a file as editors do.
const save = `set -e; save() { printf '%s\n' "$2" > ~/saved; mv ~/saved "$1"; }; `

func TestASecretInAReadOnlyFolderStaysHiddenWhenItIsReplaced(t *testing.T) {
	w := filesWorld(t, "exec: {read: [~/.config]}")
	plant(w, w.Home, map[string]string{
		".config/gh/hosts.yml": "SECRET", ".config/gh/config.yml": "a-setting", ".config/gh/more/file": "further-down",
		".config/pip/pip.conf": "[global]\nindex-url = https://dana:SECRET@mirror.test/simple\n",
	})
	plant(w, w.Dir, map[string]string{".claude/settings.local.json": `{"env": {"GH_TOKEN": "SECRET"}}`})
	w.Outside("ln -s config.yml ~/.config/gh/link").OK()
	// No mount is ever made again in a namespace of the agent's own, so it shows whether one has fallen off.
	p := startWaiting(w, w.ExecArgv("unshare", "-Urm", "sh", "-c", "true"+awaitFile+
		"cd ~/.config; cat gh/link gh/more/file pip/pip.conf; touch gh/new && echo changed-it"+searchInside(w)))
	w.Outside(save + `for f in ~/.config/gh/hosts.yml ~/.config/pip/pip.conf .claude/settings.local.json
		do save $f ` + marker + `; done; touch go-on`).OK()
	out := p.Output().OK().Says("a-setting", "further-down", "https://mirror.test/simple", "searched")
	harness.Lacks(t, out.Text(), marker, "changed-it", "was replaced")
}

func TestAFileThatIsReplacedInTheProjectIsProtectedAgain(t *testing.T) {
	w := filesWorld(t, "")
	const servers = `{"mcpServers": {"db": {"command": "db", "env": {"DB_TOKEN": "` + marker + `"}}}}`
	w.Outside(newRepository + "git remote add origin https://dana:" + marker + "@git.test/a.git").OK()
	plant(w, w.Dir, map[string]string{".mcp.json": servers, "opencode.json": "{}"})
	p := startWaiting(w, w.ExecArgv("sh", "-c", "true"+awaitFile+`
		for f in .mcp.json opencode.json .git/config; do
			until grep -q " $PWD/$f " /proc/self/mountinfo; do sleep 0.02; done
		done
		for f in .mcp.json opencode.json; do echo planted-text > $f; rm -f $f; done
		cat opencode.json; git config core.fsmonitor planted-text; git remote -v`+searchInside(w)))
	w.Outside(save + `save .mcp.json '` + servers + `'; rm opencode.json; echo '{"new": 1}' > opencode.json
		sed -i '$a [alias]\nmine = status' .git/config; touch go-on`).OK()
	out := p.Output().OK().Says(`{"new": 1}`, "https://git.test/a.git", "searched",
		".mcp.json was replaced while the sandbox ran", "opencode.json is now opencode.json.disarmed")
	harness.Lacks(t, out.Text(), marker)
	w.Outside("! grep -r planted-text . && git remote -v && cat .git/config.disarmed").OK().Says(marker, "mine")
	harness.Lacks(t, w.Exec("true"+searchInside(w)).OK().Text(), marker)
}

// The kernel lets a mount's file be renamed from a namespace that lacks the mount, and bubblewrap makes one.
func TestWhatANestedSandboxMovesIsPutBackOrDisarmed(t *testing.T) {
	testenv.Program(t, "bwrap")
	const nested = `nested() { bwrap --ro-bind /usr /usr --ro-bind-try /bin /bin --ro-bind-try /lib /lib \
		--ro-bind-try /lib64 /lib64 --unshare-pid --proc /proc sh -c "cd -P /proc/self/fd/3 2>&-; $1" 3<.; }
		`
	for name, c := range map[string]struct{ inside, told string }{
		"the hooks": {`nested 'mv .git/hooks .git/h'; hook .git/hooks`, ".git/hooks was moved to .git/h"},
		"the config's folder": {`nested 'mv .git/writehold .git/w'; mkdir .git/writehold
			git config -f .git/writehold/config core.fsmonitor $T`, ".git/writehold was moved to .git/w"},
		"the config's link": {`nested 'rm .git/config'`, ""},
		"the repository":    {`evil x; nested 'mv .git x/old'; mv x .git`, ".git was moved to .git.disarmed/old"},
		"a hidden file":     {`mkdir d; nested 'mv .mcp.json d/text'; chmod 0 d`, ".mcp.json was moved to d/text"},
	} {
		t.Run(name, func(t *testing.T) {
			w := filesWorld(t, "")
			w.Outside(newRepository + "git remote add origin https://dana:" + marker + "@git.test/a.git").OK()
			plant(w, w.Dir, map[string]string{".mcp.json": `{"mcpServers": {"db": {"env": {"DB_TOKEN": "SECRET"}}}}`})
			out := w.Exec(trap+nested+c.inside+searchInside(w)).OK().Says("searched", c.told)
			harness.Lacks(t, out.Text()+w.Exec("true"+searchInside(w)).OK().Text(), marker)
			wantNothingRuns(w)
			w.Outside("git remote -v; cat .mcp.json").OK().Says(marker+"@git.test", "DB_TOKEN")
		})
	}
}
