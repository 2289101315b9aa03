# What writehold exec knows of the system, toolchains and agents. docs/reference/exec.md explains each key.
# A path may hold * and ${VARIABLE:-default}. One that does not exist is passed over.

system: [/usr, /bin, /sbin, /lib, /lib32, /lib64, /libx32, /etc, /opt, /nix/store, /gnu/store, /snap,
  /home/linuxbrew/.linuxbrew, /run/current-system/sw, /var/cache/fontconfig, /var/lib/dpkg, /var/lib/ca-certificates,
  /sys/devices/system/cpu, /sys/fs/cgroup]

# These are searched for files that are named as credentials, or that not everybody may read.
searched: [/etc, /usr/local/etc]
unsearched: [/etc/alternatives, /etc/ssl/certs, /etc/ca-certificates, /etc/pki/ca-trust, /etc/fonts, /etc/selinux,
  /etc/X11, /etc/apparmor.d, /etc/pam.d, /etc/xdg, /etc/brltty, /etc/sane.d]
hidden: [/etc/apt/auth.conf, /etc/apt/auth.conf.d, /etc/rancher, /etc/kubernetes, /etc/docker, /etc/containers/auth.json,
  /etc/mysql/debian.cnf, /etc/krb5.keytab, /etc/wireguard, /etc/boto.cfg, /etc/ssl/private, /etc/writehold]

# A folder on the PATH brings these from beside it, or all beside it if one of the marks is there.
beside: [lib, lib64, libexec, include, share, pyvenv.cfg]
marks: [pkg/tool, lib/modules, conda-meta, include/node, lib/rustlib, bin/m2.conf, bin/flutter]

tools:
  shell:
    read: [~/.terminfo, ~/.inputrc, ~/.editorconfig, ~/.nix-profile, ~/.local/lib]
    settings: [/etc/environment, /etc/wgetrc, /etc/profile.d/*proxy*, /etc/apt/apt.conf.d/*prox*]
    cache: ["${XDG_CACHE_HOME}"]
  git:
    read: ["${XDG_CONFIG_HOME}/git/ignore", "${XDG_CONFIG_HOME}/git/attributes"]
  managers:
    read: [~/.tool-versions, "${ASDF_DATA_DIR:-~/.asdf}/{bin,lib,shims,installs,plugins}",
      "${XDG_DATA_HOME}/mise/{installs,shims,plugins}", "${XDG_STATE_HOME}/mise/trusted-configs",
      "${SDKMAN_DIR:-~/.sdkman}/{bin,src,libexec,candidates}"]
    settings: ["${XDG_CONFIG_HOME}/mise/config.toml"]
  go:
    programs: [go]
    read: ["${GOROOT}", ~/sdk/go1*]
    settings: ["${GOENV:-${XDG_CONFIG_HOME}/go/env}"]
    warm: ["${GOCACHE:-${XDG_CACHE_HOME}/go-build}", "${GOMODCACHE:-${GOPATH:-~/go}/pkg/mod}"]
    cache: ["${GOPATH:-~/go}/pkg/sumdb", "${GOMODCACHE:-${GOPATH:-~/go}/pkg/mod}/cache/vcs"] # clones may hold tokens
  node:
    programs: [node]
    read: ["${NVM_DIR:-~/.nvm}/{versions,alias,nvm.sh,nvm-exec}", "${XDG_DATA_HOME}/fnm",
      "${VOLTA_HOME:-~/.volta}/{bin,tools}", ~/.bun/install/global, "${XDG_DATA_HOME}/pnpm/{global,.tools}"]
    settings: ["${NPM_CONFIG_USERCONFIG:-~/.npmrc}", /etc/npmrc, /usr/etc/npmrc, /usr/local/etc/npmrc, ~/.yarnrc,
      ~/.yarnrc.yml, ~/.bunfig.toml, "${XDG_CONFIG_HOME}/pnpm/rc", "${NVM_DIR:-~/.nvm}/versions/node/*/etc/npmrc"]
    warm: ["${npm_config_cache:-~/.npm}/_cacache", "${XDG_CACHE_HOME}/{yarn,node/corepack,ms-playwright}"]
    cache: ["${npm_config_cache:-~/.npm}"]
  pnpm:
    programs: [pnpm]
    warm: ["${XDG_DATA_HOME}/pnpm/store"]
  yarn:
    programs: [yarn]
    warm: [~/.yarn/berry/cache]
  bun:
    programs: [bun]
    warm: [~/.bun/install/cache]
  python:
    read: ["${PYENV_ROOT:-~/.pyenv}/{bin,libexec,shims,versions,version,plugins,pyenv.d}", "${VIRTUAL_ENV}",
      "${XDG_DATA_HOME}/{uv/python,uv/tools,pipx/venvs,pypoetry/venv}", ~/.local/pipx/venvs]
    settings: ["${PIP_CONFIG_FILE}", /etc/pip.conf, /etc/uv/uv.toml, ~/.pip/pip.conf, ~/.condarc,
      "${XDG_CONFIG_HOME}/{pip/pip.conf,uv/uv.toml,pypoetry/config.toml}"]
    warm: ["${PIP_CACHE_DIR:-${XDG_CACHE_HOME}/pip}/wheels"] # its cache of HTTP answers may hold tokens
    cache: ["${PIP_CACHE_DIR}", "${UV_CACHE_DIR}"]
  rust:
    programs: [cargo]
    read: ["${RUSTUP_HOME:-~/.rustup}/{toolchains,settings.toml}", "${CARGO_HOME:-~/.cargo}/{bin,env}"]
    settings: ["${CARGO_HOME:-~/.cargo}/{config,config.toml}"]
    warm: ["${CARGO_HOME:-~/.cargo}/registry"]
    cache: ["${CARGO_HOME:-~/.cargo}/git"]
  java:
    programs: [java]
    read: ["${JAVA_HOME}", ~/.jdks, "${GRADLE_USER_HOME:-~/.gradle}/jdks"]
    settings: [~/.m2/settings.xml, ~/.m2/toolchains.xml, /etc/maven/settings.xml,
      "${GRADLE_USER_HOME:-~/.gradle}/{gradle.properties,init.gradle,init.d/*}"]
    warm: [~/.m2/repository, ~/.m2/wrapper, "${GRADLE_USER_HOME:-~/.gradle}/{caches/modules-2,wrapper}"]
  ruby:
    read: ["${RBENV_ROOT:-~/.rbenv}/{bin,libexec,shims,versions,version,rbenv.d}", ~/.rvm/rubies, ~/.rvm/gems, ~/.gem/ruby]
    settings: [~/.gemrc, ~/.bundle/config]
  dotnet:
    programs: [dotnet]
    read: ["${DOTNET_ROOT}"]
    settings: [~/.nuget/NuGet/NuGet.Config]
    warm: [~/.nuget/packages]

# Variables that lead to something outside. A name may end in *.
outside: [SSH_AUTH_SOCK, SSH_AGENT_PID, SSH_ASKPASS*, SSH_CONNECTION, SSH_CLIENT, SSH_TTY, GIT_ASKPASS, GIT_SSH*,
  SUDO_*, GPG_*, GNUPGHOME, GNOME_KEYRING_*, KRB5*, DBUS_*, DISPLAY, WAYLAND_*, XAUTHORITY, ICEAUTHORITY,
  SESSION_MANAGER, XDG_RUNTIME_DIR, PULSE_SERVER, DOCKER_HOST, DOCKER_CONTEXT, DOCKER_CERT_PATH, CONTAINER_HOST,
  TMUX*, STY, ZELLIJ*, KITTY_LISTEN_ON, WEZTERM_UNIX_SOCKET, ALACRITTY_SOCKET, NVIM, NVIM_LISTEN_ADDRESS, SWAYSOCK, I3SOCK,
  HYPRLAND_*, VSCODE_*, WSL_INTEROP, NOTIFY_SOCKET, LISTEN_*, OP_SESSION_*, BW_SESSION, DIRENV_*, __MISE_*, BASH_FUNC_*,
  AWS_CONTAINER_*, ACTIONS_*, CLAUDE_CODE_SSE_PORT, GEMINI_CLI_IDE_*, GIT_CONFIG_PARAMETERS, GIT_CONFIG_COUNT,
  GIT_CONFIG_KEY_*, GIT_CONFIG_VALUE_*, OLDPWD, TMP, TEMP]

# What hosts run from a project. The files of servers may hold tokens. The open folders hold work.
project:
  settings: [.claude, .mcp.json, .codex, .gemini, .cursor, .agents, .opencode, opencode.json, opencode.jsonc,
    .github/hooks, .github/copilot, .github/mcp.json, .vscode/mcp.json, .zed/settings.json, .kiro/settings, .kiro/agents,
    .devin]
  servers: [.mcp.json, .claude/settings.local.json, .codex/config.toml, .gemini/settings.json, .cursor/mcp.json,
    .vscode/mcp.json, opencode.json, opencode.jsonc, .kiro/settings/mcp.json, .devin/mcp_config.json,
    .devin/mcp_config.local.json, .devin/config.json, .devin/config.local.json]
  open: [.claude/worktrees, .claude/plans, .codex/worktrees, .cursor/worktrees, .cursor/plans, .opencode/plans]

# ${FOLDER} is the host's own folder, ${SLUG} the working folder with dashes, and ${NAME} its short name.
agents:
  claude-code:
    commands: [claude, claude-code]
    variables: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, ANTHROPIC_CUSTOM_HEADERS, ANTHROPIC_FOUNDRY_API_KEY,
      CLAUDE_CODE_OAUTH_TOKEN, AWS_BEARER_TOKEN_BEDROCK]
    read: ["${FOLDER}/{skills,commands,agents,hooks,rules,output-styles,plugins,scripts,local,keybindings.json}",
      "${FOLDER}/*.{md,sh,py,js}", "${XDG_DATA_HOME}/claude/versions"]
    history: ["${FOLDER}/projects/${SLUG}", "${FOLDER}/projects/${SLUG}--claude-worktrees-*"]
    cache: ["${FOLDER}/{todos,tasks,plans,file-history,paste-cache}"]
    private: ["${FOLDER}/history.jsonl"]
    files:
      - {path: "${FOLDER}/.credentials.json", login: [claudeAiOauth], only: true}
      - path: "${CLAUDE_CONFIG_DIR:-~}/.claude.json"
        login: [oauthAccount, primaryApiKey]
        remember: [hasCompletedOnboarding, lastOnboardingVersion, theme, bypassPermissionsModeAccepted,
          customApiKeyResponses, projects/*/hasTrustDialogAccepted, projects/*/enabledMcpjsonServers]
      - {path: "${FOLDER}/settings.json", remember: [skipDangerousModePermissionPrompt, theme]}
  codex:
    commands: [codex]
    variables: [OPENAI_API_KEY, CODEX_API_KEY, CODEX_ACCESS_TOKEN, AZURE_OPENAI_API_KEY]
    set: {CODEX_SQLITE_HOME: "${FOLDER}/sqlite"}
    read: ["${FOLDER}/{prompts,rules,agents,hooks,plugins,packages,skills/*}", "${FOLDER}/*.{md,sh,py}", ~/.agents/skills]
    history: ["${FOLDER}/{sessions,archived_sessions}"]
    cache: ["${FOLDER}/{sqlite,memories}"]
    private: ["${FOLDER}/{history.jsonl,session_index.jsonl}"]
    files:
      - {path: "${FOLDER}/auth.json", login: ["*"]}
      - {path: "${FOLDER}/config.toml", own: [model_providers], remember: [projects/*/trust_level, notice]}
      - {path: "${FOLDER}/hooks.json"}
  gemini:
    commands: [gemini, gemini-cli]
    variables: [GEMINI_API_KEY, GOOGLE_API_KEY]
    read: ["${FOLDER}/{commands,skills,agents,policies,hooks,extensions,installation_id,tmp/bin}", "${FOLDER}/*.{md,sh}",
      ~/.agents/skills]
    history: ["${FOLDER}/tmp/${NAME}/chats"]
    cache: ["${FOLDER}/history"]
    settings: ["${FOLDER}/.env"]
    files:
      - {path: "${FOLDER}/oauth_creds.json", login: [access_token, refresh_token, id_token, token_type, scope, expiry_date]}
      - {path: "${FOLDER}/google_accounts.json", login: [active, old]}
      - {path: "${FOLDER}/settings.json", remember: [security/auth/selectedType]}
      - {path: "${FOLDER}/projects.json"}
      - {path: "${FOLDER}/trustedFolders.json", remember: ["*"]}
  opencode:
    commands: [opencode, opencode-ai]
    variables: [OPENCODE_API_KEY, ANTHROPIC_API_KEY, OPENAI_API_KEY, OPENROUTER_API_KEY, GOOGLE_GENERATIVE_AI_API_KEY]
    set: {OPENCODE_DB: "${XDG_DATA_HOME}/opencode/storage/opencode.db"}
    read: ["${FOLDER}/{agent,command,plugin,skill,tool,theme}{,s}", "${FOLDER}/*.md", ~/.agents/skills]
    warm: ["${FOLDER}/node_modules", "${XDG_CACHE_HOME}/opencode"]
    cache: ["${XDG_DATA_HOME}/opencode/{storage,snapshot}", "${XDG_STATE_HOME}/opencode"]
    settings: ["${FOLDER}/{package.json,package-lock.json,bun.lock,tui.json}"]
    files:
      # A login of the type wellknown makes opencode fetch settings from its address.
      - {path: "${XDG_DATA_HOME}/opencode/auth.json", login: ["*"], never: wellknown}
      - {path: "${FOLDER}/{config.json,opencode.json,opencode.jsonc}", own: [provider]}
  copilot:
    commands: [copilot]
    variables: [COPILOT_GITHUB_TOKEN, COPILOT_PROVIDER_API_KEY, COPILOT_PROVIDER_BEARER_TOKEN]
    read: ["${FOLDER}/{agents,skills,hooks,instructions,installed-plugins}", "${FOLDER}/*.md", ~/.agents/skills]
    warm: ["${XDG_CACHE_HOME}/copilot/pkg"]
    cache: ["${FOLDER}/session-state"]
    private: ["${FOLDER}/command-history-state.json"]
    files:
      - path: "${FOLDER}/config.json"
        login: [copilotTokens, loggedInUsers, lastLoggedInUser, copilot_tokens, logged_in_users, last_logged_in_user]
        remember: [trustedFolders, trusted_folders]
      - {path: "${FOLDER}/{settings.json,mcp-config.json,lsp-config.json}"}
  cursor:
    commands: [cursor-agent]
    variables: [CURSOR_API_KEY]
    read: ["${FOLDER}/{rules,commands,skills,hooks}", "${XDG_DATA_HOME}/cursor-agent/versions"]
    cache: ["${FOLDER}/{chats,projects}", "${XDG_CONFIG_HOME}/cursor/chats"]
    files:
      - {path: "${XDG_CONFIG_HOME}/cursor/auth.json", login: [accessToken, refreshToken, apiKey]}
      - {path: "${FOLDER}/{cli-config.json,mcp.json,hooks.json}"}
      - {path: "${XDG_CONFIG_HOME}/cursor/cli-config.json"}
