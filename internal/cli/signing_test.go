package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/testenv"
)

func TestNewKeyStaysOutOfARepository(t *testing.T) {
	for _, name := range []string{"HOME", "USERPROFILE", "XDG_CONFIG_HOME", "APPDATA", "LOCALAPPDATA"} {
		t.Setenv(name, t.TempDir())
	}
	project := t.TempDir()
	a := &app{configFlag: filepath.Join(project, "writehold.yaml"), store: new(store.Store)}
	beside := filepath.Join(project, "keys", "dana")
	own := filepath.Join(config.KeyFolder(testenv.Must(new(app).configPath())), "dana")
	expect := func(when string, path func(string) (string, error), want string) {
		t.Helper()
		if got, err := path("dana"); err != nil || got != want {
			t.Errorf("%s, the key is %s (%v), want %s", when, got, err, want)
		}
	}
	expect("outside a repository", a.keyPath, beside)

	testenv.Must(0, os.Mkdir(filepath.Join(project, ".git"), 0o700))
	expect("in a repository", a.keyPath, own)
	testenv.Must(0, atomicfile.Save(own, nil))
	expect("once it is made", a.findKey, own)
	testenv.Must(0, atomicfile.Save(beside, nil))
	expect("with an older one beside the policy", a.findKey, beside)
}
