// What the grid is asked to show, and the changes that a click or a drag makes to it.

import type { Filter, Sort } from "./model";

const BOUNDS = ["<", "<=", ">", ">="];

/** Ascending, then descending, then not at all. With `adding`, the other columns stay. */
export function nextSort(sort: Sort[], column: string, adding: boolean): Sort[] {
  const own = sort.find((rule) => rule.column === column);
  const next = own?.descending ? [] : [{ column, descending: Boolean(own) }];
  if (!adding) return next;
  return own ? sort.flatMap((rule) => (rule === own ? next : rule)) : [...sort, ...next];
}

/** Keeps the rows in bins `from` to `to` of a histogram, in place of any earlier range. */
export function withBins(
  filters: Filter[],
  column: string,
  edges: string[],
  [from, to]: [number, number],
): Filter[] {
  const others = filters.filter(
    (rule) => rule.column !== column || !BOUNDS.includes(rule.operator),
  );
  const isLast = to === edges.length - 2;
  return [
    ...others,
    { column, operator: ">=", text: edges[from] ?? "" },
    { column, operator: isLast ? "<=" : "<", text: edges[to + 1] ?? "" },
  ];
}

/** The bins that `withBins` chose, if it did. */
export function chosenBins(filters: Filter[], edges: string[]): [number, number] | undefined {
  const textOf = (...operators: string[]) =>
    filters.find((rule) => operators.includes(rule.operator))?.text ?? "";
  const from = edges.indexOf(textOf(">="));
  const end = textOf("<=") === edges.at(-1) ? edges.length - 1 : edges.indexOf(textOf("<"));
  return from >= 0 && end > from ? [from, end - 1] : undefined;
}

/** Keeps the rows with this value, or lets all in again if that is so already. */
export function togglingValue(filters: Filter[], column: string, text: string): Filter[] {
  const isOwn = (rule: Filter) => rule.column === column && rule.operator === "=";
  const wasChosen = filters.some((rule) => isOwn(rule) && rule.text === text);
  const others = filters.filter((rule) => !isOwn(rule));
  return wasChosen ? others : [...others, { column, operator: "=", text }];
}
