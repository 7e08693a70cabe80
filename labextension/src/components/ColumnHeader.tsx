import { useEffect, useRef, useState } from "preact/hooks";
import { count, share } from "../format";
import { useQuery } from "../hooks/useQuery";
import type { Column, Sort, Summary } from "../model";
import type { Source } from "../source";
import { CellText } from "./parts";

interface Props {
  source: Source;
  path: string;
  column: Column;
  sort?: Sort;
  onSort(sort?: Sort): void;
}

/** Ascending, then descending, then as stored. */
function nextSort(name: string, sort?: Sort): Sort | undefined {
  if (sort?.column !== name) return { column: name, descending: false };
  return sort.descending ? undefined : { column: name, descending: true };
}

export function ColumnHeader({ source, path, column, sort, onSort }: Props) {
  const element = useRef<HTMLDivElement>(null);
  const [wasSeen, setWasSeen] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => {
      if (entries.some((entry) => entry.isIntersecting)) setWasSeen(true);
    });
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  const request = wasSeen ? ({ op: "summary", path, column: column.name } as const) : null;
  const { value: summary, error } = useQuery<Summary>(source, request, true);
  const order =
    sort?.column === column.name ? (sort.descending ? "descending" : "ascending") : "none";

  return (
    <div role="columnheader" aria-sort={order} ref={element}>
      <button type="button" title={column.name} onClick={() => onSort(nextSort(column.name, sort))}>
        {column.name}
      </button>
      <div class="fnb-type" title={column.type}>
        {column.type}
      </div>
      <div class="fnb-chart">{summary && <Chart summary={summary} />}</div>
      <div class="fnb-caption" title={error ?? (summary?.sampled && `Sampled: ${summary.sampled}`)}>
        {summary ? `${share(summary.nulls, summary.rows)} null` : error ? "no summary" : "…"}
        {summary?.sampled && " · sampled"}
      </div>
    </div>
  );
}

function Chart({ summary: { bins, range, top, rows } }: { summary: Summary }) {
  if (bins && range) {
    const tallest = Math.max(...bins);
    const label = `Histogram from ${range[0]} to ${range[1]}`;
    return (
      <div class="fnb-bins" role="img" aria-label={label} title={label}>
        {bins.map((bin) => (
          <span style={{ height: bin ? `${Math.max(6, (100 * bin) / tallest)}%` : 0 }} />
        ))}
      </div>
    );
  }
  return (
    <>
      {top?.map(([value, times]) => (
        <div
          class="fnb-top"
          title={`${value}: ${count(times)}`}
          style={{ "--share": `${(100 * times) / rows}%` }}
        >
          <span>
            <CellText cell={value} />
          </span>
          <span>{share(times, rows)}</span>
        </div>
      ))}
    </>
  );
}
