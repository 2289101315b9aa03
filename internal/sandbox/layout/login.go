package layout

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/atomicfile"
)

// loginInterval is how long a refreshed token may take to reach the other side. The old one stops working, so the
// agent outside must not wait for the exec to end.
const loginInterval = 250 * time.Millisecond

// A login is the part of an agent's file that is kept the same inside and outside.
type login struct {
	Path   string
	Keys   []string
	Never  string
	Agreed string // the digest of what both sides last had

	stamps string // of the two files when they were last compared
}

func (l *login) part(settings object) object {
	part := maps.Clone(settings)
	maps.DeleteFunc(part, func(key string, _ any) bool { return !hasKey(l.Keys, key) })
	return part
}

func (l *login) digestOf(text string) string {
	settings, _ := decode(l.Path, text)
	encoded, _ := json.Marshal(l.part(settings))
	return digest(string(encoded))
}

// syncLoginsMeanwhile keeps the logins the same until the function that it returns is called.
func (j *journal) syncLoginsMeanwhile() (stop func()) {
	if len(j.Logins) == 0 {
		return func() {}
	}
	ended := make(chan struct{})
	go func() {
		for tick := time.Tick(loginInterval); ; {
			select {
			case <-tick:
				j.syncLogins(false)
			case ended <- struct{}{}:
				return
			}
		}
	}()
	return func() { <-ended }
}

func (j *journal) syncLogins(last bool) {
	for i := range j.Logins {
		login := &j.Logins[i]
		stamps := stamp(login.Path) + stamp(j.run(login.Path))
		if stamps == login.stamps && !last {
			continue
		}
		login.stamps = stamps
		if err := j.syncLogin(login); err != nil && last {
			j.say("The agent's login in %s could not be kept, so you may have to sign in again: %v.",
				j.short(login.Path), err)
		}
	}
}

func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return "none"
	}
	return info.ModTime().String() + identity(path)
}

// syncLogin gives the login of the side that has changed to the other. If both have, the outside's stands.
func (j *journal) syncLogin(l *login) error {
	insideText, err := j.readStaged(l.Path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && insideText == "" {
		return nil // it is being written, or the agent has signed out only inside
	}
	outsideText, unread := readFile(l.Path)
	if errors.Is(unread, fs.ErrNotExist) {
		unread = nil
	} else if unread == nil && outsideText == "" && !time.Now().After(modified(l.Path).Add(time.Second)) {
		return nil
	}
	inside, badInside := decode(l.Path, insideText)
	outside, badOutside := decode(l.Path, outsideText)
	if err := errors.Join(err, unread, badInside, badOutside); err != nil {
		return err
	}
	insideNow, outsideNow := l.digestOf(insideText), l.digestOf(outsideText)
	switch {
	case insideNow == outsideNow:
		if l.Agreed == outsideNow {
			return nil
		}
	case outsideNow != l.Agreed:
		err = j.writeStaged(l.Path, l.merge(inside, outside))
	case l.Never != "" && strings.Contains(encode(l.Path, l.part(inside)), `"`+l.Never+`"`):
		return errors.New("it has an entry of the type " + l.Never + ", which brings settings with it")
	default:
		err, outsideNow = atomicfile.Save(l.Path, []byte(l.merge(outside, inside))), insideNow
	}
	if err != nil {
		return err
	}
	l.Agreed = outsideNow
	return j.save()
}

func modified(path string) (at time.Time) {
	if info, err := os.Stat(path); err == nil {
		return info.ModTime()
	}
	return at
}

// merge returns the text of a file with the login of another.
func (l *login) merge(file, other object) string {
	maps.DeleteFunc(file, func(key string, _ any) bool { return hasKey(l.Keys, key) })
	maps.Copy(file, l.part(other))
	return encode(l.Path, file)
}

// writeStaged replaces a file of the inside, whose links do not lead it out of there.
func (j *journal) writeStaged(path, text string) error {
	root, err := os.OpenRoot(j.run(""))
	if err != nil {
		return err
	}
	defer root.Close()
	next := path[1:] + "." + rand.Text()
	if err := root.WriteFile(next, []byte(text), 0o600); err != nil {
		return err
	}
	return root.Rename(next, path[1:])
}
