-- The laptops that have joined this gateway, and what each last said. Their records are in the log.
CREATE TABLE laptops (
    id     TEXT  PRIMARY KEY,
    sealed BYTEA NOT NULL
);

-- An index over the delegations that have not ended. What each says, and whether it was revoked, is in the log.
CREATE TABLE delegations (
    id         TEXT   PRIMARY KEY,
    delegate   TEXT   NOT NULL,
    expires_at BIGINT NOT NULL
);

-- What the writes that are under way touch, so that those which cannot conflict do not wait for each other.
CREATE TABLE turns (
    id       TEXT   PRIMARY KEY,
    instance TEXT   NOT NULL,
    owner    TEXT   NOT NULL,
    call_id  TEXT   NOT NULL,
    touches  TEXT   NOT NULL, -- keyed digests; empty for anything
    guards   BIGINT NOT NULL  -- 1 if it keeps out the writes that may touch the same
);
CREATE INDEX turns_by_instance ON turns (instance);

-- The details that count against a requester's bytes. Total runs on within an account, and so says how
-- much has come after each. The account is empty once a detail is over its budget.
CREATE TABLE large_details (
    seq      BIGINT PRIMARY KEY,
    call_seq BIGINT NOT NULL,
    account  TEXT   NOT NULL,
    total    BIGINT NOT NULL
);
CREATE INDEX large_details_by_account ON large_details (account, total);

-- The calls that a gateway behind this one holds.
CREATE INDEX calls_forwarded ON calls (deadline) WHERE state = 'forwarded';
