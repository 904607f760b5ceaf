CREATE TABLE IF NOT EXISTS addresses (
    address VARCHAR(254) PRIMARY KEY,
    domain VARCHAR(254) NOT NULL,
    first_leak TEXT NOT NULL
);
