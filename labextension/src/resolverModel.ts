// Written by scripts/write_model.py from flyte_nb.view.resolver_model, which explains it.

export interface Mapping {
  source: string;
  target: string;
  prefix: boolean;
}

export interface MappingRow {
  mapping: Mapping;
  status: string;
  detail: string;
}

export interface MissRow {
  uri: string;
  place: string;
  why: string;
  remedy: Mapping | null;
}

export interface ResolverTable {
  rows: MappingRow[];
  misses: MissRow[];
}

export interface Exported {
  text: string;
}

export interface Imported {
  count: number;
  replaced?: number;
}

export interface Existence {
  exists: boolean;
}

export interface Resolution {
  resolved?: string;
  why: string;
}

export type Changed = Record<never, never>;

export interface ResolverReplies {
  add: Changed;
  remove: Changed;
  export: Exported;
  import: Imported;
  exists: Existence;
  try: Resolution;
}

export interface AddRequest {
  source: string;
  target: string;
  prefix: boolean;
  replaces?: Mapping;
}

export interface TextRequest {
  text: string;
}

export interface ExistsRequest {
  target: string;
}

export interface TryRequest {
  uri: string;
}

export interface ResolverRequests {
  add: AddRequest;
  remove: Mapping;
  export: Changed;
  import: TextRequest;
  exists: ExistsRequest;
  try: TryRequest;
}
