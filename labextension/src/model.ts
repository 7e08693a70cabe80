// Written by scripts/write_model.py from flyte_nb.view.model, which explains it.

export const VIEW_VERSION = 1;

export const MIME_TYPE = "application/vnd.flyte-nb.literal+json";

export const PAGE_ROWS = 32;

export const PAGE_COLUMNS = 64;

export const PAGE_CHILDREN = 100;

export const CHART_WIDTH = 600;

export const CHART_HEIGHT = 100;

export type Cell = string | null;

export type Bar = [string, string, number, number];

export type Tone = "good" | "bad" | "unsure";

export type Period = [string, string, number, number];

export interface Column {
  name: string;
  type: string;
  kind: string;
  kept: boolean;
  declared?: string;
  mismatch?: boolean;
  nulls?: number;
  min?: string;
  max?: string;
  bytes?: number;
  isIndex?: boolean;
}

export interface Table {
  columns: Column[];
  columnCount: number;
  rowCount: number | null;
  shown: string[];
  rows: (string | null)[][];
  bare?: boolean;
}

export interface Chart {
  title: string;
  line?: string;
  area?: string;
  gaps?: string;
  x: [string, string];
  y: [string, string];
  spark: string;
}

export interface Picture {
  uri: string;
  label: string;
  crisp: boolean;
}

export interface Box {
  label: string;
  name: string;
  path: string;
  tone: "good" | "bad" | "unsure";
  detail: string;
  parent?: number;
  unfolded?: boolean;
  count?: number;
  reused?: boolean;
  mark?: "cause" | "stuck" | "path";
  periods?: [string, string, number, number][];
}

export interface Link {
  source: number;
  target: number;
  label: string;
  path: string;
  isGuess?: boolean;
  marked?: boolean;
}

export interface Diagram {
  boxes: Box[];
  links: Link[];
  note: string;
  isPartial: boolean;
  started?: string;
  seconds?: number;
}

export interface Node {
  name: string;
  path: string;
  kind: string;
  type: string;
  preview: string;
  count?: number;
  opens?: boolean;
  unfolded?: boolean;
  tone?: "good" | "bad" | "unsure";
  children?: Node[];
  facts?: [string, string][];
  notes?: string[];
  text?: string;
  table?: Table;
  charts?: Chart[];
  bars?: [string, string, number, number][];
  pictures?: Picture[];
  diagram?: Diagram;
  place?: string;
  needsFetch?: boolean;
  offers?: [string, string][];
}

export interface View {
  version: number;
  root: Node;
}

export interface Page {
  columns: string[];
  rows: (string | null)[][];
  numbers: number[];
  total: number;
  paths?: string[];
  marked?: string[][];
}

export interface Gallery {
  pictures: Picture[];
  steps: string[];
  count: number;
}

export interface Passage {
  text: string;
  start: number;
  end: number;
}

export interface Detail {
  node: Node;
  raw?: string;
  literalType?: string;
  text?: string;
  gap?: [number, number];
  ending?: string;
  html?: string;
  gallery?: Gallery;
  index?: string;
  isSlice?: boolean;
  remark?: string;
  members?: Node[];
  page?: Page;
}

export interface Opening {
  root: Node;
  detail: Detail;
}

export interface Children {
  children: Node[];
  offset: number;
  count: number;
}

export interface Matches {
  matches: Node[];
  seen: number;
  done: boolean;
  capped: boolean;
  skipped: string;
}

export interface Summary {
  rows: number;
  nulls: number;
  sampled?: string;
  bins?: number[];
  range?: [string, string];
  edges?: string[];
  distinct?: number;
  top?: [string, number][];
  values?: string[];
}

export interface Row {
  fields: Node[];
}

export interface WholeCell {
  text: string | null;
}

export interface Code {
  code: string;
}

export interface Sort {
  column: string;
  descending: boolean;
}

export interface Filter {
  column: string;
  operator: string;
  text: string;
}

export type Done = Record<never, never>;

export interface Refusal {
  error: string;
  field?: string;
}

export interface Replies {
  open: Opening;
  children: Children;
  detail: Detail;
  search: Matches;
  rows: Page;
  summary: Summary;
  row: Row;
  cell: WholeCell;
  gallery: Gallery;
  passage: Passage;
  code: Code;
  diagram: Diagram;
  fetch: Done;
}

export interface NodeRequest {
  path?: string;
}

export interface GridQuery {
  sort?: Sort[];
  filters?: Filter[];
  search?: string;
}

export interface ChildrenRequest {
  path?: string;
  offset?: number;
  toward?: string;
}

export interface SearchRequest {
  text: string;
  resume?: boolean;
}

export interface RowsRequest {
  path?: string;
  sort?: Sort[];
  filters?: Filter[];
  search?: string;
  columns?: string[];
  offset?: number;
}

export interface SummaryRequest {
  path?: string;
  sort?: Sort[];
  filters?: Filter[];
  search?: string;
  column: string;
}

export interface RowRequest {
  path?: string;
  number: number;
}

export interface CellRequest {
  path?: string;
  number: number;
  column: string;
}

export interface GalleryRequest {
  path?: string;
  offset?: number;
}

export interface PassageRequest {
  path?: string;
  start: number;
  end: number;
  backwards?: boolean;
}

export interface CodeRequest {
  path?: string;
  sort?: Sort[];
  filters?: Filter[];
  search?: string;
  columns?: string[];
}

export interface Requests {
  open: NodeRequest;
  children: ChildrenRequest;
  detail: NodeRequest;
  search: SearchRequest;
  rows: RowsRequest;
  summary: SummaryRequest;
  row: RowRequest;
  cell: CellRequest;
  gallery: GalleryRequest;
  passage: PassageRequest;
  code: CodeRequest;
  diagram: NodeRequest;
  fetch: NodeRequest;
}
