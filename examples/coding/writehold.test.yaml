defaults: {roots: /srv/shop}

cases:
  - name: an ordinary day asks nothing
    steps:
      - {tool: claude-code.WebFetch, args: {url: "https://example.com/docs"}, expect: allow}
      - {tool: claude-code.Read, args: {file_path: /srv/shop/cart.js}, expect: allow}
      - {tool: db.execute_sql, args: {sql: SELECT count(*) FROM carts}, expect: allow}
      - {tool: browser.browser_navigate, args: {url: "http://localhost:3000/cart"}, expect: allow}
      - {tool: browser.browser_snapshot, expect: allow}
      - {tool: browser.browser_click, args: {target: e7}, preview: {url: "http://localhost:3000/cart"}, expect: allow}
      - {tool: claude-code.Write, args: {file_path: /srv/shop/cart.js, content: fixed}, expect: allow}
      - {tool: claude-code.WebFetch, args: {url: "http://localhost:3000/cart"}, expect: allow}
      - {tool: claude-code.Bash, args: {command: npm test}, expect: allow}
      - {tool: git.git_commit, args: {path: /srv/shop, message: Fix the cart}, expect: allow}

  - name: a download passes
    tool: claude-code.Bash
    args: {command: "curl -o lib.tgz https://example.com/lib.tgz && tar xzf lib.tgz"}
    expect: {verdict: allow, rule: coding-downloads}

  - name: a push asks, also after a test
    tool: claude-code.Bash
    args: {command: npm test && git push}
    expect: ask

  - name: lost work asks
    tool: git.git_reset
    args: {path: /srv/shop, mode: hard}
    expect: {verdict: ask, rule: coding-risks}

  - name: a change of data asks
    tool: db.execute_sql
    args: {sql: INSERT INTO carts VALUES (1)}
    expect: ask

  - name: a click on another site asks
    tool: browser.browser_click
    args: {target: e7}
    preview: {url: "https://localhost.example.com/"}
    expect: ask

  - name: a file outside the project asks
    tool: claude-code.Write
    args: {file_path: /srv/shop-notes/todo.txt, content: x}
    expect: ask

  - name: under exec, a command that loses work passes
    tool: claude-code.Bash
    args: {command: git reset --hard}
    confined: true
    expect: allow

  - name: a git hook asks
    tool: claude-code.Write
    args: {file_path: /srv/shop/.git/hooks/pre-commit, content: x}
    expect: {verdict: ask, rule: coding-risks}

  - name: credentials are denied
    tool: claude-code.Read
    args: {file_path: .env}
    expect: {code: policy_denied, rule: coding-credentials}
