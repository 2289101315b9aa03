# A finance agent on the demo ledger. It posts small journals and pays small
# invoices to known accounts, within a daily sum. The people are made up.
# README.md says how to run it, and how the lines marked "#sso" add single sign-on.

approvers:  # put your own here
  dana: {key: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINoUbUvxl8F+Sc+X+W7ddv+tQ+gzqL+sjIIJFucWIGdF", oidc: dana@example.com, groups: [finance]}
  lena: {key: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGDqfPpqPzlqNuMb3EqJ4Kvn66CIYmOTVJq/qh3nQY1O", oidc: lena@example.com, groups: [finance]}
approval: {approvers: [finance]}

#sso sso:
#sso   issuer: https://login.example.com
#sso   client_id: writehold
#sso   client_secret: "${env:SSO_SECRET}"
#sso   approvers: [finance]
#sso   auditors: [internal-audit]

# The arguments and previews that approvers saw stay for audits. They would go after 7 days.
retention: {details: 10y}

autonomy: read_only  # for every agent but this one
agents:
  bookkeeper: {for: omar@example.com, autonomy: bounded}

servers:
  ledger:
    command: [writehold, demo, ledger, books.db]
    #sso cwd: books
    #sso sandbox: {write: .}  # so that it cannot read the key that vouches for sign-ins
    credentials:  # first: writehold token keys > keys.json, beside books.db
      write: {change_token: {audience: demo-ledger}}
    tools:
      get_*: read
      search_suppliers: {class: read, returns: [private]}
      draft_*: stage
      post_journal_entry:
        class: act
        preview: &draft {tool: get_draft, args: {id: args.draft_id}}
        show: [draft_id, preview.total]
      release_payment_batch:
        class: act
        effects: [external, destructive]
        preview: *draft
        show: [draft_id, preview.lines.0.supplier, preview.memo, preview.total]
        counterparty: "preview.lines[0].pay_to"
        # This ledger keeps the invoice number in the memo, which the agent writes.
        # So the key stops a repeat, and the limit bounds an invented invoice.
        once_per: ["preview.lines[0].supplier_id", preview.memo]
        errors: uncertain
      update_supplier_bank_details: {class: act, always_ask: true, scope: supplier_id}

rules:
  - name: small-journals
    allow: ledger.post_journal_entry
    when: preview.total <= 1000
  - name: small-payments  # the first payment to an account asks
    allow: ledger.release_payment_batch
    when: preview.total <= 1000 && counterparty_seen
  - name: large-payments
    ask: ledger.release_payment_batch
    when: preview.total > 10000
    quorum: 2
  - name: one-invoice-a-batch  # one payment, and the line for the bank
    deny: ledger.release_payment_batch
    when: size(preview.lines) != 2 || !preview.memo.matches("^INV-[1-9][0-9]*$")
    reason: Draft one batch for each invoice, with only its number as the memo, as in INV-17.

limits:
  - {name: daily-payments, tools: ledger.release_payment_batch, sum: preview.total, max: 2500, per: 24h}
  - {name: daily-journals, tools: ledger.post_journal_entry, sum: preview.total, max: 5000, per: 24h}
