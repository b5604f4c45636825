// The JSON that the page reads. tests/browser/api-types.js generates "taskloom-api" from the OpenAPI document.

declare const dagre: typeof import("@dagrejs/dagre");

interface JSON {
  rawJSON(text: string): unknown;
  isRawJSON(value: unknown): boolean;
}

type Accuracy = import("taskloom-api").Accuracy;
type Cell = import("taskloom-api").Cell;
type CellId = import("taskloom-api").CellId;
type CellStatus = import("taskloom-api").CellStatus;
type CellVerdict = Pick<import("taskloom-api").CellVerdict, "action"> & { value?: unknown; quote?: string };
type Column = import("taskloom-api").Column;
type TableReview = import("taskloom-api").TableReview;
type Approval = import("taskloom-api").Approval;
type Evidence = import("taskloom-api").Evidence;
type FolderFile = import("taskloom-api").FolderFile;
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
type ToldMemory = import("taskloom-api").ToldMemory;
type PlanInput = import("taskloom-api").Input;

/** A reused task is changed if its output is not that of the run which this one repeats. */
type RunTask = TaskReport & { is_changed?: boolean };

// What the page's own routes give. They are no part of the API.

interface ListedRun extends RunSummary {
  waits: boolean;
}

interface Pulse {
  run_id: string;
  status: RunStatus;
  position: number;
  delay: string | null;
  /** The newest run of all. */
  newest: string | null;
}

interface Results {
  answer: Markup | null;
  files: ChangedFile[];
  comparison: Comparison | null;
  tables: TableOutline[];
  answers: GivenAnswer[];
  forgotten: string[];
  /** The newest later run of the same work. */
  newer: string | null;
}

interface TableOutline {
  task: string;
  columns: Column[];
  has_many_rows: boolean;
}

interface TableCells {
  cells: Cell[];
  review: TableReview;
}

interface GivenAnswer extends Question {
  answer: string;
}

/** Words to mark in a document. */
interface Lookup {
  item: string;
  words: string;
  is_quote: boolean;
  /** Where they are said to be. */
  page: number | null;
}

interface MarkedText {
  /** A part with a `place` is that occurrence of the words. */
  pages: { number: number | null; parts: { text: string; place?: number }[] }[];
  places: number;
}

interface MarkedPage {
  image: import("taskloom-api").Image;
  /** For each occurrence, its lines' edges as shares of the page. */
  marks: Record<"left" | "top" | "right" | "bottom", number>[][];
}

/** What a rerun is to do otherwise. */
interface Wish {
  change?: string;
  column?: [task: string, column: object];
  force?: string[];
  answers?: Record<string, string>;
}

interface Proposal {
  plan: object | null;
  diff: string | null;
  forecasts: Forecast[];
  /** The input of each task that is an item. */
  items: Record<string, string>;
  estimate: { low: Usage; high: Usage };
}

type UndoOutlook = "would_delete" | "would_restore" | "would_leave" | "as_before" | "deleted" | "restored";

interface ChangedFile {
  path: string;
  /** Null if a rerun found it in place. */
  diff: string | null;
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
  cells(task: string): Promise<TableCells>;
  text(task: string, lookup: Lookup): Promise<MarkedText>;
  /** A report file has none, and of a document's text only what stands around the quotes. */
  picture?(task: string, page: number, lookup: Lookup): Promise<MarkedPage>;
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
  /** Where a change is asked for. */
  change: { element: HTMLElement; update(report: RunReport, tables: TableOutline[]): void };
  proposeRerun(wish: Wish, run?: string): Promise<void>;
  decideCell(task: string, cell: CellId, verdict: CellVerdict): Promise<Cell>;
  undoOutlook(): Promise<[string, UndoOutlook][]>;
  decide(approval: Approval, decision: "approve" | "deny", reason: string): Promise<void>;
  answer(question: Question, answer: string): Promise<void>;
  steer(command: "cancel" | "resume"): Promise<void>;
  undo(): Promise<Undone[]>;
  /** Gives the ids of all of the run's memories that are gone. */
  forget(memory: string): Promise<string[]>;
  followUp(goal: string): Promise<void>;
}
