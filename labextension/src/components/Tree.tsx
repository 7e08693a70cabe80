import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { parentId, type Row } from "../outline";
import { NodeLine } from "./parts";

const MANY = 30;

interface Props {
  rows: Row[];
  label: string;
  isHidden?: boolean;
  /** Each new one gets the focus. */
  wanted?: { id: string };
  canExpand(row: Row): boolean;
  onToggle(row: Row): void;
  /** Without it, a click folds. */
  onSelect?(row: Row): void;
  isSelected?(row: Row): boolean;
  nameOf?(row: Row): string;
  /** For a row that stands for missing children. */
  more(row: Row): ComponentChildren;
  onMore?(row: Row): void;
  body?(row: Row): ComponentChildren;
}

/** Draws rows as an ARIA tree, with that pattern's keys. */
export function Tree(props: Props) {
  const { rows } = props;
  const element = useRef<HTMLDivElement>(null);
  const [focusedId, setFocusedId] = useState<string>();
  const wantsFocus = useRef(false);
  const current =
    rows.find(({ id }) => id === focusedId) ??
    rows.find((row) => props.isSelected?.(row)) ??
    rows[0];

  useLayoutEffect(() => {
    if (wantsFocus.current)
      element.current?.querySelector<HTMLElement>('[role="treeitem"][tabindex="0"]')?.focus();
    wantsFocus.current = false;
  });

  useLayoutEffect(() => {
    if (!props.wanted) return;
    const index = rows.findIndex(({ id }) => id === props.wanted?.id);
    setFocusedId(props.wanted.id);
    (element.current?.children[index] as HTMLElement | undefined)?.focus();
  }, [props.wanted]);

  // The chosen row comes into sight without moving the notebook.
  const selectedId = rows.find((row) => !row.missing && props.isSelected?.(row))?.id;
  useLayoutEffect(() => {
    const line = element.current?.querySelector<HTMLElement>('[aria-selected="true"]');
    const scroller = element.current?.closest(".fnb-scroll");
    if (!line || !scroller) return;
    const [inner, outer] = [line.getBoundingClientRect(), scroller.getBoundingClientRect()];
    if (inner.top < outer.top || inner.bottom > outer.bottom) {
      scroller.scrollTop += inner.top - outer.top - outer.height / 2;
    }
  }, [selectedId, props.isHidden]);

  function moveTo(row?: Row) {
    if (!row) return;
    wantsFocus.current = true;
    setFocusedId(row.id);
    if (!row.missing) props.onSelect?.(row);
  }

  function activate(row: Row, isOnTwisty = false) {
    if (row.missing) {
      props.onMore?.(row);
      setFocusedId(rows[rows.indexOf(row) - 1]?.id);
      wantsFocus.current = true;
      return;
    }
    moveTo(row);
    // Choosing a node does not fold it, nor bury its neighbours under a long list.
    const isChoosing = props.onSelect && !props.isSelected?.(row);
    const stays = isChoosing && !isOnTwisty && (row.expanded || (row.node.count ?? 0) > MANY);
    if (props.canExpand(row) && !stays) props.onToggle(row);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (!current || (event.target as HTMLElement).role !== "treeitem") return;
    const index = rows.indexOf(current);
    const isClosed = !current.missing && props.canExpand(current) && !current.expanded;
    const isOpen = props.canExpand(current) && current.expanded;
    const actions: Record<string, () => void> = {
      ArrowDown: () => moveTo(rows[index + 1]),
      ArrowUp: () => moveTo(rows[index - 1]),
      Home: () => moveTo(rows[0]),
      End: () => moveTo(rows.at(-1)),
      ArrowRight: () => (isClosed ? props.onToggle(current) : isOpen && moveTo(rows[index + 1])),
      ArrowLeft: () =>
        isOpen
          ? props.onToggle(current)
          : moveTo(rows.find(({ id }) => id === parentId(current.id))),
      Enter: () => activate(current),
      " ": () => activate(current),
    };
    const action = actions[event.key];
    if (!action || event.shiftKey || event.ctrlKey) return;
    event.preventDefault();
    action();
  }

  return (
    <div class="fnb-tree" role="tree" aria-label={props.label} ref={element} onKeyDown={onKeyDown}>
      {rows.map((row) => {
        const expandable = !row.missing && props.canExpand(row);
        return (
          <div
            key={row.id}
            role="treeitem"
            aria-level={row.level}
            aria-expanded={expandable ? row.expanded : undefined}
            aria-selected={props.isSelected && !row.missing ? props.isSelected(row) : undefined}
            tabIndex={row === current ? 0 : -1}
            style={{ "--level": row.level - 1 }}
          >
            {/* biome-ignore lint/a11y/noStaticElementInteractions: the tree handles the keys */}
            <div
              class="fnb-line"
              onClick={(event) =>
                activate(row, event.target === event.currentTarget.firstElementChild)
              }
            >
              <span class="fnb-twisty" aria-hidden="true" />
              {row.missing ? (
                <span class="fnb-more">{props.more(row)}</span>
              ) : (
                <NodeLine node={row.node} label={props.nameOf?.(row)} />
              )}
            </div>
            {row.expanded && props.body?.(row)}
          </div>
        );
      })}
    </div>
  );
}
