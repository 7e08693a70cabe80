// Written by scripts/write_model.py from flyte_nb.view.resolver_model, which explains it.

export interface Mapping {
  source: string;
  target: string;
  prefix: boolean;
}

export interface Row {
  mapping: Mapping;
  status: string;
  detail: string;
}

export interface Miss {
  uri: string;
  place: string;
  why: string;
  remedy: Mapping | null;
}

export interface ResolverTable {
  rows: Row[];
  misses: Miss[];
}

export interface Exported {
  text: string;
}

export interface Imported {
  count: number;
}

export interface Existence {
  exists: boolean;
}

export interface Resolution {
  resolved?: string;
  why: string;
}

export type Changed = Record<string, never>;

export interface ResolverReplies {
  add: Changed;
  remove: Changed;
  export: Exported;
  import: Imported;
  exists: Existence;
  try: Resolution;
}
