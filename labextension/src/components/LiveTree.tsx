import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { count } from "../format";
import { type Children, type Node, PAGE_CHILDREN } from "../model";
import { isInside, parentId, type Row, visibleRows } from "../outline";
import { messageOf, type Source } from "../source";
import { Form, SearchBox } from "./parts";
import { SearchResults } from "./SearchResults";
import { Tree } from "./Tree";

interface Props {
  source: Source;
  root: Node;
  selected: string;
  onSelect(path: string): void;
}

/** The explorer's left side: a tree that loads children on demand, or what a search found. */
export function LiveTree(props: Props) {
  const [text, setText] = useState("");
  const side = useRef<HTMLDivElement>(null);
  return (
    <div class="fnb-side" ref={side}>
      <Form onSubmit={() => side.current?.querySelector<HTMLElement>(".fnb-line")?.click()}>
        <SearchBox label="Search keys and values" text={text} onText={setText} />
      </Form>
      {text && <SearchResults {...props} text={text} key={text} />}
      <div class="fnb-scroll" hidden={Boolean(text)}>
        <Branches {...props} isHidden={Boolean(text)} />
      </div>
    </div>
  );
}

function Branches({ source, root, selected, isHidden, onSelect }: Props & { isHidden: boolean }) {
  const [loaded, setLoaded] = useState<Record<string, Children>>({
    "": { children: root.children ?? [], offset: 0, count: root.count ?? 0 },
  });
  const [open, setOpen] = useState<Record<string, boolean>>({ "": true });
  const [waiting, setWaiting] = useState<Record<string, string | boolean>>({});
  const countOf = (node: Node, id: string) =>
    loaded[id]?.count ?? node.count ?? (node.opens ? 1 : 0);
  const rows = visibleRows(root, {
    countOf,
    offsetOf: (id) => loaded[id]?.offset ?? 0,
    childrenOf: (_, id) => loaded[id]?.children ?? [],
    isExpanded: (_, id) => open[id] ?? false,
  });

  async function load(node: Node, id: string, where: { offset: number } | { toward: string }) {
    setWaiting((all) => ({ ...all, [id]: true }));
    try {
      const page = await source.ask<Children>({ op: "children", path: node.path, ...where });
      setLoaded((all) => ({ ...all, [id]: joined(all[id], page) }));
      setWaiting((all) => ({ ...all, [id]: false }));
    } catch (error) {
      setWaiting((all) => ({ ...all, [id]: messageOf(error) }));
    }
  }

  function loadMore({ id: own, node, isEarlier }: Row) {
    const id = parentId(own);
    const { offset = 0, children = [] } = loaded[id] ?? {};
    if (waiting[id] === true) return;
    void load(node, id, { offset: isEarlier ? offset - PAGE_CHILDREN : offset + children.length });
  }

  function toggle({ id, node, expanded }: Row) {
    setOpen((all) => ({ ...all, [id]: !expanded }));
    if (!loaded[id]) void load(node, id, { offset: 0 });
  }

  // A node that was chosen from Python, a search or a grid is brought into view, level by level.
  // Each level is tried once, or folding by hand would undo itself.
  const tried = useMemo(() => new Set<string>(), [selected]);
  useEffect(() => {
    const above = rows.filter((row) => !row.missing && isInside(selected, row.node.path)).at(-1);
    if (!above || rows.some((row) => !row.missing && row.node.path === selected)) {
      for (const row of rows) if (isInside(selected, row.node.path)) tried.add(row.id);
      return;
    }
    const { id, node } = above;
    if (tried.has(id) || !countOf(node, id)) return;
    tried.add(id);
    setOpen((all) => ({ ...all, [id]: true }));
    const leads = ({ path }: Node) => path === selected || isInside(selected, path);
    if (!loaded[id]?.children.some(leads)) void load(node, id, { toward: selected });
  });

  return (
    <Tree
      label="Literals"
      {...{ rows, isHidden }}
      canExpand={({ node, id }) => countOf(node, id) > 0}
      onToggle={toggle}
      onSelect={({ node }) => onSelect(node.path)}
      isSelected={({ node }) => node.path === selected}
      onMore={loadMore}
      more={({ id, missing = 0, isEarlier }) => {
        const state = waiting[parentId(id)];
        const offer = `Show ${isEarlier ? "earlier" : "more"} (${count(missing)} left)`;
        return state === true ? "Loading…" : state || offer;
      }}
    />
  );
}

/** A page joins those that it touches, and replaces any others. */
function joined(known: Children | undefined, page: Children): Children {
  if (!known) return page;
  const [early, late] = known.offset <= page.offset ? [known, page] : [page, known];
  if (early.offset + early.children.length !== late.offset) return page;
  return { ...page, offset: early.offset, children: [...early.children, ...late.children] };
}
