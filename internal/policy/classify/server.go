package classify

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A Launch is how a server is started or reached. It may hold secrets, so nothing of it is ever quoted.
type Launch struct {
	Name    string
	Command []string
	Env     map[string]string
	URL     string // empty if the server is a program
	Windows bool   // this machine is
}

// A Server is what a launch and all of its tools say of any one of them.
// Of the zero Server nothing is known, so none of its tools is taken to work on this machine.
type Server struct {
	local   bool // it runs on this machine, and shows no sign of passing its calls on
	onDisk  bool // it is mainly about this machine's files, so a path is one of those unless its tool says not
	windows bool // where a shell is seldom a POSIX one

	connects, named, described []string // the databases in its addresses, in the rest of its launch, and in its tools
}

var (
	// Programs that run a server somewhere else, or carry its calls there.
	carriers = lazyregexp.Compile(`(?i)(?:^|[^a-z])(?:docker|podman|nerdctl|kubectl|ssh|wsl|devcontainer|vagrant|` +
		`limactl|remote|proxy|supergateway|smithery|sandbox|e2b|daytona|s?ftp|s3|webdav)(?:$|[^a-z])`)
	// Flags and variables that give a server another machine to work on.
	hostSettings = lazyregexp.Compile(`(?i)^--(?:ssh|host|container)|(?:^|_)host(?:name)?$|^ssh_(?:user|key|pass)`)
	webAddress   = lazyregexp.Compile(`(?i)\b(?:https?|wss?)://`)
	thisHost     = lazyregexp.Compile(`(?i)\b(?:https?|wss?)://(?:localhost|127\.0\.0\.1|\[::1\])(?:$|[:/])`)

	speaksOfDisk = lazyregexp.Compile(`(?i)\b(?:file ?system|allowed director|on disk|` +
		`local (?:file|disk|director|folder|path)|working (?:directory|tree)|workspace root|staging area)`)
	speaksOfElsewhere = lazyregexp.Compile(`(?i)\b(?:remotely|ssh (?:server|host|session|connection)|` +
		`remote (?:\w+ )?(?:host|server|machine|system|shell|command|file)s?|(?:over|via|through) ssh|` +
		`pods?|containers?|virtual machine|vm|sandbox|android|emulator|` +
		`bucket|s3|s?ftp|dropbox|drive|onedrive|sharepoint|cloud)\b`)
)

// NewServer weighs a server's launch and its tools' definitions.
func NewServer(launch Launch, definitions []wire.Object) Server {
	s := Server{local: launch.IsLocal(), windows: launch.Windows}
	var texts []string
	withPaths := 0
	for _, def := range definitions {
		t := gather(def)
		texts = append(texts, t.allText())
		if slices.ContainsFunc(t.arguments, t.namesPath) {
			withPaths++
		}
	}
	s.onDisk = withPaths*3 >= len(definitions) && slices.ContainsFunc(texts, speaksOfDisk().MatchString)
	s.described = databasesIn(texts...)

	words := slices.Concat([]string{launch.Name, launch.URL}, launch.programWords())
	values := slices.Clone(launch.Command)
	for name, value := range launch.Env {
		words, values = append(words, name), append(values, value)
	}
	s.named, s.connects = databasesIn(words...), databasesIn(schemes(values)...)
	return s
}

// IsLocal reports whether the server runs on this machine, and shows no sign of passing its calls on.
func (l Launch) IsLocal() bool { return l.URL == "" && !l.passesOn() }

func (l Launch) passesOn() bool {
	leaves := func(word string) bool { return webAddress().MatchString(word) && !thisHost().MatchString(word) }
	programs := slices.DeleteFunc(l.programWords(), func(word string) bool { return strings.HasPrefix(word, "-") })
	settings := slices.AppendSeq(slices.Clone(l.Command), maps.Keys(l.Env))
	return slices.ContainsFunc(append(programs, l.Name), carriers().MatchString) ||
		slices.ContainsFunc(l.Command, leaves) || slices.ContainsFunc(settings, hostSettings().MatchString)
}

// programWords returns the words of the command that may say which program it is. The folders
// above a program, and those that it is given, could be named anything.
func (l Launch) programWords() (words []string) {
	for _, word := range l.Command {
		word = strings.ReplaceAll(word, `\`, "/")
		_, inPackage, installed := strings.Cut(word, "/node_modules/")
		switch {
		case strings.Contains(word, "://"):
		case installed:
			words = append(words, inPackage)
		case path.IsAbs(word), strings.Contains(word, ":/"):
			words = append(words, path.Base(word))
		default:
			words = append(words, word)
		}
	}
	return words
}

// Arguments that say on which machine, or in which other system, a call takes place.
var placeNames = lazyregexp.Compile(`^(?:host|hostname|server|machine|node|instance|pod|container|namespace|cluster|` +
	`vm|device|serial|sandbox|connection|bucket|owner|repo|repository|project|site|vault|drive)(?: id| name)?$`)

// elsewhere reports a tool that says that it works on another machine.
func (t tool) elsewhere() bool {
	return speaksOfElsewhere().MatchString(strings.Join(slices.Concat(t.words, t.opening), " ")) ||
		slices.ContainsFunc(t.arguments, func(a argument) bool {
			return a.topLevel && placeNames().MatchString(a.spaced())
		})
}

// allText is the tool's name and everything that describes it.
func (t tool) allText() string {
	parts := []string{t.spaced(), t.text[:min(len(t.text), maxDescription)]}
	for _, a := range t.arguments {
		parts = append(parts, a.description[:min(len(a.description), maxDescription)])
	}
	return strings.Join(parts, "\n")
}
