# The demo's policy. An edit takes effect once it is signed:
#   ./writehold apply --key approver.key

approvers:
  demo-approver: {key: %q}

agents:
  bookkeeper: {for: accounts-team}

servers:
  shop:  # a git remote, which is there only while the demo runs
    site: [git.example.com]
    speaks: [git]
    url: "${env:GIT_REMOTE}"
    credentials:
      read: {secret: "${env:GIT_TOKEN}"}
      write: {secret: "${env:GIT_TOKEN}"}
  ledger:
    command: [%q, demo, ledger, books.db]
    cwd: %q
    credentials:  # the ledger refuses a write without one; it has the keys in keys.json
      write: {change_token: {audience: demo-ledger}}
    tools:
      get_*: read
      search_suppliers: read
      draft_*: stage
      post_journal_entry:
        class: act
        purpose: Posts a drafted journal to the books.
        show: [draft_id, preview.total]
        preview: {tool: get_draft, args: {id: args.draft_id}}
        undo: {tool: reverse_journal_entry, args: {journal_id: args.draft_id}}
      reverse_journal_entry:
        class: act
        purpose: Posts the opposite of a journal.
        show: [journal_id, preview.total]
        preview: {tool: get_reversal, args: {journal_id: args.journal_id}}
      release_payment_batch:
        class: act
        effects: [external, destructive]
        purpose: Pays suppliers from the company's bank account.
        show: [draft_id, preview.total]
        preview: {tool: get_draft, args: {id: args.draft_id}}
      update_supplier_bank_details:
        class: act
        always_ask: true
        purpose: Changes where a supplier's payments go.
        scope: [supplier_id]
        show: [supplier_id]
        preview:
          tool: search_suppliers
          args: {query: args.supplier_id}
          pick: {from: suppliers, where: item.id == args.supplier_id}
          ignore: [owed]
        undo: {tool: update_supplier_bank_details, args: {supplier_id: args.supplier_id}, restore: [bank_account]}

# An act that no rule allows waits for an approver.
rules:
  - name: small-journals
    allow: [ledger.post_journal_entry, ledger.reverse_journal_entry]
    when: preview.total <= 1000
  - name: closed-period
    deny: [ledger.post_journal_entry, ledger.reverse_journal_entry, ledger.release_payment_batch]
    when: preview.date < "2026-01-01"
    reason: That period is closed.
