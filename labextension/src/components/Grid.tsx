import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { count, counted } from "../format";
import { usePages } from "../hooks/usePages";
import type { Column, Filter, Page, Sort } from "../model";
import { ROW_HEIGHT, Track } from "../scrolling";
import type { Source } from "../source";
import { ColumnHeader } from "./ColumnHeader";
import { CellText, Pending } from "./parts";

const HEADER_HEIGHT = 100;
const CHARACTER_WIDTH = 7.3;

interface Props {
  source: Source;
  path: string;
  columns: Column[];
  filters: Filter[];
  firstPage: Page;
  onOpen(path: string): void;
}

/** Widths come from the first page and the footer, so that columns hold still while scrolling. */
function widthOf(column: Column, page: Page): number {
  const index = page.columns.indexOf(column.name);
  const texts = [`${column.name}  `, column.min, column.max, ...page.rows.map((row) => row[index])];
  const longest = Math.max(...texts.map((text) => text?.length ?? 0));
  return Math.round(Math.min(Math.max(longest * CHARACTER_WIDTH + 20, 116), 300));
}

/** A scrolling window onto all of a dataset's rows. */
export function Grid({ source, path, columns, filters, firstPage, onOpen }: Props) {
  const viewport = useRef<HTMLDivElement>(null);
  const [height, setHeight] = useState(360);
  const [sort, setSort] = useState<Sort>();
  const [top, setTop] = useState(0);
  const [cursor, setCursor] = useState<{ row: number; column: number }>();

  const names = columns.map(({ name }) => name);
  const isAsOpened = !sort && !filters.length && names.join("\n") === firstPage.columns.join("\n");
  const visible = Math.max(1, Math.floor((height - HEADER_HEIGHT) / ROW_HEIGHT));
  const query = { op: "rows", path, columns: names, sort, filters } as const;
  const pages = usePages(source, query, top, top + visible, isAsOpened ? firstPage : undefined);
  const total = pages.total ?? firstPage.total;
  const track = new Track(total, visible);
  const first = track.clamp(top);

  useEffect(() => {
    const observer = new ResizeObserver(() => setHeight(viewport.current?.clientHeight || 360));
    if (viewport.current) observer.observe(viewport.current);
    return () => observer.disconnect();
  }, []);

  // A new order starts from its top.
  useLayoutEffect(() => {
    scrollTo(0);
    setCursor(undefined);
  }, [sort, filters]);

  useLayoutEffect(() => {
    const cell = viewport.current?.querySelector<HTMLElement>('[aria-selected="true"]');
    if (cursor && cell && viewport.current) revealSideways(viewport.current, cell);
  }, [cursor]);

  function scrollTo(row: number) {
    setTop(track.clamp(row));
    if (viewport.current) viewport.current.scrollTop = track.offsetOf(track.clamp(row));
  }

  function onScroll({ currentTarget }: { currentTarget: HTMLElement }) {
    // One pixel of a compressed track spans several rows, so our own scrolling must not round.
    const isOurs = Math.abs(currentTarget.scrollTop - track.offsetOf(first)) <= 1;
    if (!isOurs) setTop(track.rowAt(currentTarget.scrollTop));
  }

  function onWheel(event: WheelEvent) {
    if (!track.isCompressed || Math.abs(event.deltaY) <= Math.abs(event.deltaX)) return;
    event.preventDefault();
    scrollTo(first + Math.sign(event.deltaY) * Math.ceil(Math.abs(event.deltaY) / ROW_HEIGHT));
  }

  function onKeyDown(event: KeyboardEvent) {
    const { row, column } = cursor ?? { row: first, column: 0 };
    const opened = event.key === "Enter" && cursor && pages.rowAt(row)?.path;
    if (opened) return onOpen(opened);
    const moves: Record<string, [number, number]> = {
      ArrowDown: [cursor ? row + 1 : row, column],
      ArrowUp: [row - 1, column],
      ArrowRight: [row, column + 1],
      ArrowLeft: [row, column - 1],
      PageDown: [row + visible, column],
      PageUp: [row - visible, column],
      Home: [0, column],
      End: [total - 1, column],
    };
    const move = moves[event.key];
    if (!move) return;
    event.preventDefault();
    const next = {
      row: Math.max(0, Math.min(total - 1, move[0])),
      column: Math.max(0, Math.min(columns.length - 1, move[1])),
    };
    setCursor(next);
    scrollTo(Math.min(next.row, Math.max(first, next.row - visible + 1)));
  }

  const shown = pages.error ? 0 : Math.min(visible + 1, total - first);
  const rows = Array.from({ length: shown }, (_, offset) => first + offset);
  const gutter = count(firstPage.total).length * CHARACTER_WIDTH + 16;
  const widths = [gutter, ...columns.map((column) => widthOf(column, firstPage))];
  const isLoading =
    !pages.error && (pages.total === undefined || rows.some((r) => !pages.rowAt(r)));
  const underCursor = cursor && pages.rowAt(cursor.row)?.cells?.[cursor.column];

  return (
    <>
      <div
        class="fnb-grid"
        role="grid"
        aria-label="Rows"
        aria-rowcount={total + 1}
        aria-colcount={columns.length + 1}
        aria-busy={isLoading}
        tabIndex={0}
        ref={viewport}
        onScroll={onScroll}
        onWheel={onWheel}
        onKeyDown={onKeyDown}
        style={{ "--columns": widths.map((width) => `${width}px`).join(" ") }}
      >
        <div style={{ height: height + track.length }}>
          <div class="fnb-window" style={{ height }}>
            <div role="row" aria-rowindex={1} class="fnb-head" style={{ height: HEADER_HEIGHT }}>
              <div class="fnb-gutter" role="presentation" />
              {columns.map((column) => (
                <ColumnHeader
                  key={column.name}
                  {...{ source, path, column, sort }}
                  onSort={setSort}
                />
              ))}
            </div>
            {rows.map((row) => {
              const { cells, number, path: opened } = pages.rowAt(row) ?? {};
              return (
                <div role="row" aria-rowindex={row + 2} key={row} style={{ height: ROW_HEIGHT }}>
                  <div role="rowheader" class="fnb-gutter">
                    {number !== undefined && !opened && count(number)}
                    {number !== undefined && opened && (
                      <button
                        type="button"
                        tabIndex={-1}
                        title={`Open ${opened}`}
                        onClick={() => onOpen(opened)}
                      >
                        {count(number)}
                      </button>
                    )}
                  </div>
                  {columns.map(({ kind }, column) => (
                    <div
                      role="gridcell"
                      class={kind === "number" ? "fnb-number" : ""}
                      title={cells?.[column] ?? undefined}
                      aria-selected={cursor?.row === row && cursor.column === column}
                      onClick={() => setCursor({ row, column })}
                      onDblClick={() => opened && onOpen(opened)}
                    >
                      {cells && <CellText cell={cells[column] ?? null} kind={kind} />}
                    </div>
                  ))}
                </div>
              );
            })}
          </div>
        </div>
      </div>
      {pages.error ? (
        <Pending error={pages.error} />
      ) : (
        <p class="fnb-status fnb-footer" role="status">
          <span>
            {pages.total === undefined ? "Loading…" : counted(total, "row")}
            {filters.length > 0 && pages.total !== undefined && ` of ${count(firstPage.total)}`}
          </span>
          {cursor && underCursor !== undefined && (
            <samp>
              {names[cursor.column]}: <CellText cell={underCursor} />
            </samp>
          )}
        </p>
      )}
    </>
  );
}

function revealSideways(viewport: HTMLElement, cell: HTMLElement) {
  const gutter = cell.parentElement?.firstElementChild?.clientWidth ?? 0;
  const leftmost = cell.offsetLeft + cell.offsetWidth - viewport.clientWidth;
  viewport.scrollLeft = Math.min(Math.max(viewport.scrollLeft, leftmost), cell.offsetLeft - gutter);
}
