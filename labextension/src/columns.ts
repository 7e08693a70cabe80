// Where the grid's columns lie. Only those in sight are drawn, and only those near it are read.

import { type Column, PAGE_COLUMNS, type Page } from "./model";

export const CHARACTER_WIDTH = 7.3;
export const NARROWEST = 70;
export const MOST_PINNED = 8;
const PINNED_SHARE = 0.5;
const BLOCK = 16;

export interface Placed {
  column: Column;
  /** Among all columns, with the pinned ones first. */
  index: number;
  left: number;
  width: number;
  isPinned: boolean;
}

/** Widths come from the first page and the footer, so that columns hold still while scrolling. */
function naturalWidth(column: Column, page: Page): number {
  const index = page.columns.indexOf(column.name);
  const cells = index < 0 ? [] : page.rows.map((row) => row[index]);
  const texts = [`${column.name}     `, column.min, column.max, ...cells];
  const longest = Math.max(...texts.map((text) => text?.length ?? 0));
  const least = column.kind === "number" || column.kind === "bool" ? 116 : 156; // for its summary
  return Math.round(Math.min(Math.max(longest * CHARACTER_WIDTH + 20, least), 300));
}

export function place(
  columns: Column[],
  pinned: string[],
  widths: Map<string, number>,
  page: Page,
  gutter: number,
  room: number,
): Placed[] {
  const first = pinned.flatMap((name) => columns.find((column) => column.name === name) ?? []);
  const widthOf = (column: Column) => widths.get(column.name) ?? naturalWidth(column, page);
  // Pinned columns narrow to leave room for the others, and those that still do not fit scroll.
  const forPinned = Math.max(NARROWEST, (room - gutter) * PINNED_SHARE);
  const held = first.slice(0, Math.floor(forPinned / NARROWEST));
  const isTight = held.reduce((sum, column) => sum + widthOf(column), 0) > forPinned;
  let widest = isTight ? Math.floor(forPinned / held.length) : Infinity;
  let right = gutter;
  return [...first, ...columns.filter((column) => !first.includes(column))].map((column, index) => {
    const isPinned = index < held.length;
    if (index === held.length) widest = Math.max(NARROWEST, room - right);
    const isResized = !isPinned && widths.has(column.name);
    const width = Math.min(widthOf(column), isResized ? Infinity : widest);
    right += width;
    return { column, index, left: right - width, width, isPinned };
  });
}

export function inSight(placed: Placed[], scrollLeft: number, room: number): Placed[] {
  return placed.filter(
    ({ left, width, isPinned }) =>
      isPinned || (left + width > scrollLeft - 200 && left < scrollLeft + room + 200),
  );
}

/** The columns to read for those in sight. They change by blocks, and so seldom. */
export function namesToRead(placed: Placed[], seen: Placed[]): string[] {
  const pinned = seen.filter(({ isPinned }) => isPinned);
  const start = Math.floor((seen[pinned.length]?.index ?? 0) / BLOCK) * BLOCK;
  const near = placed.length <= PAGE_COLUMNS ? placed : [...pinned, ...placed.slice(start)];
  return [...new Set(near.map(({ column }) => column.name))].slice(0, PAGE_COLUMNS).sort();
}

/** How far to scroll for a column to be whole, and not under the pinned ones. */
export function revealing(placed: Placed[], index: number, scrollLeft: number, room: number) {
  const target = placed[index];
  const covered = placed.find(({ isPinned }) => !isPinned)?.left ?? 0;
  if (!target || target.isPinned) return scrollLeft;
  return Math.min(Math.max(scrollLeft, target.left + target.width - room), target.left - covered);
}
