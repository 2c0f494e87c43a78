// What analysis/src/view answers.

export interface GivenRun {
  name: string;
  /** Its variant, if it is in the sweep. */
  label: string | null;
  /** The newest first. */
  snapshots: string[];
  /** The one that a command would read. */
  opened: string | null;
}

export interface Status {
  /** It rises when the inputs have changed. There is none until the first read is done. */
  edition: number | null;
  reading: { stage: string; share: number } | null;
  /** Why the inputs cannot be read just now. */
  trouble: string | null;
  runs: GivenRun[];
  /** These two are as on the command line. */
  base: number | null;
  filter: Record<string, string>;
}

/** What the page is about. Runs go by their place in `Status.runs`. */
export interface Choice {
  edition: number | null;
  run: number;
  snapshot: string | null;
  base: number | null;
  /** The conditions that differ from the command line's. */
  filter: Record<string, string>;
}
