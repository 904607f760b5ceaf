-- For the source and the replica, in SQLite and PostgreSQL alike.
CREATE TABLE IF NOT EXISTS customers (
  id         INTEGER PRIMARY KEY,
  handle     VARCHAR(40) NOT NULL,
  balance    NUMERIC(12, 2) NOT NULL,
  notes      TEXT,
  joined     DATE,
  updated_at TIMESTAMP NOT NULL
);
