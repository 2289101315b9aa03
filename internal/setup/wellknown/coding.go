package wellknown

import "github.com/writehold/writehold/internal/config"

// git has the reference git server's commit, and then the tools of @cyanheads/git-mcp-server.
func git() []Entry {
	const (
		folder = `has(args.path) ? args.path : "."` // the dot is its session's folder
		remote = `(has(args.remote) ? args.remote : "origin")`
		target = `(has(args.remoteBranch) ? args.remoteBranch : args.branch)`
	)
	staged := &config.Preview{Tool: "git_diff_staged", Args: map[string]string{"repo_path": "args.repo_path"}}
	status := &config.Preview{
		Tool: "git_status", Args: map[string]string{"path": folder},
		Ignore: []string{"ahead", "behind", "isClean", "success", "unstagedChanges", "untrackedFiles", "upstream"},
	}
	unpushed := &config.Preview{
		Tool: "git_log",
		Args: map[string]string{
			"path": folder, "oneline": "true", "maxCount": "1000",
			"branch": `has(args.branch) ? ` + remote + ` + "/" + ` + target + ` + ".." + args.branch` +
				` : "@{push}..HEAD"`,
		},
		Missing: `error.contains("unknown revision")`, // the remote has no such branch yet
		Ignore:  []string{"commits.shortHash", "success"},
	}
	return []Entry{
		{tool: "git_commit", takes: "repo_path message", only: true, Scope: []string{"repo_path"}, Preview: staged},
		{tool: "git_commit", takes: "path message filesToStage", Scope: []string{"path"}, Preview: status},
		{tool: "git_push", takes: "remote branch remoteBranch", Scope: []string{"remote", "branch"}, Preview: unpushed},
		// Git takes a target that is no branch for a path, and puts that file back as it was.
		{tool: "git_checkout", takes: "target paths", beside: "git_status",
			DestructiveWhen: `has(args.paths) || args.target.matches(r"^[.:]|[*?]|/$|\.[A-Za-z]\w*$")`},
	}
}

// playwright has the tools of @playwright/mcp that open a page, and those whose preview names the open one.
// A script is left out, since it can reach any site.
func playwright() (entries []Entry) {
	page := &config.Preview{
		Tool: "browser_tabs", Args: map[string]string{"action": `"list"`}, Take: "playwrightTab(result)",
	}
	entries = []Entry{
		{tool: "browser_navigate", takes: "url", beside: "browser_tabs", Scope: []string{"url"}},
		{tool: "browser_tabs", takes: "action url", beside: "browser_navigate", Scope: []string{"url"}},
	}
	for _, tool := range []string{
		"click", "drag", "drop", "file_upload", "fill_form", "handle_dialog", "hover", "navigate_back", "press_key",
		"select_option", "type",
	} {
		entries = append(entries, Entry{tool: "browser_" + tool, Scope: []string{"preview.url"}, Preview: page})
	}
	return entries
}
