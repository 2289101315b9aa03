package reading

import (
	"strings"
	"testing"
)

func TestCredentialsAreKnownByName(t *testing.T) {
	const home = "/srv/people/dana"
	for want, paths := range map[bool]string{
		true: `.env /p/.env.local /p/api/.ENV.Production prod.env ../.ssh/id_ed25519 ~/.ssh/work_key /srv/people/dana/.ssh
			/srv/people/dana/.aws/credentials /home/kim/.npmrc ~/.npmrc ../../.kube/config /root/.docker/config.json
			C:\Users\Dana\.ssh\id_rsa C:/p/.env::$DATA /p/.env. /p/certs/privkey.pem /p/tls.key /p/src/../.env
			/proc/self/environ ~/.config/gh/hosts.yml ~/.claude/.credentials.json /p/infra/terraform.tfstate
			~/.aws/sso/cache/a.json ~/AppData/Local/writehold/store.db ~/.config/writehold/keys/dana`,
		false: `.env.example /p/.env.sample /p/.env.local.example /p/.env/bin/activate /p/src/env.ts /p/.envrc /p/.npmrc
			~/.ssh/id_ed25519.pub ~/.ssh/config ~/.ssh/known_hosts ~/.aws/config /p/certs/fullchain.pem /p/.docker/config.json
			/srv/people/dana /srv/people/dana/notes.txt /p/docs/credentials.md /p/internal/secrets.go / . ..
			/p/.aws/task-definition.json`,
	} {
		for path := range strings.FieldsSeq(paths) {
			if got := IsCredential(File{Path: path}, home); got != want {
				t.Errorf("%s: %v", path, got)
			}
		}
	}
}

func TestAFolderIsACredentialIfItIsKnownToHoldOne(t *testing.T) {
	for want, paths := range map[bool]string{
		true:  `/ /home /home/dana ~ /home/dana/.config /home/dana/.ssh/ /home/dana/shop/..`,
		false: `. /home/dana/shop /home/dana/shop/.config /home/dana/shop/.claude /usr/include /home/shop`,
	} {
		for path := range strings.FieldsSeq(paths) {
			if got := IsCredential(File{Path: path, Below: true}, "/home/dana"); got != want {
				t.Errorf("%s: %v", path, got)
			}
		}
	}
}

func TestFilesThatRunLaterAreKnownByName(t *testing.T) {
	for want, paths := range map[bool]string{
		true: `/p/.git/hooks/pre-commit /p/.GIT/config /p/.git /p/.github/workflows/ci.yml /p/.claude/settings.json
			/p/.claude/skills/x/SKILL.md /p/.mcp.json /p/CLAUDE.md /p/web/AGENTS.md /p/.vscode/tasks.json ~/.zshrc /p/.envrc
			/p/.claude/worktrees/fix/.claude/settings.json /p/.claude/worktrees/fix/.git /p/.claude/plans/../settings.json
			/p/.github/copilot/settings.json`,
		false: `/p/.gitignore /p/.git/index.lock /p/.github/CODEOWNERS /p/.github /p/.claude/plans/p.md
			/p/.claude/worktrees/fix/main.go /p/.claude/worktrees/fix ~/.codex/worktrees/a1/shop/main.go /p/src/profile.ts`,
	} {
		for path := range strings.FieldsSeq(paths) {
			if got := IsRunLater(File{Path: path, Use: Writes}, "/home/dana"); got != want {
				t.Errorf("%s: %v", path, got)
			}
		}
	}
	if !IsRunLater(File{Path: "/p/.github", Use: Deletes}, "") {
		t.Error("removing the folder that holds the workflows changes them")
	}
}
