import { useState } from "preact/hooks";
import { NARROWEST, type Placed } from "../columns";
import { count, share } from "../format";
import { useQuery } from "../hooks/useQuery";
import type { Filter, Summary } from "../model";
import { chosenBins, type Query, togglingValue, withBins } from "../query";
import type { Source } from "../source";
import { CellText } from "./parts";

interface Props {
  source: Source;
  path: string;
  placed: Placed;
  query: Query;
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
          {column.name || '""'}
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
      <div class="fnb-caption" title={error ?? (value?.sampled && `Sampled: ${value.sampled}`)}>
        {value ? `${share(value.nulls, value.rows)} null` : error ? "no summary" : "…"}
        {value?.sampled && " · sampled"}
      </div>
      <div class="fnb-resize" onPointerDown={resize} />
    </>
  );
}

interface ChartProps {
  summary: Summary;
  name: string;
  filters: Filter[];
  onFilters(filters: Filter[]): void;
}

function Bins({ summary: { bins = [], edges = [] }, name, filters, onFilters }: ChartProps) {
  const [drag, setDrag] = useState<[number, number]>();
  const ordered = (a: number, b: number): [number, number] => [Math.min(a, b), Math.max(a, b)];
  const own = filters.filter((rule) => rule.column === name);
  const chosen = drag ? ordered(...drag) : chosenBins(own, edges);
  const tallest = Math.max(...bins);

  function binAt({ currentTarget, clientX }: PointerEvent): number {
    const { left, width } = (currentTarget as HTMLElement).getBoundingClientRect();
    const bin = Math.floor(((clientX - left) / width) * bins.length);
    return Math.max(0, Math.min(bins.length - 1, bin));
  }

  return (
    <div
      class="fnb-bins"
      role="img"
      aria-label={`Histogram from ${edges[0]} to ${edges.at(-1)}`}
      onPointerDown={(event) => {
        if (event.button) return;
        event.currentTarget.setPointerCapture(event.pointerId);
        setDrag([binAt(event), binAt(event)]);
      }}
      onPointerMove={(event) => drag && setDrag([drag[0], binAt(event)])}
      onPointerUp={(event) =>
        drag && onFilters(withBins(filters, name, edges, ordered(drag[0], binAt(event))))
      }
      onLostPointerCapture={() => setDrag(undefined)}
    >
      {bins.map((bin, index) => (
        <span
          class={chosen && (index < chosen[0] || index > chosen[1]) ? "fnb-unchosen" : ""}
          title={`${edges[index]} to ${edges[index + 1]}: ${count(bin)}`}
          style={{ "--share": bin ? `${Math.max(6, (100 * bin) / tallest)}%` : "0%" }}
        />
      ))}
    </div>
  );
}

function Top({ summary: { top = [], values = [], rows }, name, filters, onFilters }: ChartProps) {
  const isChosen = (text?: string) =>
    filters.some((rule) => rule.column === name && rule.operator === "=" && rule.text === text);
  return (
    <>
      {top.map(([text, times], index) => (
        <button
          type="button"
          class="fnb-top"
          tabIndex={-1}
          title={`${text}: ${count(times)}`}
          aria-pressed={isChosen(values[index])}
          style={{ "--share": `${(100 * times) / rows}%` }}
          onClick={() => onFilters(togglingValue(filters, name, values[index] ?? text))}
        >
          <span>
            <CellText cell={text} />
          </span>
          <span>{share(times, rows)}</span>
        </button>
      ))}
    </>
  );
}
