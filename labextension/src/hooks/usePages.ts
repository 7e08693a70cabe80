import { useEffect, useMemo, useReducer, useRef } from "preact/hooks";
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
 * is showing now, so a dragged scrollbar leaves no queue behind. Until a new query is answered,
 * the rows are those of the one before.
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
  // Each query has a store of its own, so a late reply cannot land among a newer one's rows.
  const store = useMemo<Store>(
    () => ({ pages: new Map(seed ? [[0, seed]] : []), total: seed?.total }),
    [source, key, seed],
  );
  const answered = useRef(store);
  if (store.total !== undefined) answered.current = store;

  useEffect(() => {
    const end = store.total === undefined ? first : Math.min(last, store.total - 1);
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
    total: answered.current.total,
    isStale: answered.current !== store || store.total === undefined,
    error: store.error,
    retry() {
      store.error = undefined;
      redraw(null);
    },
    rowAt(row: number) {
      const page = answered.current.pages.get(Math.floor(row / PAGE_ROWS));
      const at = row % PAGE_ROWS;
      const number = page?.numbers[at];
      if (!page || number === undefined) return undefined;
      const cellOf = (name: string) => page.rows[at]?.[page.columns.indexOf(name)];
      return { cellOf, number, path: page.paths?.[at], marked: page.marked?.[at] };
    },
  };
}

export type Pages = ReturnType<typeof usePages>;
