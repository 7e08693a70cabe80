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

/** The id of each row that a saved tree has a path for. */
export function idsByPath(node: Node, id = ""): [string, string][] {
  const below = (node.children ?? []).flatMap((child, index) => idsByPath(child, `${id}/${index}`));
  return node.path ? [[node.path, id], ...below] : below;
}

export function hasBody(node: Node): boolean {
  const lists = [node.facts, node.notes, node.charts, node.bars, node.pictures, node.offers];
  return Boolean(lists.some((list) => list?.length) || node.text || node.table);
}

/** The part of a saved tree that mentions some text, with the nodes above it. */
export function matching(node: Node, text: string): Node | undefined {
  const children = (node.children ?? []).flatMap((child) => matching(child, text) ?? []);
  if (children.length) return { ...node, children, count: children.length };
  const own = [node.name, node.type, node.text, ...(node.facts ?? []).flat()];
  const cells = [
    ...(node.table?.columns.map(({ name }) => name) ?? []),
    ...(node.table?.rows ?? []).flat(),
  ];
  const labels = [
    ...(node.bars ?? []).map(([label]) => label),
    ...(node.pictures ?? []).map(({ label }) => label),
  ];
  const needle = text.toLowerCase();
  const texts = [...own, node.preview, ...cells, ...labels];
  return texts.some((part) => part?.toLowerCase().includes(needle)) ? node : undefined;
}
