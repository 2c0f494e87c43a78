// The answers that the page asks for. They are made in report/answers.

export interface Times {
  total_ns: number;
  p50_ns: number | null;
  p90_ns: number | null;
  p99_ns: number | null;
  max_ns: number | null;
}

/** A family's operators in order, each with how often it runs in a row. */
export type Operators = [string, number][];

export interface StepName {
  rank: number;
  model: string;
  step: number;
}

/** Something inside a superkernel. `sk` is its name in addresses, and `on` a rank. */
export interface Target {
  sk?: string | null;
  on?: number | null;
  launch?: string | null;
  node?: number | null;
  core?: number | null;
}

// overview

export interface Overview {
  version: string;
  /** The arguments that name the inputs, quoted for a shell. */
  inputs: string;
  /** Where those hold, likewise quoted, unless they hold anywhere. */
  folder: string | null;
  /** As the command's flags. */
  filter: string;
  level: "superkernel" | "kernel";
  socs: string[];
  ranks: number[];
  /** The ranks that the charts over the run show. */
  leading_ranks: number[];
  totals: Record<"records" | "launches" | "partial_launches" | "superkernels" | "models" | "ranges" | "scope_breaks", number>;
  complete: boolean;
  estimated: boolean;
  shares_from_whole_steps: boolean;
  earlier_runs: number;
  setup: { launches: number; total_ns: number } | null;
  losses: { ranks: string; is_shared: boolean; rank: number; message: string; remedy: string }[];
  cautions: { kind: string; message: string }[];
  opening: Opening | null;
  /** Graphs lead, and then what took longest. */
  models: AccountedModel[];
  slowest_steps: SlowStep[];
  first_step: StepName | null;
  findings: Finding[];
  findings_left_out: number;
  slowest: SlowLaunch[];
  first_inside: Target | null;
  /** The launch that the file was saved for. */
  saved_launch: string | null;
  colours: { operators: string[]; families: number[][] };
  rank_families: Operators[];
  collectives: { clock: string; ranks: number; rows: number; sampled: boolean; unmatched: number } | null;
  verdict: Verdicts | null;
  sweep: Sweep | null;
}

export interface Opening {
  title: string;
  is_failure: boolean;
  is_snapshot: boolean;
  quotation: string | null;
  sentences: string[];
  remark: string | null;
  step: StepName | null;
  inside: Target | null;
}

export interface Model extends Times {
  model: string;
  network: string;
  steps: number;
  whole_steps: number;
  left_out_steps: number;
  longest_left_out: { duration_ns: number } | null;
  launches_per_step: number;
  period: Times;
  budget: Record<"compute_ns" | "communication_ns" | "unseen_ns", number>;
}

export interface AccountedModel extends Model {
  account: { steps: number; is_of_periods: boolean; total_ns: number; parts: Part[] } | null;
}

export interface Part {
  kind: string;
  words: string;
  total_ns: number;
  operators: Operators | null;
  inside: Target | null;
}

export interface SlowStep extends StepName {
  excess_ns: number;
  stands_out: boolean;
  may_be_idle: boolean;
  /** It is shown before the reader asks for more. */
  leads: boolean;
  words: string;
  /** The launch that grew. */
  inside: Target | null;
}

export interface Finding {
  kind: string;
  title: string;
  evidence: string;
  advice: string | null;
  stake_per_step_ns: number;
  leads: boolean;
  rank?: number;
  step: StepName | null;
  inside: Target | null;
}

export interface SlowLaunch {
  launch: string;
  step: number;
  duration_ns: number;
  median_ns: number;
  excess_ns: number;
  words: string;
  inside: Target;
}

// verdict

export type Verdict = "regressed" | "beneficial" | "neutral" | "insufficient_evidence";

export interface ComparedTimes {
  count: number;
  min_ns: number | null;
  p50_ns: number | null;
  p90_ns?: number | null;
  max_ns: number | null;
}

export interface Certainty {
  low_ns: number;
  high_ns: number;
}

export interface Change {
  base: ComparedTimes;
  new: ComparedTimes;
  change_ns: number;
  verdict: Verdict;
  certainty?: Certainty | null;
}

export interface StepChange extends Change {
  model: string;
  base_model: string;
  judged: "step_time" | "period";
  step_time: Change;
  period: Change;
  worst_rank: (Change & { rank: number; base_rank: number }) | null;
}

export interface Verdicts {
  headline: { text: string; verdict: Verdict; hides_longer_period: boolean };
  base_path: string;
  base: { complete: boolean };
  new: { complete: boolean };
  steps: StepChange[];
  reasons: string[];
  cautions: string[];
  counts: [Verdict, number][];
  totals: Record<"rows" | "causes" | "changed_nodes" | "pooled" | "unmatched", number>;
}

export interface ComparedRow extends Change {
  /** Its place in the table. */
  row: number;
  name: string;
  family: string;
  operators: Operators;
  shapes: string | null;
  rank: number;
  model: string;
  id: number | null;
  beyond_chance: boolean;
  why: string;
  nodes: NodeChange[];
  all_nodes: number;
  inside: Target | null;
}

export interface NodeChange extends Change {
  id: number;
  operator: string;
  wait: { change_ns: number };
}

/** Rows that say the same of one part of one family. */
export interface AlikeChanges {
  part: string;
  operators: Operators;
  rows: number;
  change_ns: number;
  base_ns: number;
  inside: Target | null;
}

export interface Unmatched {
  side: "base" | "new";
  rank: number;
  model: string;
  name: string;
  reason: string;
}

export interface Sweep {
  base: string;
  variants: Variant[];
  notes: string[];
}

export interface Variant {
  label: string;
  runs: number;
  judged: "step_time" | "period";
  p50_ns: number | null;
  p90_ns: number | null;
  change_ns: number | null;
  certainty: Certainty | null;
  verdict: Verdict;
}

// rows

export interface Page<Row> {
  table: string;
  rows: Row[];
  total: number;
}

export interface ShareRow extends Times {
  name: string;
  share: number;
  count: number;
  counters?: Record<string, number>;
}

export interface FamilyRow extends ShareRow {
  id: string;
  operators: Operators;
  histogram: { from_ns: number; to_ns: number; bins: number[]; beyond: number };
  inside: Target | null;
}

export interface SuperkernelRow extends ShareRow {
  sk: string;
  id: number;
  model: string;
  family: string;
  operators: Operators;
  shapes: string | null;
  setup: boolean;
}

export interface RangeRow extends ShareRow {
  host?: Times & { count: number };
}

export interface ScopeBreak {
  model: string;
  kernels: string;
  reason: string | null;
  count: number;
  cost_per_step_ns: number | null;
  advice: string | null;
}

export interface RankRow {
  rank: number;
  label: string;
  file: string;
  complete: boolean;
  excess_ns: number;
  /** For each of `rank_families`: the typical time, that over the median rank's, and the launches. */
  cells: ([number, number, number] | null)[];
}

export interface CollectiveRow {
  superkernel: number;
  operator: string;
  count: number;
  last_rank: number;
  last_share: number;
  lag: Times;
  max_lag_rank: number;
}

// periods and series

/** Some steps in a row, on all leading ranks. */
export interface PeriodColumn {
  first_step: number;
  last_step: number;
  shortest_ns: number | null;
  /** The step with the longest period. */
  longest: TimedStep | null;
  /** A step that is not whole. */
  left_out: TimedStep | null;
}

export interface TimedStep {
  rank: number;
  step: number;
  /** The period or, without one, the step time. */
  ns: number;
  has_period: boolean;
}

export interface Series {
  rank: number;
  length_ns: number;
  columns: SeriesColumn[];
  /** Each later window's index and place. */
  windows: [number, number][];
}

export interface SeriesColumn {
  launches?: number;
  partial?: number;
  time_ns?: number;
  usual_ns?: number;
  /** The launch that most exceeds its median: its id, time and median. */
  worst?: [string, number, number];
  gap?: boolean;
}

// superkernel, chart and launch

export interface Superkernel extends SuperkernelRow {
  full_name: string;
  core: string | null;
  first_rank: number;
  slowest_rank: number;
  nodes: NodeRow[];
  all_nodes: number;
}

export interface NodeRow extends Times {
  id: number;
  operator: string;
  name: string;
  launches: number;
  wait: Times;
  inner_wait_ns: number;
  own_ns: number;
  overlap_ns: number;
  cube: NodeSide | null;
  vector: NodeSide | null;
  inputs: string[];
  outputs: string[];
}

export interface NodeSide {
  blocks: number;
  imbalance: number;
  straggler: number;
  straggler_share: number;
}

export interface Chart {
  rank: number;
  typical: string;
  slowest: string;
  heat_launches: number;
  heat: HeatRow[];
}

export interface HeatRow {
  node: number;
  operator: string;
  /** Core, kind, mean block time, and that in thousandths of the node's mean block. */
  cells: [number, number, number, number][];
}

export interface Launch {
  id: string;
  sk: string | null;
  rank: number;
  model: string;
  step: number;
  complete: boolean;
  duration_ns: number;
  overlap_ns: number;
  nodes: LaunchNode[];
  all_nodes: number;
  /** Core, kind, node (-1 for the superkernel), start and duration. */
  records: [number, number, number, number, number][];
  task?: { id: number | null; stream: number | null };
}

export interface LaunchNode {
  id: number;
  operator: string;
  start_ns: number;
  duration_ns: number;
  wait_ns: number;
  inner_wait_ns: number;
  cube: LaunchSide | null;
  vector: LaunchSide | null;
}

export interface LaunchSide {
  start_ns: number;
  duration_ns: number;
  inner_wait_ns: number;
  blocks: number;
  imbalance: number;
  straggler: number | null;
}
