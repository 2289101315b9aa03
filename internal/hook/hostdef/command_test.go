package hostdef

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var awkward = []string{
	`--state=/a b/o'clock’s $HOME`, `--config=C:\Users\Dana Q\(x86);&.yaml`, "--url=https://a.example/x", "a b",
	`--for=a&b^c%PATH%"d`,
}

func TestSettingsAreRecognised(t *testing.T) {
	for _, h := range All() {
		for _, goos := range []string{"linux", "windows"} {
			want := Command{"/opt/Dana's tools/writehold.exe", h.Name, awkward}
			text := h.Settings(want, DefaultTimeout, goos)
			got, ours := ParsePlugin(string(text))
			if !ours {
				line := regexp.MustCompile(`"command": ".*"`).Find(text)
				got, ours = ParseHandler(slices.Concat([]byte("{"), line, []byte("}")))
			}
			if !ours || !slices.Equal(got.words(got.Host), want.words(h.Name)) {
				t.Errorf("%s on %s: found %q in\n%s", h.Name, goos, got, text)
			}
		}
	}
}

func TestCommandsThatOthersWroteAreRecognised(t *testing.T) {
	for handler, want := range map[string]string{
		`{"command":"'/o'\\''c/writehold' hook claude-code '--x=a b' || exit 2"}`: "/o'c/writehold,--x=a b",
		`{"command":"writehold --state \"/a b\" hook codex -y"}`:                  "writehold,--state,/a b,-y",
		`{"powershell":"& \"C:\\bin\\writehold.exe\" hook copilot"}`:              `C:\bin\writehold.exe`,
		`{"command":"writehold","args":["hook","gemini"]}`:                        "writehold",
		`{"command":"other hook claude-code"}`:                                    "",
		`{"command":"echo writehold hook claude-code"}`:                           "",
		`{"command":"writehold hook"}`:                                            "",
		`{"command":7}`:                                                           "",
	} {
		c, _ := ParseHandler([]byte(handler))
		if got := strings.Join(append([]string{c.Program}, c.Flags...), ","); got != want {
			t.Errorf("%s: got %q, want %q", handler, got, want)
		}
	}
}

// The shells that are not installed are skipped.
func TestEveryShellRunsTheCommandAndBlocksWithoutIt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for the program is a script for sh")
	}
	program := filepath.Join(t.TempDir(), "Dana's (own) tools", "writehold")
	os.Mkdir(filepath.Dir(program), 0o700)
	script := "#!/bin/sh\nprintf '%s\\n' \"$@\"; read status; [ $status = kill ] && kill -9 $$; exit $status\n"
	if err := os.WriteFile(program, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, shell := range []string{"sh", "bash", "zsh", "pwsh"} {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil {
				t.Skip(err)
			}
			run := func(program, input string) (string, int) {
				line := Command{Program: program, Flags: awkward}.line(ClaudeCode, "linux")
				cmd := exec.Command(shell, "-c", line+shOrPowerShell.text("linux"))
				cmd.Env = append(os.Environ(), "HOME="+t.TempDir(), "POWERSHELL_TELEMETRY_OPTOUT=1",
					"POWERSHELL_UPDATECHECK=Off", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1")
				cmd.Stdin = strings.NewReader(input + "\n")
				out, _ := cmd.Output()
				return string(out), cmd.ProcessState.ExitCode()
			}
			want := "hook\nclaude-code\n" + strings.Join(awkward, "\n") + "\n"
			for input, status := range map[string]int{"0": 0, "1": 2, "2": 2, "kill": 2} {
				if out, got := run(program, input); out != want || got != status {
					t.Errorf("after %s the status is %d, and the arguments were\n%s", input, got, out)
				}
			}
			if _, got := run(program+"-gone", ""); got != 2 {
				t.Errorf("without the program the status is %d", got)
			}
		})
	}
}
