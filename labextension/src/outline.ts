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
}

export interface Shape {
  childrenOf(node: Node, id: string): Node[];
  isExpanded(node: Node, id: string): boolean;
  /** Where more is known than the node says. */
  countOf?(node: Node, id: string): number;
}

export function visibleRows(node: Node, shape: Shape, id = "", level = 1): Row[] {
  const expanded = shape.isExpanded(node, id);
  const rows: Row[] = [{ id, node, level, expanded }];
  if (!expanded) return rows;
  const children = shape.childrenOf(node, id);
  children.forEach((child, index) => {
    rows.push(...visibleRows(child, shape, `${id}/${index}`, level + 1));
  });
  const missing = (shape.countOf?.(node, id) ?? node.count ?? 0) - children.length;
  if (missing > 0)
    rows.push({ id: `${id}/more`, node, level: level + 1, expanded: false, missing });
  return rows;
}

export function parentId(id: string): string {
  return id.slice(0, Math.max(0, id.lastIndexOf("/")));
}

export function hasBody(node: Node): boolean {
  return Boolean(node.facts?.length || node.notes?.length || node.text || node.table);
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
  const needle = text.toLowerCase();
  const texts = [...own, node.preview, ...cells];
  return texts.some((part) => part?.toLowerCase().includes(needle)) ? node : undefined;
}
