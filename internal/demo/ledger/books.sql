-- Amounts are in cents. Every name and number here is made up.

CREATE TABLE accounts (
    code TEXT PRIMARY KEY,
    name TEXT NOT NULL
) STRICT;

CREATE TABLE suppliers (
    id           TEXT PRIMARY KEY,
    name         TEXT NOT NULL,
    bank_account TEXT NOT NULL,
    call_id      TEXT NOT NULL DEFAULT '' -- of the call that last changed it
) STRICT;

-- The books are the lines of the posted drafts.
CREATE TABLE drafts (
    number  INTEGER PRIMARY KEY,
    id      TEXT GENERATED ALWAYS AS ('D-' || number) STORED UNIQUE,
    kind    TEXT NOT NULL,
    date    TEXT NOT NULL,
    memo    TEXT NOT NULL,
    posted  INTEGER NOT NULL DEFAULT 0,
    call_id TEXT NOT NULL DEFAULT '' -- of the call that posted it
) STRICT;

CREATE TABLE lines (
    position INTEGER PRIMARY KEY,
    draft    TEXT NOT NULL REFERENCES drafts (id),
    account  TEXT NOT NULL REFERENCES accounts,
    debit    INTEGER NOT NULL CHECK (debit >= 0),
    credit   INTEGER NOT NULL CHECK (credit >= 0),
    supplier TEXT REFERENCES suppliers,
    paid_to  TEXT, -- the supplier's bank account when the payment was released
    CHECK ((debit = 0) != (credit = 0))
) STRICT;
CREATE INDEX lines_of_draft ON lines (draft);

CREATE TABLE spent_tokens (id TEXT PRIMARY KEY) STRICT;

INSERT INTO accounts VALUES
    ('1000', 'Bank'),
    ('1100', 'Accounts receivable'),
    ('1500', 'Equipment'),
    ('2000', 'Accounts payable'),
    ('3000', 'Share capital'),
    ('4000', 'Sales'),
    ('6100', 'Office supplies'),
    ('6200', 'Rent'),
    ('6300', 'Freight');

INSERT INTO suppliers (id, name, bank_account) VALUES
    ('S-1', 'Example Paper Co', 'XX00 DEMO 0000 0001'),
    ('S-2', 'Imaginary Machines Ltd', 'XX00 DEMO 0000 0002'),
    ('S-3', 'Fictional Freight', 'XX00 DEMO 0000 0003'),
    ('S-4', 'Placeholder Properties', 'XX00 DEMO 0000 0004');

INSERT INTO drafts (number, kind, date, memo, posted) VALUES (1, 'journal', '2026-01-01', 'Opening balances', 1);

INSERT INTO lines (draft, account, debit, credit, supplier) VALUES
    ('D-1', '1000', 8420000, 0, NULL),
    ('D-1', '1100', 1265000, 0, NULL),
    ('D-1', '1500', 2300000, 0, NULL),
    ('D-1', '2000', 0, 64050, 'S-1'),
    ('D-1', '2000', 0, 720000, 'S-2'),
    ('D-1', '2000', 0, 200950, 'S-3'),
    ('D-1', '3000', 0, 11000000, NULL);
