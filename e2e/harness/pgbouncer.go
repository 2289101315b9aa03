package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/writehold/writehold/internal/testenv"
)

// PgBouncer starts the real pooler in front of the server, with further lines for its settings, and returns its port.
func (s *PostgresServer) PgBouncer(settings string) (port int) {
	s.t.Helper()
	program := "/usr/sbin/pgbouncer" // Debian keeps it off a user's path
	if _, err := os.Stat(program); err != nil {
		program = testenv.Program(s.t, "pgbouncer")
	}
	users := filepath.Join(s.dir, "users")
	check(s.t, os.WriteFile(users, fmt.Appendf(nil, "\"postgres\" %q\n", s.Password), 0o644))
	port, _ = startService(s.t, func(port int) *exec.Cmd {
		file := filepath.Join(s.dir, fmt.Sprintf("pgbouncer-%d.ini", port))
		check(s.t, os.WriteFile(file, fmt.Appendf(nil, "[databases]\n* = host=127.0.0.1 port=%d\n[pgbouncer]\n"+
			"listen_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = plain\nauth_file = %s\n%s\n",
			s.Port, port, users, settings), 0o644))
		cmd := exec.Command(program, file)
		cmd.Dir = s.dir
		check(s.t, withoutRoot(cmd))
		return cmd
	}, s.answers)
	return port
}
