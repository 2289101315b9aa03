package people

import (
	"regexp"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

// timeOfDay is a time in any form, with what follows it.
var timeOfDay = regexp.MustCompile(`[ T>]\d\d:\d\d(?::\d\d)?(.{0,10})`)

func TestEveryTimeNamesItsZone(t *testing.T) {
	s := openWorkspace(t, "")
	s.Env = append(s.Env, "TZ=Asia/Kolkata")
	id, message := s.hold(s.connect(), "pay", `{"amount":5}`)
	log := s.CLI("log").OK().Stdout
	for _, c := range []struct{ where, text, zone string }{
		{"Slack", message, " UTC+05:30"},
		{"show", s.CLI("show", id).OK().Stdout, " UTC+05:30"},
		{"log", log, " UTC+05:30"},
		{"the report", s.CLI("audit", "report").OK().Stdout, " UTC"},
	} {
		times := timeOfDay.FindAllStringSubmatch(c.text, -1)
		if len(times) == 0 {
			t.Errorf("%s gives no time:\n%s", c.where, c.text)
		}
		for _, match := range times {
			harness.Contains(t, c.where+match[1], c.where+c.zone)
		}
	}

	// A time can be pasted back, and means the same moment in another zone.
	first := regexp.MustCompile(`\S+ \S+ UTC\+05:30`).FindString(log)
	s.Env = append(s.Env, "TZ=America/Denver")
	harness.Contains(t, s.CLI("audit", "export", "--since", first).OK().Stdout, id)
}
