// The answers of analysis/src/lanes, and what the timeline makes of them. Times are in nanoseconds on the axis.

export type Band =
  | "steps" | "ranges" | "calls" | "gaps" | "device" | "typical" | "cube" | "vector" | "blocks" | "cores" | "loss" | "path";

export type BarKind =
  | "step" | "slow_step" | "superkernel" | "node" | "wait" | "kernel" | "gap" | "communication" | "idle"
  | "between_steps" | "unknown" | "lost" | "unrecorded" | "range" | "call";

export interface Stretch { from: number; to: number }
export interface StepName { rank: number; model: string; step: number }
export interface ViewQuestion extends Stretch { ranks: number[]; open: number | null; width: number }
export interface LaneHead { rank: number; group: number; complete: boolean }
export interface Place extends StepName, Stretch { why: string }

export interface Outline {
  length: number;
  alignment: string | null;
  ranks: LaneHead[];
  has_host: boolean;
  lacks_anchors: boolean;
  places: Place[];
  filed: ViewQuestion;
}

export interface Cause extends StepName, Stretch { text: string; stands_out: boolean; is_of_one_rank: boolean; launch: string | null }

export interface Step extends StepName, Stretch {
  is_whole: boolean;
  period_ns: number | null;
  duration_ns: number;
  typical_period_ns: number | null;
  typical_duration_ns: number | null;
  cause: Cause | null;
  previous: StepName | null;
  next: StepName | null;
  filed: ViewQuestion[];
}

export interface Label { kind: BarKind; name: string }
export interface Limits { finest_ns: number; nodes_ns: number; cores_ns: number }

export type PackedBar = [
  start: number, duration: number, label: number, count: number, flags: number,
  typical: number | null, number?: number | null, launch?: string | null,
];

export interface PackedLane {
  rank: number;
  limits: Limits;
  labels: Label[];
  rows: { band: Band; track: number; name: string; bars: PackedBar[] }[];
}

export interface PathAnswer { joined_ranks: number; ranks: [number, number][]; lanes: PackedLane[] }

export interface Bar extends Stretch {
  label: Label;
  count: number;
  isPartial: boolean;
  isBeside: boolean;
  typical: number | null;
  number: number | null;
  launch: string | null;
}

export interface Row { band: Band; track: number; name: string; bars: Bar[] }

/** One rank's part of one answer. */
export interface Sheet extends Stretch {
  key: string;
  pixel: number;
  isOpen: boolean;
  /** It has steps and no launches. */
  isCoarse: boolean;
  limits: Limits;
  rows: Row[];
}

/** The part of the view that one sheet fills. Without a sheet, nothing is known of it. */
export interface Patch extends Stretch { sheet: Sheet | null }

/** A row's place on the screen, over a part of the view. */
export interface Slot extends Stretch { rank: number; row: Row; top: number; height: number; isFolded: boolean }

export interface Caption { text: string; top: number; height: number }

/** A lane as it is drawn. Its own top is 0 for its slots and captions. */
export interface LaneLayout {
  head: LaneHead;
  isOpen: boolean;
  top: number;
  height: number;
  slots: Slot[];
  captions: Caption[];
  unknown: Stretch[];
  /** Where the path runs, and the bounds of the device's bars. */
  pathTop: number;
  deviceTop: number;
}

export interface Hit { rank: number; row: Row; bar: Bar }
