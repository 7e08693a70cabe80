import { useMemo, useState } from "preact/hooks";
import { count, share, size } from "../format";
import type { Column, GridQuery, Page, Table } from "../model";
import type { Source } from "../source";
import { ColumnsTable } from "./ColumnsTable";
import { FilterBar } from "./FilterBar";
import { Grid } from "./Grid";
import { SearchBox } from "./parts";

interface Props {
  source: Source;
  path: string;
  table: Table;
  firstPage: Page;
  showsColumns: boolean;
  /** Empty means those that the Literal itself keeps. */
  ticked: string[];
  query: GridQuery;
  onTicked(names: string[]): void;
  onQuery(query: GridQuery): void;
  onOpen(path: string): void;
  opensOnClick: boolean;
}

/** An index is in every projection. */
export function projectionOf(table: Table, ticked: string[]): Column[] {
  const own = new Map(table.columns.filter((c) => !c.isIndex).map((c) => [c.name, c]));
  const chosen = ticked.flatMap((name) => own.get(name) ?? []);
  if (!chosen.length) return table.columns.filter(({ kept }) => kept);
  return [...table.columns.filter(({ isIndex }) => isIndex), ...chosen];
}

export function Dataset({ table, showsColumns, ticked, onTicked, ...grid }: Props) {
  const [wanted, setWanted] = useState<{ name: string }>();
  const [text, setText] = useState("");
  const projected = useMemo(() => projectionOf(table, ticked), [table, JSON.stringify(ticked)]);
  const own = table.columns.filter(({ isIndex }) => !isIndex);
  const listed = own.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()));
  const namesOf = (columns: Column[]) => columns.map(({ name }) => name);

  function tick(name: string, isTicked: boolean) {
    onTicked(namesOf(own.filter((c) => (c.name === name ? isTicked : projected.includes(c)))));
  }

  return (
    <div class={`fnb-dataset ${showsColumns ? "fnb-projecting" : ""}`}>
      {showsColumns ? (
        <>
          <div class="fnb-bar">
            <SearchBox label="Search columns" text={text} onText={setText} />
            <button type="button" onClick={() => onTicked(namesOf(listed))}>
              {text ? "Only these" : "All"}
            </button>
            <button type="button" onClick={() => onTicked(namesOf(listed.slice(0, 1)))}>
              First only
            </button>
            <span role="status">{savings(table, projected)}</span>
          </div>
          <div class="fnb-scroll">
            <ColumnsTable
              columns={listed}
              ticked={namesOf(projected.filter(({ isIndex }) => !isIndex))}
              onTick={tick}
            />
          </div>
        </>
      ) : (
        <FilterBar
          columns={table.columns}
          shown={projected}
          query={grid.query}
          onQuery={grid.onQuery}
          onFind={(name) => setWanted({ name })}
        />
      )}
      <Grid {...grid} columns={projected} wanted={wanted} />
    </div>
  );
}

export function savings(table: Table, projected: Column[]): string {
  const bytesOf = (columns: Column[]) => columns.reduce((sum, { bytes = 0 }) => sum + bytes, 0);
  const [all, read] = [bytesOf(table.columns), bytesOf(projected)];
  const kept = `${count(projected.filter((c) => !c.isIndex).length)} of ${count(table.columnCount)} columns`;
  if (!all) return `${kept}. This format is read whole, whatever the projection.`;
  const scope = table.rowCount === null ? " in the first parts" : "";
  return `${kept}: reads ${size(read)} of ${size(all)}${scope}, saving ${size(all - read)} (${share(all - read, all)}).`;
}
