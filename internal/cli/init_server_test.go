package cli

import "testing"

func TestAReadThatMayFetchASecretIsNamedAndNotJustCounted(t *testing.T) {
	got := countReads([]string{"get_issue", "get_secret", "list_issues", "whoami"})
	if want := "4 reads: get_…, list_…, get_secret, whoami"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
