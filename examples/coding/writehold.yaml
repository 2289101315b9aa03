# The rules that `writehold init --preset coding` writes, for a few tools of Claude Code, git, SQL and a browser.

approvers:
  dana: {key: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINoUbUvxl8F+Sc+X+W7ddv+tQ+gzqL+sjIIJFucWIGdF"}  # put your own here
approval: {approvers: [operator]}

servers:
  claude-code:
    intents: true
    tools:
      Bash: {class: act, effects: [external, destructive], shell: args.command, returns: [untrusted], repeatable: true}
      Read: {class: read, files: [file_path], returns: [private]}
      Write: {class: act, files: [file_path], repeatable: true}
      WebFetch: {class: read, effects: [external], returns: [untrusted], scope: url, repeatable: true}
  git:
    command: [npx, -y, "@cyanheads/git-mcp-server@2.15.3"]
    tools:
      git_commit: {class: act, files: [path], repeatable: true}
      git_push: {class: act, effects: [external], files: [path]}
      git_reset: {class: act, destructive_when: 'has(args.mode) && args.mode in ["hard", "merge", "keep"]', files: [path]}
  db:
    command: [npx, -y, "@bytebase/dbhub@2.1.0"]
    env: {DSN: "${env:DATABASE_URL}"}
    tools:
      execute_sql: {class: act, effects: [destructive], sql: args.sql, dialect: postgres, returns: [private]}
  browser:
    command: [npx, -y, "@playwright/mcp@0.0.88", --isolated]  # with none of your logins
    tools:
      browser_navigate: {class: act, effects: [external], returns: [untrusted], repeatable: true, scope: [url]}
      browser_tabs: {class: act, read_when: 'args.action in ["list"]', external_when: has(args.url), scope: [url]}
      browser_snapshot: {class: act, read_when: "!has(args.filename)", files: [filename], returns: [untrusted]}
      browser_click:
        class: act
        effects: [external]
        returns: [untrusted]
        repeatable: true
        scope: [preview.url]
        preview: {tool: browser_tabs, args: {action: '"list"'}, take: playwrightTab(result)}

rules:
  # The coding preset. A deny beats an ask, and an ask beats an allow. With "despite", a rule
  # holds even after the agent has read something that a stranger may have written.
  #
  # No tool reads keys, tokens or .env files. "writehold exception ID --reason TEXT" lifts this for a while.
  - name: coding-credentials
    deny: ["*.*", "*.resources/read"]
    when: '"reads_credentials" in risks'
    exceptions: true
    reason: "This would read credentials. Carry on without them, or ask the user for what you need."

  # Lost work, changes outside the project, unknown programs, deploying, and files that run later.
  - name: coding-risks
    ask: ["*.*"]
    when: "size(risks) > 0 && !(confined && intent)"

  # Under "writehold exec", a host's own tools pass. What they send out of the sandbox is judged there.
  - name: coding-confined
    allow: ["*.*"]
    when: "confined && intent"
    despite: [untrusted]

  # Reading the web, until the agent has read both private and untrusted content.
  - name: coding-web
    allow: ["*.*"]
    when: 'class == "read" && "external" in effects'

  # After that too, a search, and fetching from this machine.
  - name: coding-searches
    allow: [claude-code.WebFetch]
    when: 'class == "read" && hostIn(urls, ["localhost", "127.0.0.1", "::1"])'
    despite: [untrusted]

  # Edits in the project.
  - name: coding-edits
    allow: [browser.browser_snapshot, claude-code.Write]
    when: 'size(risks) == 0 && size(paths) > 0 && size(urls) == 0 && !("external" in effects)'
    despite: [untrusted]

  # Builds, tests and local git, and looks such as "gh pr view". A push asks.
  - name: coding-commands
    allow: [claude-code.Bash]
    when: >-
      size(risks) == 0 && hostIn(urls, ["localhost", "127.0.0.1", "::1"]) &&
      shell.commands.all(c, c.class == "read" || !("external" in c.effects))
    despite: [untrusted]

  # Downloads and clones, until the agent has read untrusted content.
  - name: coding-downloads
    allow: [claude-code.Bash]
    when: >-
      size(risks) == 0 && !("untrusted" in labels) && shell.commands.all(c, c.class == "read" ||
      !("external" in c.effects) && (c.program == "git" || !c.args.exists(a, a.contains("://"))))

  # Local git through a server.
  - name: coding-git
    allow: [git.git_commit, git.git_reset]
    when: 'size(risks) == 0 && !("external" in effects) && !("destructive" in effects)'
    despite: [untrusted]

  # Opening pages on this machine, and arranging the browser.
  - name: coding-browser
    allow: [browser.browser_navigate, browser.browser_tabs]
    when: '!has(args.url) || hostIn(args.url, ["localhost", "127.0.0.1", "::1"])'
    despite: [untrusted]

  # Clicking and typing on such a page. Scripts and uploads ask.
  - name: coding-pages
    allow: [browser.browser_click]
    when: 'hostIn(preview.url, ["localhost", "127.0.0.1", "::1"])'
    despite: [untrusted]
