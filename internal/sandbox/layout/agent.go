package layout

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/secret/credential"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// hostOf returns the name of the agent host that a command starts, or "".
func hostOf(command []string) string {
	if len(command) > 1 && slices.Contains([]string{"npx", "bunx", "node", "env"}, filepath.Base(command[0])) {
		command = slices.DeleteFunc(slices.Clone(command[1:]), func(word string) bool {
			return strings.HasPrefix(word, "-") || strings.Contains(word, "=")
		})
	}
	if len(command) > 0 {
		program, _, _ := strings.Cut(filepath.Base(command[0]), "@")
		for name, agent := range table().Agents {
			if slices.Contains(agent.Commands, strings.TrimSuffix(program, filepath.Ext(program))) {
				return name
			}
		}
	}
	return ""
}

// showAgent gives the agent a new folder in place of its own, with only what the table lists.
func (l *Layout) showAgent() {
	name := cmp.Or(hostOf(l.request.Command), l.request.Agent)
	agent, known := table().Agents[name]
	if !known {
		return
	}
	l.agent = agent
	if host := hostdef.Named(name); host != nil {
		folder := l.canonical(fspath.From(l.Dir, host.Folder(l.home, func(name string) string { return l.words[name] })))
		l.words["FOLDER"] = folder
		l.words["NAME"] = shortName(folder+"/projects.json", l.Dir)
		l.stageFor(folder)
	}
	for _, file := range l.agent.Files {
		for _, file.Path = range l.expand(file.Path) {
			l.stageFor(filepath.Dir(file.Path))
			l.showAgentFile(file)
		}
	}
	for _, pattern := range l.expand(l.agent.History...) {
		if l.view.at(pattern).kind != staged || strings.Contains(pattern, noName) {
			continue
		}
		l.journal.History = append(l.journal.History, pattern)
		if !strings.Contains(pattern, "*") {
			os.MkdirAll(pattern, 0o700)
		}
		for _, path := range glob(pattern) {
			if source := fspath.Real(path); l.mayShow(source) == nil {
				l.view.add(mount{kind: writable, target: path, source: source})
			}
		}
	}
	for _, path := range l.expand(l.agent.Private...) {
		l.journal.Remember = append(l.journal.Remember, path)
		if text, err := readFile(l.journal.kept("files", path)); err == nil {
			l.copies[path] = text
		}
	}
}

// noName stands for a short name that another project has.
const noName = "\x00"

// shortName returns the name that Gemini CLI's list of projects has for a folder, or would give it.
func shortName(list, dir string) string {
	text, _ := readFile(list)
	var known struct{ Projects map[string]string }
	json.Unmarshal([]byte(text), &known) // else it knows none
	if name := known.Projects[dir]; name != "" && name == slug(name) {
		return name
	}
	words := strings.FieldsFunc(slug(filepath.Base(dir)), func(r rune) bool { return r == '-' })
	name := strings.ToLower(strings.Join(words, "-"))
	if name == "" || slices.Contains(slices.Collect(maps.Values(known.Projects)), name) {
		return noName
	}
	return name
}

// stageFor makes sure of a folder in which the agent can replace its files.
func (l *Layout) stageFor(folder string) {
	switch above := l.view.at(folder); {
	case above.kind == staged:
		l.check(os.MkdirAll(l.journal.run(folder), 0o700))
	case !above.listed && above.target != folder:
		l.stage(folder)
	}
}

func (l *Layout) showAgentFile(file agentFile) {
	if l.view.at(file.Path).kind != staged {
		return
	}
	text, found := l.original(file.Path)
	remembered := ""
	if len(file.Remember) > 0 {
		l.journal.Remember = append(l.journal.Remember, file.Path)
		remembered, _ = readFile(l.journal.kept("files", file.Path))
	}
	if found || remembered != "" {
		l.copies[file.Path] = l.agentCopy(file, text, remembered)
	}
	if len(file.Login) > 0 && (found || !exists(file.Path)) {
		state := login{Path: file.Path, Keys: file.Login, Never: file.Never}
		state.Agreed = state.digestOf(text)
		l.journal.Logins = append(l.journal.Logins, state)
	}
}

// agentCopy returns what the inside gets of a file of settings. It is the same text if nothing had to change.
func (l *Layout) agentCopy(file agentFile, text, remembered string) string {
	settings, err := decode(file.Path, text)
	if err != nil {
		l.note("%s is left out, since it cannot be read well enough to take its secrets out.",
			l.journal.short(file.Path))
		return encode(file.Path, object{})
	}
	// Claude Code lists the servers of every project in one file.
	projects, _ := settings["projects"].(object)
	changed := false
	for dir := range projects {
		if !within(l.Dir, dir) && !l.view.writes(dir) {
			delete(projects, dir)
			changed = true
		}
	}
	for key, value := range settings {
		switch {
		case hasKey(file.Login, key) || slices.Contains(file.Own, key):
		case file.Only:
			delete(settings, key)
			changed = true
		default:
			settings[key] = l.scrub(key, value, false, &changed)
		}
	}
	if earlier, err := decode(file.Path, remembered); err == nil {
		for _, path := range file.Remember {
			changed = copyKeys(settings, earlier, strings.Split(path, "/")) || changed
		}
	}
	if !changed && !strings.Contains(text, "#") && json.Valid([]byte(text)) { // comments may hold tokens
		return text
	}
	return encode(file.Path, settings)
}

// scrub looks closely only at what launches a server, since the rest can be large.
func (l *Layout) scrub(name string, value any, closely bool, changed *bool) any {
	closely = closely || name == "env" || strings.HasPrefix(name, "mcp") || name == "servers" ||
		name == "context_servers"
	switch value := value.(type) {
	case object:
		for key, member := range value {
			value[key] = l.scrub(key, member, closely, changed)
		}
	case []any:
		for i, item := range value {
			value[i] = l.scrub(name, item, closely, changed)
			if flag, _ := item.(string); strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") {
				name = flag
			} else if strings.HasPrefix(name, "-") {
				name = ""
			}
		}
	case string:
		if slices.Contains(l.agent.Variables, name) || config.StandIn().MatchString(value) {
			return value
		}
		shown := value
		if closely {
			shown = hosts.HideSecrets(name, value)
		} else if len(value) >= shortestSecret && credential.NamesSecret(name) {
			shown = credential.Hidden
		}
		shown = l.withoutValues(shown)
		*changed = *changed || shown != value
		return shown
	}
	return value
}

type object = map[string]any

func hasKey(keys []string, key string) bool {
	return slices.Contains(keys, key) || slices.Contains(keys, "*")
}

// copyKeys copies the values at a path of keys, in which * is any, and reports whether there was one.
func copyKeys(to, source object, path []string) (copied bool) {
	for key, value := range source {
		if !hasKey(path[:1], key) {
			continue
		}
		if len(path) == 1 {
			to[key], copied = value, true
			continue
		}
		inner, _ := value.(object)
		target, _ := to[key].(object)
		if target == nil {
			target = object{}
		}
		if copyKeys(target, inner, path[1:]) {
			to[key], copied = target, true
		}
	}
	return copied
}

// decode reads TOML, or JSON that may have comments.
func decode(path, text string) (object, error) {
	settings, data := object{}, []byte(strings.TrimPrefix(text, "\uFEFF"))
	if strings.HasSuffix(path, ".toml") || len(bytes.TrimSpace(data)) == 0 {
		return settings, toml.Unmarshal(data, &settings)
	}
	if !json.Valid(data) {
		standard, err := hujson.Standardize(data)
		if err != nil {
			return nil, err
		}
		data = standard
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&settings); err != nil || settings == nil {
		return nil, errors.Join(err, errors.New("it is no JSON object"))
	}
	return settings, nil
}

func encode(path string, settings object) string {
	var text strings.Builder
	if strings.HasSuffix(path, ".toml") {
		toml.NewEncoder(&text).Encode(settings) // it holds only what was decoded
	} else {
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		encoder.Encode(settings)
	}
	return text.String()
}

// keepHistory moves out the folders of history that are new, and saves what the next exec is to remember.
func (j *journal) keepHistory() {
	for _, path := range j.Remember {
		if text, err := j.readStaged(path); err == nil {
			writeFile(j.kept("files", path), text)
		}
	}
	for _, pattern := range j.History {
		for _, made := range glob(j.run(pattern)) {
			path := made[len(j.run("")):]
			if !exists(path) && firstLink(j.run(""), made) == "" && os.Rename(made, path) != nil {
				os.CopyFS(path, os.DirFS(made)) // it is on another file system
			}
		}
		// The agent outside would write its history through a link.
		for _, folder := range glob(pattern) {
			filepath.WalkDir(folder+"/", func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					if info, err := entry.Info(); err == nil && info.Mode()&0o700 != 0o700 {
						os.Chmod(path, 0o700)
					}
				} else if err == nil && !entry.Type().IsRegular() {
					os.Remove(path)
				}
				return nil
			})
		}
	}
}

func (j *journal) readStaged(path string) (string, error) { return readBelow(j.run(""), j.run(path)) }
