// What a column holds, drawn in its header. Pressing on a part filters by it.

import { useState } from "preact/hooks";
import { count, endsOf, share } from "../format";
import type { Filter, Summary } from "../model";
import { chosenBins, togglingValue, withBins } from "../query";
import { CellText } from "./parts";

interface ChartProps {
  summary: Summary;
  name: string;
  filters: Filter[];
  onFilters(filters: Filter[]): void;
}

export function Bins({ summary: { bins = [], edges = [] }, name, filters, onFilters }: ChartProps) {
  const [drag, setDrag] = useState<[number, number]>();
  const [hovered, setHovered] = useState<number>();
  const ordered = (a: number, b: number): [number, number] => [Math.min(a, b), Math.max(a, b)];
  const own = filters.filter((rule) => rule.column === name);
  const chosen = drag ? ordered(...drag) : chosenBins(own, edges);
  // The labels are of the bins under the pointer, or else of all.
  const [from, to] = drag ? ordered(...drag) : [hovered ?? 0, hovered ?? bins.length - 1];
  const tallest = Math.max(...bins);

  function binAt({ currentTarget, clientX }: PointerEvent): number {
    const { left, width } = (currentTarget as HTMLElement).getBoundingClientRect();
    const bin = Math.floor(((clientX - left) / width) * bins.length);
    return Math.max(0, Math.min(bins.length - 1, bin));
  }

  return (
    <>
      <div
        class="fnb-bins"
        role="img"
        aria-label={`Histogram from ${edges[0]} to ${edges.at(-1)}`}
        onPointerDown={(event) => {
          if (event.button) return;
          event.currentTarget.setPointerCapture(event.pointerId);
          setDrag([binAt(event), binAt(event)]);
        }}
        onPointerMove={(event) => {
          setHovered(binAt(event));
          if (drag) setDrag([drag[0], binAt(event)]);
        }}
        onPointerUp={(event) =>
          drag && onFilters(withBins(filters, name, edges, ordered(drag[0], binAt(event))))
        }
        onPointerLeave={() => setHovered(undefined)}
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
      <div class="fnb-axis" aria-hidden="true">
        {endsOf(edges[from] ?? "", edges[to + 1] ?? "").map((end) => (
          <span title={end}>{end}</span>
        ))}
      </div>
    </>
  );
}

export function Top({
  summary: { top = [], values = [], rows },
  name,
  filters,
  onFilters,
}: ChartProps) {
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
