package harness

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/testenv"
)

// A VaultServer is a real Vault in its development mode.
type VaultServer struct {
	URL   string
	Token string // the root token
	t     testing.TB
}

// Vault starts one. Without the program it skips the test, or fails it when CI=true.
func Vault(t testing.TB) *VaultServer {
	t.Helper()
	testenv.Slow(t)
	program := testenv.Program(t, "vault")
	v := &VaultServer{Token: rand.Text(), t: t}
	home := t.TempDir()
	startService(t, func(port int) *exec.Cmd {
		v.URL = fmt.Sprint("http://127.0.0.1:", port)
		cmd := exec.Command(program, "server", "-dev", "-dev-no-store-token", "-dev-listen-address", strings.TrimPrefix(v.URL, "http://"))
		cmd.Env = []string{"HOME=" + home, "VAULT_DEV_ROOT_TOKEN_ID=" + v.Token}
		return cmd
	}, func(int) bool {
		_, err := v.request("GET", "secret/config", "") // the last thing that it sets up
		return err == nil
	})
	return v
}

// Do makes a request as root to a path below /v1/, and returns the answer's JSON.
func (v *VaultServer) Do(method, path, body string) string {
	v.t.Helper()
	answer, err := v.request(method, path, body)
	check(v.t, err)
	return answer
}

func (v *VaultServer) request(method, path, body string) (string, error) {
	request, err := http.NewRequest(method, v.URL+"/v1/"+path, strings.NewReader(body))
	check(v.t, err)
	request.Header.Set("X-Vault-Token", v.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return "", fmt.Errorf("Vault answered %s to %s: %s", response.Status, path, answer)
	}
	return string(answer), err
}

// Manage mounts the database engine on a PostgreSQL. Each of the grants becomes
// a path database/creds/NAME, whose roles are given what its SQL gives "{{name}}".
func (v *VaultServer) Manage(db *PostgresServer, grants map[string]string) {
	v.t.Helper()
	v.Do("POST", "sys/mounts/database", `{"type":"database"}`)
	v.Do("POST", "database/config/db", `{"plugin_name":"postgresql-database-plugin","allowed_roles":"*","connection_url":`+Quote(db.URL)+`}`)
	for name, grant := range grants {
		create := `CREATE ROLE "{{name}}" LOGIN PASSWORD '{{password}}' VALID UNTIL '{{expiration}}'; ` + grant
		v.Do("POST", "database/roles/"+name, `{"db_name":"db","default_ttl":"10m","creation_statements":`+Quote(create)+`}`)
	}
}
