// Mirrors flyte_nb/view/model.py and the replies of flyte_nb/view/queries.py.
// Every value arrives as exact text: JavaScript's numbers would round an int64.

export const MIME_TYPE = "application/vnd.flyte-nb.literal+json";
export const VIEW_VERSION = 1;
export const PAGE_ROWS = 32;
export const PAGE_COLUMNS = 64;

export type Cell = string | null;

export interface Column {
  name: string;
  type: string;
  kind: "number" | "text" | "time" | "bool" | "other";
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
  rows: Cell[][];
}

export interface Node {
  name: string;
  path: string;
  kind: string;
  type: string;
  preview: string;
  count?: number;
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
  rows: Cell[][];
  numbers: number[];
  total: number;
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

export interface Summary {
  rows: number;
  nulls: number;
  sampled?: string;
  bins?: number[];
  range?: [string, string];
  top?: [string, number][];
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

export interface Matches {
  matches: Node[];
  seen: number;
  done: boolean;
  capped: boolean;
}

export interface Mapping {
  source: string;
  target: string;
  prefix: boolean;
}

export interface ResolverTable {
  mappings: Mapping[];
  misses: { uri: string; place: string; why: string; likely?: string }[];
}
