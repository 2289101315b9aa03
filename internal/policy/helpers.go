package policy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"golang.org/x/net/idna"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// addressHelpers are the functions over URLs and mail addresses. Text that
// programs could read in two ways is an error, which is strict in every rule.
func addressHelpers() []cel.EnvOption {
	one := func(read nameReader, wanted string) cel.OverloadOpt {
		return cel.UnaryBinding(func(text ref.Val) ref.Val {
			if names, ok := namesIn(text, read); ok && len(names) == 1 {
				return types.String(names[0])
			}
			return unclear(wanted)
		})
	}
	return []cel.EnvOption{
		function("host", cel.StringType, one(hostsOf, aURL), cel.StringType),
		function("mailDomain", cel.StringType, one(mailDomainsOf, anAddress), cel.StringType),
		function("mailDomains", textList, cel.UnaryBinding(func(addresses ref.Val) ref.Val {
			if domains, ok := namesIn(addresses, mailDomainsOf); ok {
				return types.NewStringList(adapter{}, domains)
			}
			return unclear(anAddress)
		}), cel.DynType),
		function("hostIn", cel.BoolType, cel.BinaryBinding(allIn(hostsOf, aURL)), cel.DynType, cel.DynType),
		function("mailIn", cel.BoolType, cel.BinaryBinding(allIn(mailDomainsOf, anAddress)), cel.DynType, cel.DynType),
	}
}

func function(name string, result *cel.Type, binding cel.OverloadOpt, operands ...*cel.Type) cel.EnvOption {
	return cel.Function(name, cel.Overload(name, operands, result, binding))
}

func unclear(wanted string) ref.Val {
	return types.NewErr("it needs %s, written so that all programs read it alike", wanted)
}

// What the helpers need.
const (
	aURL      = "an http, https, ws or wss URL"
	anAddress = "a mail address"
	aPath     = "an absolute path that can be followed"
)

// textsOf takes one text for a list of one.
func textsOf(value ref.Val) (texts []string, ok bool) {
	list, isList := value.(traits.Lister)
	if !isList {
		text, ok := value.(types.String)
		return []string{string(text)}, ok
	}
	for i := range list.Size().(types.Int) {
		text, ok := list.Get(i).(types.String)
		if !ok {
			return nil, false
		}
		texts = append(texts, string(text))
	}
	return texts, true
}

// A nameReader finds the domain names in a text.
type nameReader func(text string) (names []string, ok bool)

func namesIn(value ref.Val, read nameReader) (all []string, ok bool) {
	texts, ok := textsOf(value)
	for i := 0; ok && i < len(texts); i++ {
		var names []string
		names, ok = read(texts[i])
		all = append(all, names...)
	}
	return all, ok
}

func allIn(read nameReader, wanted string) func(value, allowed ref.Val) ref.Val {
	return func(value, allowed ref.Val) ref.Val {
		names, clear := namesIn(value, read)
		patterns, valid := namesIn(allowed, patternsOf)
		if !clear || !valid {
			return unclear(wanted)
		}
		return types.Bool(!slices.ContainsFunc(names, func(name string) bool { return !matchesAny(patterns, name) }))
	}
}

// CEL's functions see only their operands, so a macro gives inside one more: a
// variable that no rule can spell, which carries Facts.Inside.
const diskVariable = "@disk"

type disk struct {
	types.Null
	inside func(path, folder string) bool
}

func insideHelper() []cel.EnvOption {
	return []cel.EnvOption{
		cel.Variable(diskVariable, cel.DynType),
		cel.Macros(cel.GlobalMacro("inside", 2, func(f cel.MacroExprFactory, _ ast.Expr, operands []ast.Expr) (ast.Expr, *cel.Error) {
			return f.NewCall("inside", operands[0], operands[1], f.NewIdent(diskVariable)), nil
		})),
		function("inside", cel.BoolType, cel.FunctionBinding(inside), cel.StringType, cel.DynType, cel.DynType),
	}
}

func inside(operands ...ref.Val) ref.Val {
	path, isText := operands[0].(types.String)
	folders, areTexts := textsOf(operands[1])
	d, isDisk := operands[2].(disk)
	if !isText || !areTexts || !isDisk {
		return unclear(aPath)
	}
	holds := func(folder string) bool { return d.inside(string(path), folder) }
	if slices.ContainsFunc(folders, holds) {
		return types.True
	}
	// A path that cannot be followed is not even inside itself. It may still lead
	// into the folder, so false would let it past a deny.
	if !holds(string(path)) {
		return unclear(aPath)
	}
	return types.False
}

// lookCost is what one look at the disk counts towards maxCost.
const lookCost = 100

// helperCost returns nil for a function that is not a helper.
func helperCost(function string, operands []ref.Val) *uint64 {
	switch function {
	case "inside":
		folders, _ := textsOf(operands[1])
		return new(lookCost * uint64(len(folders)+1))
	case "host", "hostIn", "mailDomain", "mailDomains", "mailIn":
		return new(weight(operands[0], true) * 8)
	}
	return nil
}

// checkHelpers refuses a written folder or pattern that could never match.
func checkHelpers(tree *ast.AST) (err error) {
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		function, operands := e.AsCall().FunctionName(), e.AsCall().Args()
		if len(operands) < 2 {
			return
		}
		for _, operand := range append([]ast.Expr{operands[1]}, operands[1].AsList().Elements()...) {
			text, ok := operand.AsLiteral().(types.String)
			switch {
			case !ok:
			case function == "inside" && !absolute().MatchString(string(text)):
				err = fmt.Errorf("the folder %q is not an absolute path", text)
			case function == "hostIn" || function == "mailIn":
				if _, ok := patternsOf(string(text)); !ok {
					err = fmt.Errorf("%q is not a name like example.com or *.example.com", text)
				}
			}
		}
	}))
	return err
}

// absolute goes by any OS's rules, since one policy may be checked on several.
var absolute = lazyregexp.Compile(`^(/|[A-Za-z]:[/\\])`)

// These accept only what every parser reads alike, which is far less than any
// one parser accepts.
var (
	// No userinfo, no backslash before the path, no white space or control anywhere.
	plainURL = lazyregexp.Compile(
		`^(?i:https?|wss?)://(\[[0-9A-Fa-f]*:[0-9A-Fa-f:.]+\]|[^/?#:@\\\[\]]+)(?::[0-9]{1,5})?(?:[/?#][^\pZ\pC]*)?$`)

	plainDomain  = lazyregexp.Compile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)
	endsInNumber = lazyregexp.Compile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)

	// No quoted local part, comment, group, or % and ! routing; no address or encoded word in a name.
	plainRecipient = lazyregexp.Compile(
		`^ *(?:` + mailbox + `|(?:"[^"\\@<>=\pC]*" *|[\pL\pM\pN .'_-]*)<` + mailbox + `>) *(?:,|$)`)
)

const (
	mailbox   = `[\pL\pN.#$&'*+=^_{}~-]+@([\pL\pM\pN.-]+)`
	maxDomain = 253
)

func hostsOf(url string) ([]string, bool) {
	match := plainURL().FindStringSubmatch(url)
	if match == nil {
		return nil, false
	}
	host, ok := normalHost(match[1])
	return []string{host}, ok
}

// mailDomainsOf reads recipients that commas separate. There may be none.
func mailDomainsOf(recipients string) (domains []string, ok bool) {
	for strings.TrimLeft(recipients, " ") != "" {
		match := plainRecipient().FindStringSubmatch(recipients)
		if match == nil {
			return nil, false
		}
		domain, ok := normalHost(match[1] + match[2])
		if !ok {
			return nil, false
		}
		domains, recipients = append(domains, domain), recipients[len(match[0]):]
	}
	return domains, true
}

// normalHost returns a name in lower case and Punycode, without a final dot, or
// an IP address in its usual form.
func normalHost(host string) (string, bool) {
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return ip.Unmap().String(), true
	}
	if len(host) > 4*maxDomain {
		return "", false
	}
	host = strings.Map(lowerASCII, strings.TrimSuffix(host, "."))
	if utf8.RuneCountInString(host) != len(host) {
		// The IDNA standards map characters differently, so take only a name that needs no mapping.
		ascii, err := idna.Registration.ToASCII(host)
		if err != nil || strings.ContainsAny(host, "ßς\u200c\u200d") {
			return "", false
		}
		host = ascii
	}
	// Browsers read 0x7f.1 and 2130706433 as addresses.
	return host, len(host) <= maxDomain && plainDomain().MatchString(host) && !endsInNumber().MatchString(host)
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// patternsOf reads a host, or *.domain for every name below it.
func patternsOf(pattern string) ([]string, bool) {
	domain, below := strings.CutPrefix(pattern, "*.")
	domain, ok := normalHost(domain)
	if below {
		domain = "." + domain
	}
	return []string{domain}, ok
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return name == pattern || pattern[0] == '.' && strings.HasSuffix(name, pattern)
	})
}
