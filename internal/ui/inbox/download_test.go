package inbox

import (
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/testenv"
)

func TestAnApproverWhoDoesNotSeeEverythingDownloadsNothing(t *testing.T) {
	w := newWorld(t)
	id, dana := w.hold(1, `{"to":"Acme"}`), w.signIn("dana")
	for _, file := range []string{"receipt", "receipt-with-view", "export", "csv", "report"} {
		dana.want(403, "POST", "/api/download", "file="+file+"&id="+id)
		browser{world: w}.want(401, "POST", "/api/download", "file="+file+"&id="+id)
	}
	if records := testenv.Must(w.Store.Trace(id)); len(records) != 1 {
		t.Errorf("a refused download is on the record: %s", records)
	}
}

func TestHistorySaysWhatIsWrongWithAFilter(t *testing.T) {
	dana := newWorld(t).signIn("dana")
	for query, says := range map[string]string{
		"from=<b>May":                   "&#34;&lt;b&gt;May&#34; is not a date",
		"from=2027-02-01&to=2027-01-31": "first day is after the last",
		"outcome=fine":                  "not an outcome",
		"from=2027-01-31&to=2027-01-31": "Nothing matches",
	} {
		if page := dana.page("/history?" + query); !strings.Contains(page, says) {
			t.Errorf("%s does not say %q:\n%s", query, says, page)
		}
	}
}
