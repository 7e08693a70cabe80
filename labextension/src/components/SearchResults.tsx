import { useEffect, useState } from "preact/hooks";
import { count } from "../format";
import type { Matches } from "../model";
import { messageOf, type Source } from "../source";
import { Pending } from "./parts";
import { Tree } from "./Tree";

const TYPING_PAUSE_MS = 200;

interface Props {
  source: Source;
  text: string;
  selected: string;
  onSelect(path: string): void;
}

/** What a search has found so far. It goes on a slice at a time, so that a click can get through. */
export function SearchResults({ source, text, selected, onSelect }: Props) {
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
        {found.skipped && `. Not searched: ${found.skipped}.`}
      </p>
      {found.matches.length > 0 && (
        <Tree
          label="Matches"
          rows={found.matches.map((node) => ({ id: node.path, node, level: 1, expanded: false }))}
          nameOf={({ node }) => node.place ?? node.path}
          canExpand={() => false}
          onToggle={() => {}}
          onSelect={({ node }) => onSelect(node.path)}
          isSelected={({ node }) => node.path === selected}
          more={() => null}
        />
      )}
    </div>
  );
}
