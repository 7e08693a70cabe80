import { NARROWEST, type Placed } from "../columns";
import { count, share } from "../format";
import { useQuery } from "../hooks/useQuery";
import type { Filter, GridQuery, Summary } from "../model";
import type { Source } from "../source";
import { Bins, Top } from "./ColumnCharts";
import { LongName } from "./parts";

interface Props {
  source: Source;
  path: string;
  placed: Placed;
  query: GridQuery;
  onSort(adding: boolean): void;
  onFilters(filters: Filter[]): void;
  onPin(): void;
  onResize(width: number): void;
}

/** Inside a header cell. The grid has keys for all that the pointer does here but drag a range. */
export function ColumnHeader({ source, path, placed, query, ...on }: Props) {
  const { column, isPinned, width } = placed;
  const { sort = [], filters = [], search } = query;
  // Its own filters are left out, so that another range or value can still be chosen.
  const others = filters.filter((rule) => rule.column !== column.name);
  const request = { op: "summary", path, column: column.name, filters: others, search } as const;
  const { value, latest: summary, error } = useQuery<Summary>(source, request, true);
  const { distinct = 0, top = [] } = value ?? {};
  const rank = sort.findIndex((rule) => rule.column === column.name);

  function resize(start: PointerEvent) {
    const handle = start.currentTarget as HTMLElement;
    handle.setPointerCapture(start.pointerId);
    handle.onpointermove = (move) =>
      on.onResize(Math.max(NARROWEST, Math.round(width + move.clientX - start.clientX)));
    handle.onlostpointercapture = () => {
      handle.onpointermove = null;
    };
  }

  return (
    <>
      <div class="fnb-head-line">
        <button
          type="button"
          class="fnb-sort"
          tabIndex={-1}
          title={column.name}
          data-rank={sort.length > 1 && rank >= 0 ? rank + 1 : ""}
          onClick={(event) => on.onSort(event.shiftKey)}
        >
          <LongName text={column.name || '""'} />
        </button>
        <button
          type="button"
          class="fnb-pin"
          tabIndex={-1}
          aria-label={`Pin ${column.name}`}
          aria-pressed={isPinned}
          title={isPinned ? "Unpin" : "Pin"}
          onClick={on.onPin}
        />
      </div>
      <div class="fnb-type" title={column.type}>
        {column.isIndex && "index · "}
        {column.type}
      </div>
      <div class={`fnb-chart ${value ? "" : "fnb-stale"}`}>
        {summary?.bins ? (
          <Bins {...{ summary, filters }} name={column.name} onFilters={on.onFilters} />
        ) : (
          summary && <Top {...{ summary, filters }} name={column.name} onFilters={on.onFilters} />
        )}
      </div>
      <div class="fnb-caption" title={error ?? (value && inFull(value))}>
        {value?.sampled && "sampled · "}
        {value ? nullsIn(value) : error ? "no summary" : "…"}
        {distinct > top.length && ` · ${count(distinct)} distinct`}
      </div>
      <div class="fnb-resize" onPointerDown={resize} />
    </>
  );
}

function nullsIn({ nulls, rows }: Summary): string {
  return rows ? `${share(nulls, rows)} null` : "no rows";
}

function inFull({ nulls, rows, distinct, sampled }: Summary): string {
  const lines = [
    sampled && `Sampled: ${sampled}`,
    `${count(nulls)} of ${count(rows)} are null or NaN`,
    distinct && `${count(distinct)} distinct among the others`,
  ];
  return lines.filter(Boolean).join("\n");
}
