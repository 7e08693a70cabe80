// Where a run's boxes and links lie. Each workflow is laid out alone, and is one box to its parent.

import { Graph, layout } from "@dagrejs/dagre";
import { count } from "./format";
import type { Box, Diagram, Link } from "./model";

export const BOX_HEIGHT = 46;
const GAP = 16;
const PADDING = 12;
const LABEL_HEIGHT = 16;
/** A graph is shrunk this far to fit, and scrolls beyond that. */
const SMALLEST_SCALE = 0.75;

export interface Point {
  x: number;
  y: number;
}

export interface Rectangle extends Point {
  width: number;
  height: number;
}

export interface Layout {
  width: number;
  height: number;
  boxes: (Rectangle & { box: Box; index: number })[];
  /** `x` and `y` are the middle of the label. */
  links: (Point & { link: Link; points: Point[] })[];
}

interface Drawing {
  diagram: Diagram;
  isUnfolded(index: number): boolean;
  /** `style` is a font without its family, such as "600 13px". */
  widthOf(text: string, style: string): number;
}

interface Plan extends Drawing {
  isDownward: boolean;
}

export function timesOf({ name, count: members }: Box): string {
  return name && members ? `× ${count(members)}` : "";
}

/** From left to right, unless running downward suits the width much better. */
export function arrange(drawing: Drawing, room: number) {
  const fitted = (isDownward: boolean) => {
    const laid = level({ ...drawing, isDownward }, undefined, room);
    return { ...laid, isDownward, scale: Math.min(1, room / laid.width) };
  };
  const across = fitted(false);
  const down = across.scale < SMALLEST_SCALE ? fitted(true) : across;
  const best = down.scale > across.scale ? down : across;
  return { ...best, scale: Math.max(SMALLEST_SCALE, best.scale) };
}

/** The boxes of one workflow: those with links in ranks, and the others in rows beneath. */
function level(plan: Plan, parent: number | undefined, room: number): Layout {
  const { boxes, links } = plan.diagram;
  const own = new Map<number, Layout>();
  boxes.forEach((box, index) => {
    if (box.parent === parent) own.set(index, boxWithContents(plan, box, index, room));
  });
  const between = links.filter(({ source, target }) => own.has(source) && own.has(target));
  const isLinked = new Set(between.flatMap(({ source, target }) => [source, target]));
  const linked = [...own].filter(([index]) => isLinked.has(index));
  const whole = ranked(linked, between, plan);
  const widest = Math.max(room, whole.width);
  let next = { x: 0, y: whole.height && whole.height + GAP };
  for (const [index, part] of own) {
    if (isLinked.has(index)) continue;
    if (next.x && next.x + part.width > widest) next = { x: 0, y: whole.height + GAP };
    insert(whole, part, next);
    next.x += part.width + GAP;
  }
  return whole;
}

function boxWithContents(plan: Plan, box: Box, index: number, room: number): Layout {
  const twisty = box.unfolded === undefined ? 0 : 20;
  const title = plan.widthOf(`${box.label} ${timesOf(box)}`, "600 13px") + 20 + twisty;
  const width = Math.ceil(Math.max(title, plan.widthOf(box.detail, "11px"))) + 2 * PADDING;
  const whole: Layout = { width, height: BOX_HEIGHT, boxes: [], links: [] };
  if (plan.isUnfolded(index)) {
    insert(whole, level(plan, index, room - 2 * PADDING), { x: PADDING, y: BOX_HEIGHT + 6 });
    whole.width = Math.max(width, ...whole.boxes.map((one) => one.x + one.width + PADDING));
    whole.height += PADDING;
  }
  whole.boxes.unshift({ box, index, x: 0, y: 0, width: whole.width, height: whole.height });
  return whole;
}

function ranked(parts: [number, Layout][], links: Link[], { isDownward, widthOf }: Plan): Layout {
  const whole: Layout = { width: 0, height: 0, boxes: [], links: [] };
  if (!parts.length) return whole;
  const graph = new Graph();
  graph.setGraph({ rankdir: isDownward ? "TB" : "LR", nodesep: GAP, edgesep: 6, ranksep: 28 });
  for (const [index, { width, height }] of parts) graph.setNode(`${index}`, { width, height });
  for (const { source, target, label } of links) {
    const width = widthOf(label, "11px") + 6;
    graph.setEdge(`${source}`, `${target}`, { width, height: LABEL_HEIGHT, labelpos: "c" });
  }
  layout(graph);
  const side = (node: Rectangle, toward: Point): Point =>
    isDownward
      ? { x: node.x, y: node.y + (Math.sign(toward.y - node.y) * node.height) / 2 }
      : { x: node.x + (Math.sign(toward.x - node.x) * node.width) / 2, y: node.y };
  for (const link of links) {
    const { x, y, points } = graph.edge(`${link.source}`, `${link.target}`);
    const [from, to] = [graph.node(`${link.source}`), graph.node(`${link.target}`)];
    const route = [side(from, to), ...points.slice(1, -1), side(to, from)];
    whole.links.push({ link, x, y, points: route });
  }
  for (const [index, part] of parts) {
    const { x, y } = graph.node(`${index}`);
    insert(whole, part, { x: x - part.width / 2, y: y - part.height / 2 });
  }
  const { width = 0, height = 0 } = graph.graph();
  return { ...whole, width, height };
}

function insert(whole: Layout, part: Layout, at: Point): void {
  const moved = <T extends Point>(one: T) => ({ ...one, x: one.x + at.x, y: one.y + at.y });
  whole.boxes.push(...part.boxes.map(moved));
  whole.links.push(...part.links.map((one) => ({ ...moved(one), points: one.points.map(moved) })));
  whole.width = Math.max(whole.width, at.x + part.width);
  whole.height = Math.max(whole.height, at.y + part.height);
}

/** SVG paths for a link's line, which meets each point along the graph's direction, and its head. */
export function arrowThrough(points: Point[], isDownward: boolean): { line: string; head: string } {
  const curves = points.map(({ x, y }, index) => {
    const from = points[index - 1];
    if (!from) return `M${x} ${y}`;
    const [midX, midY] = [(from.x + x) / 2, (from.y + y) / 2];
    const bends = isDownward ? [from.x, midY, x, midY] : [midX, from.y, midX, y];
    return `C${bends.join(" ")} ${x} ${y}`;
  });
  const [from = { x: 0, y: 0 }, to = from] = points.slice(-2);
  const back = -7 * Math.sign(isDownward ? to.y - from.y : to.x - from.x);
  const barbs = isDownward ? `-4 ${back}h8` : `${back} -4v8`;
  return { line: curves.join(""), head: `M${to.x} ${to.y}l${barbs}z` };
}

/** The index of the nearest point in a direction, preferring those straight ahead. */
export function nearest(points: Point[], from: Point, direction: Point): number {
  const costs = points.map(({ x, y }) => {
    const ahead = (x - from.x) * direction.x + (y - from.y) * direction.y;
    const aside = Math.abs((x - from.x) * direction.y + (y - from.y) * direction.x);
    return ahead > 4 ? ahead + 3 * aside : Infinity;
  });
  const least = Math.min(...costs);
  return least < Infinity ? costs.indexOf(least) : -1;
}
