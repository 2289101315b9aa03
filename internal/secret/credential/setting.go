package credential

import (
	"net/url"
	"strings"
)

// Removing a short or everyday value from results would ruin them, and would
// give it away by the gaps.
const (
	shortestSecret = 8
	shortestWord   = 16 // of a value that is only letters of one case
)

// InSetting returns the credentials in the value of a variable, header or
// parameter: none if it is a harmless setting, and of a URL only its secret parts.
func InSetting(name, value string) (found []string) {
	value = strings.TrimSpace(value)
	if address, err := url.Parse(value); err == nil && address.Host != "" && address.Scheme != "" {
		password, _ := address.User.Password()
		found = append(InSetting("password", password), InSetting("", address.User.Username())...)
		for parameter, values := range address.Query() {
			for _, value := range values {
				found = append(found, InSetting(parameter, value)...)
			}
		}
		if strings.Contains(strings.ToLower(name), "webhook") {
			found = append(found, value)
		}
		return found
	}
	if scheme, token, ok := strings.Cut(value, " "); ok && strings.HasSuffix(strings.ToLower(name), "authorization") && alnum.span(scheme) == len(scheme) {
		value = token
	}
	everyday := len(value) < shortestWord && (lower.span(value) == len(value) || upper.span(value) == len(value))
	switch {
	case len(value) < shortestSecret || everyday:
	case firstShape(value) != "", NamesSecret(name), looksRandom(value) && !harmlessName().MatchString(name):
		return []string{value}
	}
	return nil
}

// looksRandom wants a long stretch in which letters and digits mix.
func looksRandom(value string) bool {
	run := longestRun(value, alnum)
	return len(run) >= shortestToken && (word|padding).span(value) == len(value) &&
		strings.ContainsAny(run, "0123456789") && digit.span(run) < len(run)
}
