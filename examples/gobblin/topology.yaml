name: gobblin
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

x-format: &format
  avro: {schema: GobblinTrackingEvent.avsc}
x-database: &database
  url: ${DATABASE_URL:-sqlite:staging.db}
  key: [dataset, partition_name, event_time]
x-common: &common
  dataset: value.metadata.datasetUrn
  partition_name: value.metadata.partition
  event_time: value.timestamp
  cluster: value.metadata.clusterIdentifier
  project: value.metadata.azkabanProjectName
  job: value.metadata.azkabanJobId
  execution: value.metadata.azkabanExecId
  context_name: value.metadata.metricContextName
  context_id: value.metadata.metricContextID

spouts:
  compactions:
    kafka: {topics: [GobblinTrackingEvent]}
    format: *format
    where: {value.name: CompactionCompleted}
    outputs:
      - *common
      - record_count: value.metadata.recordCount
        dedupe_status: value.metadata.dedupeStatus
    dead_letters: {file: {path: dead-compaction.jsonl}}
  publications:
    kafka: {topics: [GobblinTrackingEvent_lumos]}
    format: *format
    where: {value.name: [DeltaPublished, SnapshotPublished]}
    outputs:
      - *common
      - event_name: value.name
        flow: value.metadata.azkabanFlowId
        source_database: value.metadata.Database
        source_table: value.metadata.Table
        colo: value.metadata.DatasourceColo
        directory: value.metadata.TargetDirectory
        job_type: value.metadata.JobType
        is_full: value.metadata.IsFull
        record_count: value.metadata.recordCount
        drop_time: value.metadata.Dropdate
        origin: value.metadata.originTimestamp
    dead_letters: {file: {path: dead-lumos.jsonl}}
  copies:
    kafka: {topics: [GobblinTrackingEvent_distcp_ng]}
    format: *format
    where: {value.name: DatasetPublished}
    outputs:
      - *common
      - flow: value.metadata.azkabanFlowId
        job_name: value.metadata.jobName
        job_id: value.metadata.jobId
        publisher: value.metadata.class
        upstream_time: value.metadata.upstreamTimestamp
        origin_time: value.metadata.originTimestamp
    dead_letters: {file: {path: dead-distcp.jsonl}}

bolts:
  lumos:
    command: [python3, lumos.py]
    inputs: [publications]
    outputs: [dataset, partition_name, event_time, cluster, project, job, execution, context_name,
              context_id, event_name, flow, source_database, source_table, colo, directory, job_type,
              is_full, record_count, drop_time, origin_time, partition_time, scn]
  distcp:
    command: [python3, distcp.py]
    inputs: [copies]
    outputs: [dataset, partition_name, event_time, cluster, project, job, execution, context_name,
              context_id, flow, job_name, job_id, publisher, upstream_time, origin_time, partition_time]

sinks:
  compaction_table:
    inputs: [compactions]
    sql:
      <<: *database
      table: stg_kafka_gobblin_compaction
      cast: {event_time: epoch_ms}
  lumos_table:
    inputs: [lumos]
    sql:
      <<: *database
      table: stg_kafka_gobblin_lumos
      cast: {event_time: epoch_ms, drop_time: epoch_ms, origin_time: epoch_us, partition_time: epoch_ms}
  distcp_table:
    inputs: [distcp]
    sql:
      <<: *database
      table: stg_kafka_gobblin_distcp
      cast: {event_time: epoch_ms, upstream_time: epoch_ms, origin_time: epoch_ms}
