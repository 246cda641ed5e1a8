-- One of each thing that a real schema has; a semicolon in a comment ends nothing.
CREATE SCHEMA audit;
CREATE TYPE mood AS ENUM ('ok', 'sad');
CREATE DOMAIN cents AS int CHECK (VALUE >= 0);

CREATE TABLE account (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    dropped int,
    balance numeric(12, 2) NOT NULL DEFAULT 0,
    doubled numeric GENERATED ALWAYS AS (balance * 2) STORED,
    edits int NOT NULL DEFAULT 0,
    opened timestamptz NOT NULL DEFAULT CURRENT_TIMESTAMP
);
ALTER TABLE account DROP dropped;
CREATE TABLE payment (
    id bigserial PRIMARY KEY,
    account_id int NOT NULL REFERENCES account ON DELETE CASCADE ON UPDATE CASCADE,
    amount cents NOT NULL
);
ALTER SEQUENCE payment_id_seq CACHE 20;
CREATE TABLE audit.event (id serial PRIMARY KEY, what text, at timestamptz);
CREATE TABLE remark (body text);

CREATE TABLE reading (id int, year int, note text, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
CREATE TABLE reading_2025 PARTITION OF reading FOR VALUES IN (2025);
CREATE TABLE reading_2026 (note text, year int NOT NULL, id int NOT NULL);
ALTER TABLE reading ATTACH PARTITION reading_2026 FOR VALUES IN (2026);

CREATE TABLE odd (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    mood mood, moods mood[], tags text[], grid int[][], data jsonb, plain json,
    amount numeric, ratio float8, blob bytea, at timestamptz, took interval,
    "Odd name" text, done bool
);

CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE 'not allowed; ask first'; END $$;
CREATE TRIGGER no_overdraft BEFORE UPDATE ON account
    FOR EACH ROW WHEN (NEW.balance < 0) EXECUTE FUNCTION refuse();
CREATE TRIGGER append_only BEFORE DELETE ON audit.event FOR EACH ROW EXECUTE FUNCTION refuse();
ALTER TABLE audit.event ENABLE ALWAYS TRIGGER append_only;

-- It fires before any trigger of ours, and writes the same row again.
CREATE FUNCTION count_edit() RETURNS trigger LANGUAGE plpgsql AS $body$
BEGIN
    UPDATE public.account SET edits = edits + 1 WHERE id = NEW.id;
    INSERT INTO audit.event (what, at) VALUES (NEW.name, now());
    RETURN NULL;
END $body$;
CREATE TRIGGER "A count" AFTER UPDATE OF balance ON account
    FOR EACH ROW EXECUTE FUNCTION count_edit();

CREATE FUNCTION sign_of(n int) RETURNS int LANGUAGE sql
BEGIN ATOMIC SELECT 1; SELECT CASE WHEN n < 0 THEN -1 ELSE 1 END; END;
CREATE VIEW today AS SELECT CURRENT_DATE AS day;
CREATE VIEW rich AS SELECT name FROM account WHERE balance > 60;

INSERT INTO account (name, balance) VALUES ('ada', 100), ('bo', 50);
INSERT INTO payment (account_id, amount) VALUES (1, 5);
INSERT INTO reading VALUES (9, 2025, E'it\'s; fine');
INSERT INTO remark VALUES ('first');
CREATE MATERIALIZED VIEW remarks AS SELECT count(*) FROM remark;
