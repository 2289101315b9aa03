//go:build unix

package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/fspath"
)

func boxOfProject(t *testing.T, files ...string) *Box {
	home := t.TempDir()
	t.Setenv("HOME", home)
	project := filepath.Join(home, "shop")
	for _, name := range files {
		path := filepath.Join(project, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, nil, 0o700) != nil {
			t.Fatal("cannot write", path)
		}
	}
	writes := func(path string) bool { return fspath.Inside(path, project) }
	return &Box{Writes: writes, Dir: project, Path: "bin:/usr/bin"}
}

func TestWhichLaunchesUseTheAgentsFiles(t *testing.T) {
	b := boxOfProject(t, "server.js", "bin/tool", "node_modules/local-server/index.js", "tools/mcp.py")
	for command, want := range map[string]bool{
		"npx,-y,some-server":               false,
		"uvx,some-server,--port=80":        false,
		"docker,run,-i,image":              false,
		"node,/opt/server.js,~/notes":      false,
		"node,server.js":                   true,
		"tool":                             true,
		"npx,local-server":                 true,
		"python3,-m,tools.mcp":             true,
		"npm,run,mcp":                      true,
		"npx,-y,files,.":                   true,
		"x,--config=" + b.Dir + "/not-yet": true,
		"sh,-c,cd $HOME/shop && serve":     true,
		"docker,run,-v," + b.Dir + ":/w":   true,
	} {
		if got := b.IsUsedBy(strings.Split(command, ","), nil, b.Dir); got != want {
			t.Errorf("%s: got %v", command, got)
		}
	}
	if !b.IsUsedBy([]string{"x"}, map[string]string{"NODE_OPTIONS": "--require ./server.js"}, b.Dir) {
		t.Error("a file in a variable was missed")
	}
}

func TestAServerInheritsNoPathOfTheAgents(t *testing.T) {
	b := boxOfProject(t, "README")
	got := b.Without([]string{"PATH=" + b.Dir + "/bin:.:/usr/bin", "VIRTUAL_ENV=" + b.Dir, "URL=https://a:1/b", "EMPTY="})
	if want := []string{"PATH=/usr/bin", "URL=https://a:1/b", "EMPTY="}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
