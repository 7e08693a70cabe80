import { useLayoutEffect, useRef } from "preact/hooks";
import { count } from "../format";
import { useQuery } from "../hooks/useQuery";
import type { Node, Row } from "../model";
import type { Source } from "../source";
import { CellText, Pending } from "./parts";

interface Props {
  source: Source;
  path: string;
  number: number;
  /** The column to bring into sight. */
  current: string;
  onCopy(column: string): void;
  onOpen?(): void;
  onClose(): void;
}

/** All of one row, uncut. */
export function RowPanel({ source, path, number, current, onCopy, onOpen, onClose }: Props) {
  const { value, latest: row, error } = useQuery<Row>(source, { op: "row", path, number }, true);
  const list = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const field = list.current?.querySelector<HTMLElement>(".fnb-current");
    if (!(list.current && field)) return;
    const lowest = field.offsetTop + field.offsetHeight - list.current.clientHeight;
    list.current.scrollTop = Math.min(Math.max(list.current.scrollTop, lowest), field.offsetTop);
  }, [current, row]);

  return (
    <section
      class="fnb-row-panel"
      aria-label="Whole row"
      onKeyDown={(event) => event.key === "Escape" && onClose()}
    >
      <div class="fnb-bar">
        <span class="fnb-name">Row {count(number)}</span>
        {onOpen && (
          <button type="button" onClick={onOpen}>
            Open
          </button>
        )}
        <button type="button" aria-label="Close the row" onClick={onClose}>
          ×
        </button>
      </div>
      {(error || !row) && <Pending error={error} />}
      <div class={`fnb-scroll ${value ? "" : "fnb-stale"}`} hidden={Boolean(error)} ref={list}>
        {row?.fields.map((field) => (
          <div key={field.name} class={`fnb-field ${field.name === current ? "fnb-current" : ""}`}>
            <div>
              <span class="fnb-name">{field.name}</span> <span class="fnb-type">{field.type}</span>
            </div>
            <button
              type="button"
              aria-label={`Copy ${field.name}`}
              onClick={() => onCopy(field.name)}
            >
              Copy
            </button>
            <Value node={field} />
          </div>
        ))}
      </div>
    </section>
  );
}

function Value({ node }: { node: Node }) {
  const { children, text, kind, notes } = node;
  const leftOut = (node.count ?? 0) - (children?.length ?? 0);
  if (!node.count) {
    const isMarked = !text || kind === "number";
    return (
      <samp>
        {isMarked ? <CellText cell={text ?? null} kind={kind} /> : text}
        {notes && <span class="fnb-note">{notes}</span>}
      </samp>
    );
  }
  return (
    <ul>
      {children?.map((child) => (
        <li>
          {child.count ? (
            <details open={child.count <= 8}>
              <summary>
                {child.name} <span class="fnb-type">{child.type}</span>
              </summary>
              <Value node={child} />
            </details>
          ) : (
            <>
              {child.name}: <Value node={child} />
            </>
          )}
        </li>
      ))}
      {leftOut > 0 && <li class="fnb-note">… {count(leftOut)} more; copying gives them all</li>}
    </ul>
  );
}
