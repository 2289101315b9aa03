package server

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

// A process is what the OS says of one of this one's ancestors.
type process struct {
	parent  int
	started string // tells it from an earlier process with the same id
	wrapper bool   // it only stands between a host and the server that it starts
}

// ancestors names the host that started this process, and then the host's own
// ancestors. It is never empty.
func ancestors() (names []string) {
	const deepest = 64
	pid := os.Getppid()
	nearest := fmt.Sprint(pid)
	for range deepest {
		p, ok := inspect(pid)
		if !ok {
			break
		}
		nearest = fmt.Sprint(pid, " ", p.started)
		if names != nil || !p.wrapper {
			names = append(names, nearest)
		}
		pid = p.parent
		if pid <= 0 {
			break
		}
	}
	if names == nil {
		return []string{nearest}
	}
	return names
}

var launchers = strings.Fields("sh bash dash zsh ksh fish cmd powershell pwsh env timeout npx npm pnpm pnpx yarn bunx uv uvx pipx mise direnv op")

// isLauncher reports whether a program's name, or the title that it gave itself,
// is that of one through which hosts often start a server.
func isLauncher(program string) bool {
	name, _, _ := strings.Cut(strings.ToLower(program), " ") // as in "npm exec …"
	return slices.Contains(launchers, strings.TrimSuffix(path.Base(name), ".exe"))
}
