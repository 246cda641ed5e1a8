CREATE TYPE invoice_status AS ENUM ('open', 'paid', 'void');

CREATE TABLE customer (
    id text PRIMARY KEY,
    email text NOT NULL UNIQUE,
    credit numeric(12, 2) NOT NULL DEFAULT 0
);

CREATE TABLE invoice (
    number text PRIMARY KEY,
    customer_id text NOT NULL REFERENCES customer,
    status invoice_status NOT NULL DEFAULT 'paid',
    total numeric(12, 2) NOT NULL,
    lines jsonb NOT NULL DEFAULT '[]'
);

CREATE TABLE credit_note (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    invoice_number text NOT NULL REFERENCES invoice,
    amount numeric(12, 2) NOT NULL CHECK (amount > 0),
    idempotency_key text UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE ticket (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    invoice_number text NOT NULL,
    note text NOT NULL
);

CREATE TABLE outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    recipient text NOT NULL,
    body text NOT NULL
);

CREATE FUNCTION add_credit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE customer SET credit = credit + NEW.amount
    WHERE id = (SELECT customer_id FROM invoice WHERE number = NEW.invoice_number);
    RETURN NEW;
END $$;

CREATE TRIGGER add_credit AFTER INSERT ON credit_note FOR EACH ROW EXECUTE FUNCTION add_credit();
