// The JSON that the page reads. tests/browser/api-types.js generates "taskloom-api" from the OpenAPI document.

declare const dagre: typeof import("@dagrejs/dagre");

interface JSON {
  rawJSON(text: string): unknown;
  isRawJSON(value: unknown): boolean;
}

type Approval = import("taskloom-api").Approval;
type Evidence = import("taskloom-api").Evidence;
type Forecast = import("taskloom-api").Forecast;
type Question = import("taskloom-api").Question;
type RunStatus = import("taskloom-api").RunStatus;
type RunSummary = import("taskloom-api").RunSummary;
type Step = import("taskloom-api").Step;
type TaskReport = import("taskloom-api").TaskReport;
type TaskStatus = import("taskloom-api").TaskStatus;
type Undone = import("taskloom-api").Undone;
type Usage = import("taskloom-api").Usage;
/** The DOM has taken the name `Report`. */
type RunReport = import("taskloom-api").Report;
type PlanInput = import("taskloom-api").Input;

// What the page's own routes give. They are no part of the API.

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
  undo(): Promise<Undone[]>;
  followUp(goal: string): Promise<void>;
}
