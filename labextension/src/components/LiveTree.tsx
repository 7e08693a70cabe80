import { useEffect, useState } from "preact/hooks";
import { count } from "../format";
import type { Children, Matches, Node } from "../model";
import { parentId, type Row, visibleRows } from "../outline";
import { messageOf, type Source } from "../source";
import { Pending, SearchBox } from "./parts";
import { Tree } from "./Tree";

const TYPING_PAUSE_MS = 200;

interface Props {
  source: Source;
  root: Node;
  selected: string;
  onSelect(path: string): void;
}

/** The explorer's left side: a tree that loads children on demand, or what a search found. */
export function LiveTree(props: Props) {
  const [text, setText] = useState("");
  return (
    <div class="fnb-side">
      <SearchBox label="Search keys and values" text={text} onText={setText} />
      {text && <Results {...props} text={text} key={text} />}
      <div class="fnb-scroll" hidden={Boolean(text)}>
        <Branches {...props} />
      </div>
    </div>
  );
}

function isInside(path: string, outer: string): boolean {
  return path.startsWith(outer) && /^[.[]/.test(path.slice(outer.length));
}

function Branches({ source, root, selected, onSelect }: Props) {
  const [loaded, setLoaded] = useState<Record<string, Node[]>>({ "": root.children ?? [] });
  const [open, setOpen] = useState<Record<string, boolean>>({ "": true });
  const [waiting, setWaiting] = useState<Record<string, string | boolean>>({});
  const [counts, setCounts] = useState<Record<string, number>>({});
  const countOf = (node: Node, id: string) => counts[id] ?? node.count ?? (node.opens ? 1 : 0);
  const rows = visibleRows(root, {
    countOf,
    childrenOf: (_, id) => loaded[id] ?? [],
    isExpanded: (_, id) => open[id] ?? false,
  });

  async function loadMore(node: Node, id: string) {
    if (waiting[id] === true) return;
    const known = loaded[id] ?? [];
    setWaiting((all) => ({ ...all, [id]: true }));
    try {
      const request = { op: "children", path: node.path, offset: known.length } as const;
      const { children, count } = await source.ask<Children>(request);
      setCounts((all) => ({ ...all, [id]: count }));
      setLoaded((all) => ({ ...all, [id]: [...known, ...children] }));
      setWaiting((all) => ({ ...all, [id]: false }));
    } catch (error) {
      setWaiting((all) => ({ ...all, [id]: messageOf(error) }));
    }
  }

  function toggle({ id, node, expanded }: Row) {
    setOpen((all) => ({ ...all, [id]: !expanded }));
    if (!loaded[id]) void loadMore(node, id);
  }

  // A node that was chosen from Python or from a search is brought into view, level by level.
  // It does not depend on `open`, or folding by hand would undo itself.
  useEffect(() => {
    const closed = rows.find((r) => !r.missing && !r.expanded && isInside(selected, r.node.path));
    if (closed) toggle(closed);
  }, [selected, loaded]);

  return (
    <Tree
      label="Literals"
      rows={rows}
      canExpand={({ node, id }) => countOf(node, id) > 0}
      onToggle={toggle}
      onSelect={({ node }) => onSelect(node.path)}
      isSelected={({ node }) => node.path === selected}
      onMore={({ id, node }) => void loadMore(node, parentId(id))}
      more={({ id, missing = 0 }) => {
        const state = waiting[parentId(id)];
        return state === true ? "Loading…" : state || `Show more (${count(missing)} left)`;
      }}
    />
  );
}

function Results({ source, text, selected, onSelect }: Props & { text: string }) {
  const [found, setFound] = useState<Matches>();
  const [error, setError] = useState<string>();
  useEffect(() => {
    let current = true;
    async function search() {
      for (let resume = false, done = false; current && !done; resume = true) {
        const reply = await source.ask<Matches>({ op: "search", text, resume });
        if (current) setFound(reply);
        done = reply.done;
      }
    }
    const start = () => search().catch((failure) => current && setError(messageOf(failure)));
    const timer = setTimeout(start, TYPING_PAUSE_MS);
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [source, text]);

  if (error || !found) return <Pending error={error} />;
  const progress = found.done ? "in" : "so far, in";
  return (
    <div class="fnb-scroll">
      <p class="fnb-status" role="status">
        {found.capped ? "The first " : ""}
        {count(found.matches.length)} found {progress} {count(found.seen)} nodes
      </p>
      <Tree
        label="Matches"
        rows={found.matches.map((node) => ({ id: node.path, node, level: 1, expanded: false }))}
        nameOf={({ node }) => node.path}
        canExpand={() => false}
        onToggle={() => {}}
        onSelect={({ node }) => onSelect(node.path)}
        isSelected={({ node }) => node.path === selected}
        more={() => null}
      />
    </div>
  );
}
