// Written by scripts/write_model.py from flyte_nb.view.model, which explains it.

export const VIEW_VERSION = 1;

export const MIME_TYPE = "application/vnd.flyte-nb.literal+json";

export const PAGE_ROWS = 32;

export const PAGE_COLUMNS = 64;

export type Cell = string | null;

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
}

export interface Table {
  columns: Column[];
  columnCount: number;
  rowCount: number | null;
  shown: string[];
  rows: (string | null)[][];
  bare?: boolean;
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
  needsFetch?: boolean;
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
}

export interface Detail {
  node: Node;
  raw?: string;
  literalType?: string;
  text?: string;
  image?: string;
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
  count: number;
}

export interface Matches {
  matches: Node[];
  seen: number;
  done: boolean;
  capped: boolean;
}

export interface Summary {
  rows: number;
  nulls: number;
  sampled?: string;
  bins?: number[];
  range?: [string, string];
  top?: [string, number][];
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

export type Done = Record<string, never>;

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
  code: Code;
  fetch: Done;
}
