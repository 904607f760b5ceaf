// What the page uses of status.json (report.rs, figures.rs, state.rs) and history.json (board.rs).

interface Status {
  name: string;
  host: {
    pid: number;
    role: string;
    phase: string;
    uptime_seconds: number;
    unhealthy: string | null;
    committed_txid: number | null;
    restoring: { left: number } | null;
    cpu: number;
    memory_bytes: number;
  };
  verdict: { kind: string; component: string | null; text: string; advice: string | null };
  spouts: Record<string, Spout>;
  bolts: Record<string, Bolt>;
  sinks: Record<string, Sink>;
  hops: Record<string, { writer: string; topic: string; lag: number | null }>;
  edges: Edge[];
  errors: Incident[];
}

interface Spread {
  mean: number;
  p50: number;
  p99: number;
}

interface Processes {
  cpu: number;
  memory_bytes: number;
  tasks: { task: number; state: string; busy: number }[];
  metrics: Record<string, OwnMetric>;
}

type OwnMetric = { counter: number } | { gauge: Record<string, number> } | { histogram: Spread | null };

interface Spout extends Processes {
  rate: number;
  read: number;
  failed: number;
  dead: number;
  skewed: number;
  pending: number;
  state: string;
  lag: number | null;
  lag_seconds: number | null;
  complete_latency_ms: Spread | null;
  end_to_end_latency_ms: Spread | null;
  oldest: { record: string; age_seconds: number; whereabouts: string } | null;
  partitions: Partition[];
}

interface Partition {
  name: string;
  topic: string;
  partition: number | null;
  finished_to: number | null;
  end: number | null;
  lag: number | null;
  lag_seconds: number | null;
}

interface Bolt extends Processes {
  rate: number;
  failed: number;
  restarts: number;
  parallelism: number;
  concurrency: number;
  auto_parallelism: boolean;
  auto_concurrency: boolean;
  handler_ms: Spread | null;
  queue_ms: number | null;
  queued: number;
  busy: number;
  built_in: boolean;
  state: BoltState | null;
}

interface BoltState {
  kind: string;
  keys: number | null;
  bytes: number | null;
  open: number | null;
  watermark_ms: number | null;
  held_by: { spout: string; partition: string } | null;
  late: number;
  lag_needed: string | null;
}

interface Sink {
  rate: number;
  written: number;
  write_ms: number | null;
  queued: number;
  unanswered: number;
}

interface Edge {
  from: string;
  to: string;
  stream: string;
  grouping: string;
  rate: number;
  queue_full: number;
}

interface Incident {
  component: string;
  task: number | null;
  age_seconds: number;
  times: number;
  gist: string;
  text: string;
}

interface Point {
  time_ms: number;
  rate: number;
  p50_ms: number | null;
  p99_ms: number | null;
  lag: number | null;
}
