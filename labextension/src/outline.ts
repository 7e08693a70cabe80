// A tree as the flat list of rows that are showing.

import type { Node } from "./model";

export interface Row {
  /** Positions from the root, such as "/2/0". Saved views have no paths. */
  id: string;
  node: Node;
  level: number;
  expanded: boolean;
  /** Set on the row that stands for the children of `node` that are not here. */
  missing?: number;
  /** Whether those come before the ones that are here. */
  isEarlier?: boolean;
}

export interface Shape {
  childrenOf(node: Node, id: string): Node[];
  isExpanded(node: Node, id: string): boolean;
  /** Where more is known than the node says. */
  countOf?(node: Node, id: string): number;
  /** The position of the first child that is here. */
  offsetOf?(id: string): number;
}

export function visibleRows(node: Node, shape: Shape, id = "", level = 1): Row[] {
  const expanded = shape.isExpanded(node, id);
  const rows: Row[] = [{ id, node, level, expanded }];
  if (!expanded) return rows;
  const children = shape.childrenOf(node, id);
  const offset = shape.offsetOf?.(id) ?? 0;
  const standIn = { node, level: level + 1, expanded: false };
  if (offset) rows.push({ ...standIn, id: `${id}/earlier`, missing: offset, isEarlier: true });
  children.forEach((child, index) => {
    rows.push(...visibleRows(child, shape, `${id}/${offset + index}`, level + 1));
  });
  const missing = (shape.countOf?.(node, id) ?? node.count ?? 0) - offset - children.length;
  if (missing > 0) rows.push({ ...standIn, id: `${id}/more`, missing });
  return rows;
}

export function parentId(id: string): string {
  return id.slice(0, Math.max(0, id.lastIndexOf("/")));
}

export function isInside(path: string, outer: string): boolean {
  return path.startsWith(outer) && (outer ? /^[.[]/.test(path.slice(outer.length)) : path !== "");
}

/** The id of each row that a saved tree has a path for. */
export function idsByPath(node: Node, id = ""): [string, string][] {
  const below = (node.children ?? []).flatMap((child, index) => idsByPath(child, `${id}/${index}`));
  return node.path ? [[node.path, id], ...below] : below;
}

export function hasBody(node: Node): boolean {
  const lists = [node.facts, node.notes, node.charts, node.bars, node.pictures, node.offers];
  return Boolean(lists.some((list) => list?.length) || node.text || node.table || node.diagram);
}

/** The part of a saved tree that mentions some text, with the nodes above it. */
export function matching(node: Node, text: string): Node | undefined {
  const children = (node.children ?? []).flatMap((child) => matching(child, text) ?? []);
  if (children.length) return { ...node, children, count: children.length + leftOutOf(node) };
  const own = [
    node.name,
    node.type,
    node.text,
    ...(node.facts ?? []).flat(),
    ...(node.notes ?? []),
  ];
  const cells = [
    ...(node.table?.columns.map(({ name }) => name) ?? []),
    ...(node.table?.rows ?? []).flat(),
  ];
  const labels = [
    ...(node.bars ?? []).map(([label]) => label),
    ...(node.pictures ?? []).map(({ label }) => label),
  ];
  const needles = spellingsOf(text.toLowerCase());
  const texts = [...own, node.preview, ...cells, ...labels].map((part) => part?.toLowerCase());
  return texts.some((part) => needles.some((needle) => part?.includes(needle))) ? node : undefined;
}

/** Python writes 0.00003 as 3e-05, and a time may have a T in place of its space. */
function spellingsOf(text: string): string[] {
  const number = Number(text);
  if (!number)
    return [text, text.replace(/(\d) (\d)/, "$1t$2"), text.replace(/(\d)t(\d)/, "$1 $2")];
  const scientific = number
    .toExponential()
    .replace(/([-+])(\d)$/, (_, sign, digit) => `${sign}0${digit}`);
  return [text, scientific, ...(text.includes("e") ? [String(number)] : [])];
}

function leftOutOf(node: Node): number {
  return Math.max(0, (node.count ?? 0) - (node.children?.length ?? 0));
}

/** How many values a saved tree counts but does not hold, which a search so cannot find. */
export function leftOutWithin(node: Node): number {
  const { table, children = [] } = node;
  const rows = table?.rowCount ? table.rowCount - table.rows.length : 0;
  return children.reduce(
    (sum, child) => sum + leftOutWithin(child),
    Math.max(leftOutOf(node), rows),
  );
}
