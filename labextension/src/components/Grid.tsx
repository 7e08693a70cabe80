import { useEffect, useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { copyText } from "../clipboard";
import {
  CHARACTER_WIDTH,
  inSight,
  MOST_PINNED,
  NARROWEST,
  namesToRead,
  type Placed,
  place,
  revealing,
} from "../columns";
import { count } from "../format";
import { useAction } from "../hooks/useAction";
import { usePages } from "../hooks/usePages";
import type { Column, GridQuery, Page, WholeCell } from "../model";
import { nextSort, togglingValue } from "../query";
import { ROW_HEIGHT, Track } from "../scrolling";
import type { Source } from "../source";
import { ColumnHeader } from "./ColumnHeader";
import { GridFooter } from "./GridFooter";
import { CellText } from "./parts";
import { RowPanel } from "./RowPanel";

const HEADER_HEIGHT = 100;
const HEADER = -1; // its number as a row
const RESIZE_STEP = 40;

interface Props {
  source: Source;
  path: string;
  columns: Column[];
  query: GridQuery;
  firstPage: Page;
  /** Each new one is brought into sight. */
  wanted?: { name: string };
  onQuery(query: GridQuery): void;
  onOpen(path: string): void;
  /** Whether a click on a cell opens what its row stands for, and not the row. */
  opensOnClick: boolean;
}

/** A scrolling window onto all of a table's rows and columns. */
export function Grid({ source, path, columns, query, firstPage, wanted, ...props }: Props) {
  const { onQuery, onOpen, opensOnClick } = props;
  const viewport = useRef<HTMLDivElement>(null);
  const cursorId = `fnb-${useId()}-${useMemo(Math.random, [])}`;
  const [room, setRoom] = useState({ width: 1000, height: 360 });
  const [top, setTop] = useState(0);
  const [left, setLeft] = useState(0);
  const [cursor, setCursor] = useState<{ row: number; name: string }>();
  const [showsRow, setShowsRow] = useState(false);
  const [widths, setWidths] = useState(new Map<string, number>());
  const [pinned, setPinned] = useState<string[]>([]);
  const copying = useAction();
  const filtering = useAction();

  const { sort = [], filters = [], search = "" } = query;
  const highest = firstPage.total + (firstPage.numbers[0] ?? 0); // a slice starts at its place
  const gutter = Math.round(count(highest).length * CHARACTER_WIDTH + 16);
  const placed = useMemo(
    () => place(columns, pinned, widths, firstPage, gutter, room.width),
    [columns, pinned, widths, firstPage, gutter, room.width],
  );
  const seen = inSight(placed, left, room.width);
  const names = namesToRead(placed, seen);
  const isNarrowed = filters.length > 0 || search !== "";
  const isAsOpened =
    !isNarrowed && !sort.length && names.every((name) => firstPage.columns.includes(name));
  const visible = Math.max(1, Math.floor((room.height - HEADER_HEIGHT) / ROW_HEIGHT));
  const request = { op: "rows", path, columns: names, sort, filters, search } as const;
  const pages = usePages(source, request, top, top + visible, isAsOpened ? firstPage : undefined);
  const total = pages.total ?? firstPage.total;
  const track = new Track(total, visible);
  const first = track.clamp(top);
  const at = placed.find(({ column }) => column.name === cursor?.name);
  const chosen = cursor && pages.rowAt(cursor.row);

  useEffect(() => {
    const observer = new ResizeObserver(() => {
      const { clientWidth: width = 0, clientHeight: height = 0 } = viewport.current ?? {};
      if (height) setRoom({ width, height });
    });
    if (viewport.current) observer.observe(viewport.current);
    return () => observer.disconnect();
  }, []);

  // A new order starts from its top.
  useLayoutEffect(() => {
    scrollTo(0);
    setCursor((old) => old && { ...old, row: HEADER });
    copying.reset();
  }, [JSON.stringify([sort, filters, search])]);

  useLayoutEffect(() => {
    if (!wanted) return;
    setCursor({ row: HEADER, name: wanted.name });
    viewport.current?.focus({ preventScroll: true });
  }, [wanted]);

  useLayoutEffect(() => {
    const element = viewport.current;
    if (!(element && cursor && at)) return;
    element.scrollLeft = revealing(placed, at.index, element.scrollLeft, room.width);
    setLeft(element.scrollLeft);
    if (cursor.row < 0) return;
    scrollTo(Math.min(cursor.row, Math.max(first, cursor.row - visible + 1)));
  }, [cursor, at?.index, room]);

  function scrollTo(row: number) {
    setTop(track.clamp(row));
    if (viewport.current) viewport.current.scrollTop = track.offsetOf(track.clamp(row));
  }

  function onScroll({ currentTarget }: { currentTarget: HTMLElement }) {
    // One pixel of a compressed track spans several rows, so our own scrolling must not round.
    const isOurs = Math.abs(currentTarget.scrollTop - track.offsetOf(first)) <= 1;
    if (!isOurs) setTop(track.rowAt(currentTarget.scrollTop));
    setLeft(currentTarget.scrollLeft);
  }

  function onWheel(event: WheelEvent) {
    if (!track.isCompressed || Math.abs(event.deltaY) <= Math.abs(event.deltaX)) return;
    event.preventDefault();
    scrollTo(first + Math.sign(event.deltaY) * Math.ceil(Math.abs(event.deltaY) / ROW_HEIGHT));
  }

  const sortBy = (name: string, adding: boolean) =>
    onQuery({ ...query, sort: nextSort(sort, name, adding) });
  const resize = (name: string, width: number) =>
    setWidths((all) => new Map(all).set(name, Math.max(NARROWEST, width)));
  const togglePin = (name: string) =>
    setPinned(
      pinned.includes(name)
        ? pinned.filter((other) => other !== name)
        : [...pinned, name].slice(-MOST_PINNED),
    );
  const wholeCell = async (number: number, column: string) =>
    (await source.ask<WholeCell>({ op: "cell", path, number, column })).text;
  const copyCell = (number: number, column: string) =>
    copying.run(async () => copyText((await wholeCell(number, column)) ?? ""));

  async function filterBy(number: number, column: string) {
    const text = await wholeCell(number, column);
    const isNull = [...filters, { column, operator: "null", text: "" }];
    onQuery({ ...query, filters: text === null ? isNull : togglingValue(filters, column, text) });
  }

  function actionFor(event: KeyboardEvent): (() => unknown) | undefined {
    const { row, name } = cursor ?? { row: first, name: placed[0]?.column.name ?? "" };
    const index = at?.index ?? 0;
    const go = (toRow: number, toIndex: number) => () => {
      const target = placed[Math.max(0, Math.min(placed.length - 1, toIndex))];
      const within = Math.max(HEADER, Math.min(total - 1, toRow));
      if (target) setCursor({ row: within, name: target.column.name });
      copying.reset();
      filtering.reset();
    };
    const widen = (by: number) => at && (() => resize(name, at.width + by));
    if (event.ctrlKey || event.metaKey) {
      const sideways = { ArrowLeft: go(row, 0), ArrowRight: go(row, placed.length) }[event.key];
      return event.key === "c" && chosen ? () => copyCell(chosen.number, name) : sideways;
    }
    const toggleRow = () =>
      (showsRow || opensOnClick) && chosen?.path ? onOpen(chosen.path) : setShowsRow(true);
    return {
      ArrowDown: go(cursor ? row + 1 : row, index),
      ArrowUp: go(row - 1, index),
      ArrowRight: event.shiftKey ? widen(RESIZE_STEP) : go(row, index + 1),
      ArrowLeft: event.shiftKey ? widen(-RESIZE_STEP) : go(row, index - 1),
      PageDown: go(row + visible, index),
      PageUp: go(Math.max(0, row - visible), index),
      Home: go(0, index),
      End: go(total - 1, index),
      Enter: row === HEADER ? () => sortBy(name, event.shiftKey) : toggleRow,
      Escape: () => setShowsRow(false),
      p: () => togglePin(name),
      "=": chosen && (() => filtering.run(() => filterBy(chosen.number, name))),
    }[event.key];
  }

  function onKeyDown(event: KeyboardEvent) {
    const action = event.target === viewport.current && actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  }

  /** What a cell of any row needs to stand in its column. */
  function cell(row: number, { column, index, left, width, isPinned }: Placed, order: number) {
    const before = seen[order - 1];
    const isCursor = cursor?.row === row && cursor.name === column.name;
    const skipped = left - (before ? before.left + before.width : gutter);
    return {
      "aria-colindex": index + 2,
      "aria-selected": isCursor,
      "data-pinned": isPinned || undefined,
      id: isCursor ? cursorId : undefined,
      style: { width, marginLeft: skipped, left: isPinned ? left : undefined },
    };
  }

  const shown = Math.min(visible + 1, total - first);
  const rows = Array.from({ length: shown }, (_, offset) => first + offset);
  const isLoading = !pages.error && (pages.isStale || rows.some((row) => !pages.rowAt(row)));
  const isCursorDrawn =
    at && seen.includes(at) && cursor && (cursor.row === HEADER || rows.includes(cursor.row));
  const last = placed.at(-1);

  return (
    <>
      <div class="fnb-grid-area">
        <div
          class="fnb-grid"
          role="grid"
          aria-label="Rows"
          aria-rowcount={total + 1}
          aria-colcount={columns.length + 1}
          aria-busy={isLoading}
          aria-activedescendant={isCursorDrawn ? cursorId : undefined}
          tabIndex={0}
          ref={viewport}
          onScroll={onScroll}
          onWheel={onWheel}
          onKeyDown={onKeyDown}
          onClick={() => viewport.current?.focus({ preventScroll: true })}
        >
          <div
            style={{ height: room.height + track.length, width: last && last.left + last.width }}
          >
            <div class="fnb-window" style={{ height: room.height, "--gutter": `${gutter}px` }}>
              <div role="row" aria-rowindex={1} class="fnb-head" style={{ height: HEADER_HEIGHT }}>
                <div class="fnb-gutter" role="presentation" />
                {seen.map((one, order) => {
                  const { name } = one.column;
                  const rule = sort.find(({ column }) => column === name);
                  const direction = rule?.descending ? "descending" : "ascending";
                  return (
                    <div
                      key={name}
                      role="columnheader"
                      aria-sort={rule ? direction : "none"}
                      {...cell(HEADER, one, order)}
                    >
                      <ColumnHeader
                        {...{ source, path, query }}
                        placed={one}
                        onSort={(adding) => sortBy(name, adding)}
                        onFilters={(changed) => onQuery({ ...query, filters: changed })}
                        onPin={() => togglePin(name)}
                        onResize={(width) => resize(name, width)}
                      />
                    </div>
                  );
                })}
              </div>
              {rows.map((row) => {
                const { cellOf, number, path: opened, marked } = pages.rowAt(row) ?? {};
                return (
                  <div
                    role="row"
                    aria-rowindex={row + 2}
                    key={row}
                    class={`${pages.isStale ? "fnb-stale" : ""} ${row === cursor?.row ? "fnb-current" : ""}`}
                    style={{ height: ROW_HEIGHT }}
                  >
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
                    {seen.map((one, order) => {
                      const { name, kind, isIndex } = one.column;
                      const text = cellOf?.(name);
                      return (
                        <div
                          key={name}
                          role="gridcell"
                          class={`${kind === "number" ? "fnb-number" : ""} ${isIndex ? "fnb-name" : ""}`}
                          title={text ?? undefined}
                          data-marked={marked?.includes(name) || undefined}
                          aria-description={marked?.includes(name) ? "marked" : undefined}
                          onClick={() => {
                            if (opened && opensOnClick) return onOpen(opened);
                            setCursor({ row, name });
                            setShowsRow(true);
                            copying.reset();
                          }}
                          onDblClick={() => opened && onOpen(opened)}
                          {...cell(row, one, order)}
                        >
                          {text !== undefined && <CellText cell={text} kind={kind} />}
                        </div>
                      );
                    })}
                  </div>
                );
              })}
            </div>
          </div>
        </div>
        {showsRow && chosen && (
          <RowPanel
            {...{ source, path }}
            number={chosen.number}
            current={cursor.name}
            onCopy={(name) => copyCell(chosen.number, name)}
            onOpen={chosen.path === undefined ? undefined : () => onOpen(chosen.path ?? "")}
            onClose={() => {
              setShowsRow(false);
              viewport.current?.focus({ preventScroll: true });
            }}
          />
        )}
      </div>
      <GridFooter
        pages={pages}
        outOf={isNarrowed ? firstPage.total : undefined}
        said={
          filtering.error ??
          copying.error ??
          (copying.isDone ? "Copied the whole cell." : undefined)
        }
        focus={cursor && (cursor.row === HEADER ? "header" : "cell")}
      />
    </>
  );
}
