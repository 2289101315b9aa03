package credential

import "testing"

func TestWhichNamesMarkASecret(t *testing.T) {
	const yes, no = true, false
	for name, want := range map[string][4]bool{
		// usual, in an error, in a policy, in a host's file
		"GITHUB_TOKEN":    {yes, yes, yes, yes},
		"--api-key":       {yes, yes, yes, yes},
		"clientSecret":    {yes, yes, yes, yes},
		"Authorization":   {yes, yes, yes, yes},
		"PGPASSWORD":      {yes, yes, yes, yes},
		"GH_PAT":          {yes, no, yes, yes},
		"SECRET_KEY_BASE": {yes, yes, no, yes},
		"MAX_TOKENS":      {yes, yes, no, no},
		"AUTH_ENABLED":    {no, yes, no, yes},
		"PROJECT_KEY":     {no, yes, yes, no},
		"code":            {no, no, no, yes},
		"TOKEN_FILE":      {no, yes, no, no},
		"DATABASE_URL":    {no, yes, no, no},
		"REGION":          {no, no, no, no},
	} {
		got := [4]bool{NamesSecret(name), MayNameSecret(name), NamesSecretInPolicy(name), NamesSecretInHostFile(name)}
		if got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
