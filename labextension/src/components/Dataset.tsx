import { useState } from "preact/hooks";
import { count, share, size } from "../format";
import { type Column, type Filter, PAGE_COLUMNS, type Page, type Table } from "../model";
import type { Source } from "../source";
import { ColumnsTable } from "./ColumnsTable";
import { FilterBar } from "./FilterBar";
import { Grid } from "./Grid";

interface Props {
  source: Source;
  path: string;
  table: Table;
  firstPage: Page;
  showsColumns: boolean;
  /** Empty means those that the Literal itself keeps. */
  ticked: string[];
  onTicked(names: string[]): void;
  onOpen(path: string): void;
}

export function projectionOf(table: Table, ticked: string[]): Column[] {
  const chosen = ticked.flatMap(
    (name) => table.columns.find((column) => column.name === name) ?? [],
  );
  return chosen.length ? chosen : table.columns.filter(({ kept }) => kept);
}

export function Dataset({
  source,
  path,
  table,
  firstPage,
  showsColumns,
  ticked,
  onTicked,
  onOpen,
}: Props) {
  const [filters, setFilters] = useState<Filter[]>([]);
  const [wantedStart, setStart] = useState(0);
  const projected = projectionOf(table, ticked);
  const start = wantedStart < projected.length ? wantedStart : 0;
  const columns = projected.slice(start, start + PAGE_COLUMNS);

  function tick(name: string, isTicked: boolean) {
    const keeps = (column: Column) =>
      column.name === name ? isTicked : projected.includes(column);
    onTicked(table.columns.filter(keeps).map((column) => column.name));
  }

  return (
    <div class={`fnb-dataset ${showsColumns ? "fnb-projecting" : ""}`}>
      {showsColumns ? (
        <>
          <div class="fnb-bar">
            <button type="button" onClick={() => onTicked(table.columns.map(({ name }) => name))}>
              All
            </button>
            <button
              type="button"
              onClick={() => onTicked(table.columns.slice(0, 1).map(({ name }) => name))}
            >
              First only
            </button>
            <span role="status">{savings(table, projected)}</span>
          </div>
          <div class="fnb-scroll">
            <ColumnsTable
              columns={table.columns}
              ticked={projected.map(({ name }) => name)}
              onTick={tick}
            />
          </div>
        </>
      ) : (
        <FilterBar columns={table.columns} filters={filters} onFilters={setFilters} />
      )}
      {projected.length > PAGE_COLUMNS && (
        <div class="fnb-bar">
          <button type="button" disabled={!start} onClick={() => setStart(start - PAGE_COLUMNS)}>
            Previous columns
          </button>
          <span>
            {count(start + 1)}–{count(start + columns.length)} of {count(projected.length)}
          </span>
          <button
            type="button"
            disabled={start + PAGE_COLUMNS >= projected.length}
            onClick={() => setStart(start + PAGE_COLUMNS)}
          >
            Next columns
          </button>
        </div>
      )}
      <Grid {...{ source, path, columns, filters, firstPage, onOpen }} />
    </div>
  );
}

export function savings(table: Table, projected: Column[]): string {
  const bytesOf = (columns: Column[]) => columns.reduce((sum, { bytes = 0 }) => sum + bytes, 0);
  const [all, read] = [bytesOf(table.columns), bytesOf(projected)];
  const kept = `${count(projected.length)} of ${count(table.columnCount)} columns`;
  if (!all) return `${kept}. This format is read whole, whatever the projection.`;
  const scope = table.rowCount === null ? " in the first parts" : "";
  return `${kept}: reads ${size(read)} of ${size(all)}${scope}, saving ${size(all - read)} (${share(all - read, all)}).`;
}
