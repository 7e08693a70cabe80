import { useEffect, useMemo, useReducer } from "preact/hooks";
import { PAGE_ROWS, type Page } from "../model";
import { messageOf, type Request, type Source } from "../source";

const PAGES_KEPT = 64;

interface Store {
  pages: Map<number, Page>;
  total?: number;
  error?: string;
  busy?: boolean;
}

/**
 * The pages that hold rows `first` to `last`. One request is out at a time, and always for what
 * is showing now, so a dragged scrollbar leaves no queue behind.
 */
export function usePages(
  source: Source,
  query: Request<Page>,
  first: number,
  last: number,
  seed?: Page,
) {
  const key = JSON.stringify(query);
  const [, redraw] = useReducer((count: number, _: null) => count + 1, 0);
  // A new query starts a new store.
  const store = useMemo<Store>(
    () => ({ pages: new Map(seed ? [[0, seed]] : []), total: seed?.total }),
    [source, key, seed],
  );

  useEffect(() => {
    const end = Math.min(last, (store.total ?? 1) - 1);
    let index = Math.floor(Math.min(first, Math.max(end, 0)) / PAGE_ROWS);
    while (store.pages.has(index)) index++;
    if (store.busy || store.error || index * PAGE_ROWS > end) return;
    store.busy = true;
    source
      .ask<Page>({ ...query, offset: index * PAGE_ROWS })
      .then((page) => {
        store.total = page.total;
        store.pages.set(index, page);
        const [oldest] = store.pages.keys();
        if (store.pages.size > PAGES_KEPT && oldest !== undefined) store.pages.delete(oldest);
      })
      .catch((error) => {
        store.error = messageOf(error);
      })
      .finally(() => {
        store.busy = false;
        redraw(null);
      });
  });

  return {
    total: store.total,
    error: store.error,
    rowAt(row: number) {
      const page = store.pages.get(Math.floor(row / PAGE_ROWS));
      const at = row % PAGE_ROWS;
      return page && { cells: page.rows[at], number: page.numbers[at], path: page.paths?.[at] };
    },
  };
}
