import { count, counted } from "../format";
import type { Pages } from "../hooks/usePages";

const KEYS = {
  header: "Enter sorts · Shift+Enter adds a sort · P pins · Shift+→ widens",
  cell: "Enter shows the row · Ctrl+C copies · = filters by it · ↑ reaches the header",
};

interface Props {
  pages: Pages;
  /** The table's length, if some rows are filtered out. */
  outOf?: number;
  said?: string;
  focus?: keyof typeof KEYS;
}

export function GridFooter({ pages, outOf, said, focus }: Props) {
  if (pages.error) {
    return (
      <p class="fnb-status fnb-footer fnb-error" role="alert">
        <span>
          {pages.error}
          {pages.isStale && pages.total !== undefined && " These are the rows from before."}
        </span>
        <button type="button" onClick={pages.retry}>
          Try again
        </button>
      </p>
    );
  }
  const of = outOf === undefined ? "" : ` of ${count(outOf)}`;
  return (
    <p class="fnb-status fnb-footer">
      <span role="status">
        {pages.isStale ? "Loading…" : counted(pages.total ?? 0, "row") + of}
      </span>
      <span class="fnb-hint" aria-live="polite">
        {said ?? (focus && KEYS[focus])}
      </span>
    </p>
  );
}
