-- For SQLite and PostgreSQL alike. The key makes a replayed event overwrite its own row.

CREATE TABLE IF NOT EXISTS stg_kafka_gobblin_compaction (
  dataset         VARCHAR(255) NOT NULL,
  partition_name  VARCHAR(100) NOT NULL,
  event_time      TIMESTAMP(3) NOT NULL,
  cluster         VARCHAR(100),
  project         VARCHAR(100),
  job             VARCHAR(100),
  execution       BIGINT,
  context_name    VARCHAR(255),
  context_id      VARCHAR(100),
  record_count    BIGINT,
  dedupe_status   VARCHAR(20),
  PRIMARY KEY (dataset, partition_name, event_time)
);

CREATE TABLE IF NOT EXISTS stg_kafka_gobblin_lumos (
  dataset         VARCHAR(255) NOT NULL,
  partition_name  VARCHAR(100) NOT NULL,
  event_time      TIMESTAMP(3) NOT NULL,
  cluster         VARCHAR(100),
  project         VARCHAR(100),
  job             VARCHAR(100),
  execution       BIGINT,
  context_name    VARCHAR(255),
  context_id      VARCHAR(100),
  event_name      VARCHAR(30),
  flow            VARCHAR(100),
  source_database VARCHAR(100),
  source_table    VARCHAR(100),
  colo            VARCHAR(100),
  directory       VARCHAR(255),
  job_type        VARCHAR(30),
  is_full         BOOLEAN,
  record_count    BIGINT,
  drop_time       TIMESTAMP(3),
  origin_time     TIMESTAMP(6),
  partition_time  TIMESTAMP(3),
  scn             BIGINT,
  PRIMARY KEY (dataset, partition_name, event_time)
);

CREATE TABLE IF NOT EXISTS stg_kafka_gobblin_distcp (
  dataset         VARCHAR(255) NOT NULL,
  partition_name  VARCHAR(100) NOT NULL,
  event_time      TIMESTAMP(3) NOT NULL,
  cluster         VARCHAR(100),
  project         VARCHAR(100),
  job             VARCHAR(100),
  execution       BIGINT,
  context_name    VARCHAR(255),
  context_id      VARCHAR(100),
  flow            VARCHAR(100),
  job_name        VARCHAR(100),
  job_id          VARCHAR(100),
  publisher       VARCHAR(255),
  upstream_time   TIMESTAMP(3),
  origin_time     TIMESTAMP(3),
  partition_time  TIMESTAMP(0),
  PRIMARY KEY (dataset, partition_name, event_time)
);
