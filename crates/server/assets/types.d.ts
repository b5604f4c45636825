// The JSON that the page reads, as the Rust types of the same names serialise it.

declare const dagre: typeof import("@dagrejs/dagre");

interface JSON {
  rawJSON(text: string): unknown;
  isRawJSON(value: unknown): boolean;
}

type TaskStatus = "pending" | "running" | "waiting" | "completed" | "failed" | "skipped" | "cancelled";
type RunStatus = "running" | "completed" | "partial" | "failed" | "paused" | "interrupted" | "cancelled";

interface Usage {
  model_calls: number;
  input_tokens: number;
  output_tokens: number;
  cached_tokens: number;
  cost_usd: number | null;
  estimated: boolean;
}

interface TaskReport {
  id: string;
  status: TaskStatus;
  output: unknown;
  error: string | null;
  reused: boolean;
  instruction: string;
  depends_on: string[];
  item_of: string | null;
  tool_calls: Record<string, number>;
  unverified: boolean;
  usage: Usage;
  started_ms: number | null;
  finished_ms: number | null;
  item: unknown;
  redone_because: string | null;
  evidence: Evidence[];
  agent: string | null;
  parent: string | null;
  failed_attempts: string[];
}

interface Evidence {
  field: string;
  quote: string;
  file: string | null;
  page: number | null;
}

interface Question {
  id: string;
  task: string;
  question: string;
  options: string[];
}

interface Approval {
  id: string;
  task: string;
  tool: string;
  preview: string;
  outcome_unknown: boolean;
  losses?: string[];
}

interface RunSummary {
  run_id: string;
  status: RunStatus;
  goal: string;
  started_ms: number;
}

/** Rust's `Report`, a name that the DOM has taken. */
interface RunReport extends RunSummary {
  answer: string | null;
  error: string | null;
  tasks: TaskReport[];
  approvals: Approval[];
  usage: Usage;
  usage_by_role: Record<string, Usage>;
  saved: Usage;
  warnings: string[];
  finished_ms: number | null;
  active_ms: number;
  rerun_of: string | null;
  files: { path: string }[];
  projected: Usage | null;
  questions: Question[];
  usage_by_agent: Record<string, Usage>;
  denials: { task: string; tool: string; reason: string }[];
  pauses: [number, number][];
}

interface ListedRun extends RunSummary {
  waits: boolean;
}

interface Pulse {
  run_id: string;
  status: RunStatus;
  position: number;
  delay: string | null;
}

interface Results {
  answer: Markup | null;
  files: ChangedFile[];
  comparison: Comparison | null;
}

interface ChangedFile {
  path: string;
  diff: string;
  is_kept: boolean;
}

interface Difference {
  before: unknown;
  after: unknown;
}

interface Comparison {
  answer: Difference | null;
  tasks: (Difference & { task: string; item: unknown })[];
}

interface Forecast {
  task: string;
  prospect: "reuse" | "redo" | "depends";
  reason: string;
}

interface PlanInput {
  description?: string;
  default?: unknown;
}

type Step =
  | { type: "prompt"; text: string }
  | { type: "reply"; text: string; calls: { name: string }[]; usage: Usage }
  | { type: "failure"; error: string }
  | { type: "image"; image: { name: string; media_type: string; base64: string } }
  | { type: "tool"; tool: string; arguments: string; result: string; ok: boolean };

type Markup = string | { tag: keyof HTMLElementTagNameMap; attributes?: Record<string, string>; children: Markup[] };

/** Where a view gets its data, and what it may do with the run. */
interface Host {
  steps(task: string): Promise<Step[]>;
  /** For each task with a tool call that holds the words, that call. */
  calls(words: string): Promise<Map<string, string>>;
  rows(task: string, format: "csv" | "xlsx"): Promise<Blob>;
  file(path: string): Promise<Blob>;
  /** A report file has none. */
  controls?: Controls;
  /** When a report file was written. */
  snapshotMs?: number;
  /** Ends the view's work. */
  signal?: AbortSignal;
}

interface Controls {
  /** Where a proposed rerun is shown. */
  panel: HTMLElement;
  proposeRerun(force: string[]): Promise<void>;
  decide(approval: Approval, decision: "approve" | "deny", reason: string): Promise<void>;
  answer(question: Question, answer: string): Promise<void>;
  steer(command: "cancel" | "resume"): Promise<void>;
  undo(): Promise<{ path: string; refused: string | null }[]>;
  followUp(goal: string): Promise<void>;
}
