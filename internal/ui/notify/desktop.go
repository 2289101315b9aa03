package notify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

const (
	desktopPace = 10 * time.Second
	desktopBody = 400
)

// ErrNoDesktop reports a process that cannot show a desktop notification.
var ErrNoDesktop = errors.New("there is no desktop")

// A desktop shows notifications through the system's own program.
type desktop struct {
	system, program string
	env             []string
}

func findDesktop() (*desktop, error) {
	if strings.EqualFold(os.Getenv("WRITEHOLD_DESKTOP"), "off") {
		return nil, fmt.Errorf("%w: WRITEHOLD_DESKTOP is off", ErrNoDesktop)
	}
	d := &desktop{system: runtime.GOOS, program: "notify-send"}
	switch {
	case d.system == "darwin":
		d.program = "osascript"
	case d.system == "windows":
		d.program = "powershell.exe"
	case os.Getenv("DBUS_SESSION_BUS_ADDRESS")+os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "":
		// Hosts often start their servers with hardly any variables.
		bus := fmt.Sprintf("/run/user/%d/bus", os.Getuid())
		if _, err := os.Stat(bus); err != nil {
			return nil, fmt.Errorf("%w: this session has no display or message bus", ErrNoDesktop)
		}
		if _, err := exec.LookPath(d.program); err != nil {
			return nil, fmt.Errorf("%w: this session has no display, and %s is not installed", ErrNoDesktop, d.program)
		}
		d.env = []string{"DBUS_SESSION_BUS_ADDRESS=unix:path=" + bus}
	}
	return d, nil
}

// The toast is shown as PowerShell's, since Windows shows none for an unregistered program.
const toastScript = `$ErrorActionPreference = 'Stop'; ` +
	`$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]; ` +
	`$xml = $manager::GetTemplateContent([Windows.UI.Notifications.ToastTemplateType]::ToastText02); ` +
	`$texts = $xml.GetElementsByTagName('text'); ` +
	`[void]$texts.Item(0).AppendChild($xml.CreateTextNode($env:WRITEHOLD_TITLE)); ` +
	`[void]$texts.Item(1).AppendChild($xml.CreateTextNode($env:WRITEHOLD_BODY)); ` +
	`$manager::CreateToastNotifier('{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe')` +
	`.Show([Windows.UI.Notifications.ToastNotification]::new($xml))`

// notify-send expands backslash escapes in the body, which the desktop then reads as markup.
var bodyEscapes = strings.NewReplacer(`\`, `\\`, "&", "&amp;", "<", "&lt;", ">", "&gt;")

// invocation keeps each script constant: the text is an operand or a variable.
func (d *desktop) invocation(title, body string) (args, env []string) {
	switch d.system {
	case "darwin":
		return []string{"-e", "on run argv", "-e", "display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run", "--", title, body}, nil
	case "windows":
		return []string{"-NoProfile", "-NonInteractive", "-Command", toastScript}, []string{"WRITEHOLD_TITLE=" + title, "WRITEHOLD_BODY=" + body}
	}
	return []string{"--app-name=writehold", "--", title, bodyEscapes.Replace(body)}, d.env
}

func (d *desktop) send(ctx context.Context, m *message) (string, error) {
	body := m.body(desktopBody)
	if m.link != "" {
		body += "\n" + m.link
	}
	args, env := d.invocation(m.title(), body)
	command := exec.CommandContext(ctx, d.program, args...)
	command.Env = append(os.Environ(), env...)
	if err := command.Run(); errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is not on PATH; install it, or set notify.desktop to false", d.program)
	} else if err != nil {
		return "", fmt.Errorf("%s: %w", d.program, err)
	}
	return "", nil
}
