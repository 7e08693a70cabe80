import { describe, expect, it } from "vitest";
import { place } from "../src/columns";
import { projectionOf, savings } from "../src/components/Dataset";
import { endsOf, share, size, ticksUpTo } from "../src/format";
import { arrange } from "../src/graph";
import { connect, type WidgetModel } from "../src/kernel";
import type { Box, Column, Node, Table } from "../src/model";
import { leftOutWithin, matching, visibleRows } from "../src/outline";
import { Track } from "../src/scrolling";
import { Source } from "../src/source";

const node = (name: string, more: Partial<Node> = {}): Node => ({
  name,
  path: "",
  kind: "value",
  type: "int",
  preview: "",
  ...more,
});

describe("the scroll track", () => {
  it("reaches the first and the last of 20 million rows", () => {
    const track = new Track(20_000_000, 12);
    expect(track.isCompressed).toBe(true);
    expect([track.rowAt(0), track.rowAt(track.length)]).toEqual([0, 19_999_988]);
  });

  it("maps each row of a short table to a place of its own", () => {
    const track = new Track(100, 10);
    for (let row = 0; row <= 90; row++) expect(track.rowAt(track.offsetOf(row))).toBe(row);
  });

  it("does not scroll a table that fits", () => {
    expect([new Track(3, 10).length, new Track(0, 10).rowAt(0)]).toEqual([0, 0]);
  });
});

describe("the outline", () => {
  const inner = node("inner", {
    count: 5,
    children: [node("lr", { preview: "0.01" }), node("seed")],
  });
  const root = node("", { count: 2, children: [inner, node("other")] });

  it("stands one row in for children that are missing", () => {
    const rows = visibleRows(root, { childrenOf: (n) => n.children ?? [], isExpanded: () => true });
    expect(rows.map(({ id }) => id)).toEqual(["", "/0", "/0/0", "/0/1", "/0/more", "/1"]);
    expect(rows[4]?.missing).toBe(3);
  });

  it("keeps a match with the nodes above it", () => {
    expect(matching(root, "0.01")?.children?.[0]?.children?.map(({ name }) => name)).toEqual([
      "lr",
    ]);
    expect(matching(root, "absent")).toBeUndefined();
  });
});

describe("a projection", () => {
  const column = (name: string, bytes: number, kept = true): Column => ({
    name,
    bytes,
    kept,
    type: "",
    kind: "text",
  });
  const columns = [column("a", 1000), column("b", 3000, false)];
  const table: Table = { columns, columnCount: 2, rowCount: 1, shown: [], rows: [] };

  it("starts as the Literal's own, and follows the ticks in their order", () => {
    expect(projectionOf(table, [])).toEqual([columns[0]]);
    expect(projectionOf(table, ["b", "a"])).toEqual([columns[1], columns[0]]);
  });

  it("says what it saves", () => {
    expect(savings(table, projectionOf(table, []))).toBe(
      "1 of 2 columns: reads 1.0 kB of 4.0 kB, saving 3.0 kB (75%).",
    );
  });
});

it("never rounds a share to none or all, nor a size to a thousand", () => {
  expect([share(0, 9), share(1, 1e6), share(999, 1000), share(9, 9)]).toEqual([
    "0%",
    "<1%",
    ">99%",
    "100%",
  ]);
  expect([size(999), size(999_999)]).toEqual(["999 B", "1.0 MB"]);
});

it.each([
  ["0.1368803466721562", "3.5", ["≈ 0.137", "3.5"]],
  ["0", "20000000", ["0", "2e7"]],
  ["1.00000001", "1.00000002", ["1.00000001", "1.00000002"]],
  ["2030-01-01 10:00:00+01:00", "2030-06-01 09:00:00+02:00", ["2030-01-01", "2030-06-01"]],
  ["2030-01-01 10:00:00", "2030-01-01 11:30:00", ["10:00:00", "11:30:00"]],
  ["first key", "last key", ["first key", "last key"]],
])("shortens an axis from %s to %s, and keeps its ends apart", (low, high, ends) => {
  expect(endsOf(low, high)).toEqual(ends);
});

describe("requests", () => {
  it("get their own replies, in whatever order those come", async () => {
    const sent: { id: string }[] = [];
    let deliver: (message: unknown) => void = () => {};
    const model = {
      send: (message: { id: string }) => sent.push(message),
      on: (_: string, listener: typeof deliver) => {
        deliver = listener;
      },
    };
    const { source } = connect(model as unknown as WidgetModel);
    const [first, second] = [source.ask({ op: "a" }), source.ask({ op: "b" })];
    deliver({ id: "another view's", reply: { value: 0 } });
    deliver({ id: sent[1]?.id, reply: { error: "refused" } });
    deliver({ id: sent[0]?.id, reply: { value: 1 } });
    await expect(second).rejects.toThrow("refused");
    await expect(first).resolves.toEqual({ value: 1 });
  });

  it("are not sent from the background once nobody wants them", async () => {
    const sent: string[] = [];
    const source = new Source(async ({ op }) => ({ count: sent.push(op) }), true);
    await Promise.all([
      source.askWhenIdle({ op: "gone" }, () => false),
      source.askWhenIdle({ op: "wanted" }, () => true),
    ]);
    expect(sent).toEqual(["wanted"]);
  });
});

describe("a run's graph", () => {
  const box = (more: Partial<Box> = {}): Box => ({
    label: "step",
    name: "n",
    path: "",
    tone: "good",
    detail: "",
    ...more,
  });
  const link = (source: number, target: number) => ({ source, target, label: "x", path: "" });
  const boxes = [box(), box({ unfolded: true }), box({ parent: 1 }), box({ parent: 1 }), box()];
  const diagram = {
    boxes,
    links: [link(0, 1), link(2, 3), link(1, 4), link(4, 0)],
    note: "",
    isPartial: false,
  };
  const laid = (isOpen: boolean, room: number) =>
    arrange(
      { diagram, isUnfolded: (index) => isOpen && index === 1, widthOf: (text) => 8 * text.length },
      room,
    );

  it("has a workflow's boxes inside its own, or not at all", () => {
    const [, frame, ...inner] = laid(true, 2000).boxes;
    for (const one of inner.slice(0, 2)) {
      expect(one.x).toBeGreaterThan(frame.x);
      expect(one.x + one.width).toBeLessThan(frame.x + frame.width);
    }
    expect(laid(false, 2000).boxes.map(({ index }) => index)).toEqual([0, 1, 4]);
  });

  it("runs downward where it is narrow", () => {
    expect([laid(true, 2000).isDownward, laid(true, 250).isDownward]).toEqual([false, true]);
  });

  it("has round times on its timeline", () => {
    expect(ticksUpTo(250).map(({ label }) => label)).toEqual([
      "0",
      "1 min",
      "2 min",
      "3 min",
      "4 min",
    ]);
  });
});

it("leaves room beside a pinned column", () => {
  const columns = ["a", "b"].map((name) => ({
    name: name.repeat(60),
    type: "",
    kind: "text",
    kept: true,
  }));
  const page = { columns: [], rows: [], numbers: [], total: 0 };
  const [, other] = place(columns, [columns[0].name], new Map(), page, 30, 330);
  expect([other.left, other.width]).toEqual([180, 150]);
});

it("keeps count of what a saved view leaves out while it is searched", () => {
  const root = node("", { count: 482, children: [node("lr", { preview: "3e-05" }), node("n")] });
  expect(matching(root, "0.00003")).toMatchObject({ count: 481, children: [{ name: "lr" }] });
  expect(leftOutWithin(root)).toBe(480);
});
