// Small pieces that several views share.

import type { ComponentChildren } from "preact";
import type { Cell, Column, Node } from "../model";

const FLOAT_MARKS = new Set(["NaN", "inf", "-inf"]);

/** Null, NaN, infinity and empty text each look unlike any text that spells them. */
export function CellText({ cell, kind }: { cell: Cell; kind?: Column["kind"] }) {
  if (cell === null) return <span class="fnb-mark fnb-null">null</span>;
  if (cell === "") return <span class="fnb-mark fnb-empty">""</span>;
  if (kind === "number" && FLOAT_MARKS.has(cell))
    return <span class="fnb-mark fnb-float">{cell}</span>;
  return <>{cell.replaceAll("\n", "↵")}</>;
}

/** Where it does not fit, it loses its middle, since long names tend to differ at their ends. */
export function LongName({ text }: { text: string }) {
  const characters = [...text];
  if (characters.length <= 12) return <>{text}</>;
  return (
    <span class="fnb-long">
      <span>{characters.slice(0, 6).join("")}</span>
      <span>
        <bdi>{characters.slice(6).join("")}</bdi>
      </span>
    </span>
  );
}

export function NodeLine({ node, label = node.name }: { node: Node; label?: string }) {
  return (
    <>
      {label && (
        <span class="fnb-name" title={label}>
          <LongName text={label} />
        </span>
      )}
      <span class={`fnb-type fnb-kind-${node.kind} fnb-${node.tone ?? "plain"}`} title={node.type}>
        {node.type}
      </span>
      <span class="fnb-preview" title={node.preview}>
        {node.preview}
      </span>
    </>
  );
}

/** With `scrolls`, many facts leave room for what is below them. */
export function Facts({ node, scrolls }: { node: Node; scrolls?: boolean }) {
  const isLong = scrolls && JSON.stringify([node.facts, node.notes]).length > 300;
  return (
    <div class={scrolls ? "fnb-about" : ""} tabIndex={isLong ? 0 : undefined}>
      {Boolean(node.facts?.length) && (
        <div class="fnb-facts">
          {node.facts?.map(([label, fact]) => (
            <div key={label}>
              <span>{label}</span>
              <samp>{fact}</samp>
            </div>
          ))}
        </div>
      )}
      {node.notes?.map((note) => (
        <p class="fnb-note" key={note}>
          {note}
        </p>
      ))}
    </div>
  );
}

export function Offers(props: { offers: Node["offers"]; onSelect(path: string): void }) {
  if (!props.offers?.length) return null;
  return (
    <div class="fnb-bar">
      {props.offers.map(([label, path]) => (
        <button type="button" key={path} onClick={() => props.onSelect(path)}>
          {label}
        </button>
      ))}
    </div>
  );
}

/** A node's own text. A traceback starts scrolled to its end, and its places stand out. */
export function NodeText({ node }: { node: Node }) {
  if (!node.text) return null;
  if (node.kind !== "error" && node.kind !== "run") return <pre>{node.text}</pre>;
  const said = node.facts?.find(([label]) => label === "error")?.[1] ?? node.preview;
  const emphasis = (line: string) => {
    if (/^\s*File ".*", line \d+/.test(line)) return "fnb-frame";
    return said && line.endsWith(said) ? "fnb-error" : "";
  };
  return (
    <section class="fnb-traceback fnb-from-the-end" aria-label="Traceback" tabIndex={0}>
      <pre>
        {node.text.split("\n").map((line) => (
          <span class={emphasis(line)}>{`${line}\n`}</span>
        ))}
      </pre>
    </section>
  );
}

/** What stands in for an answer that is not here. */
export function Pending({ error }: { error?: string }) {
  return error ? (
    <p class="fnb-status fnb-error" role="alert">
      {error}
    </p>
  ) : (
    <p class="fnb-status fnb-loading" role="status">
      Loading…
    </p>
  );
}

/** A row of fields. Inside a notebook, JupyterLab cancels the browser's own submit on Enter. */
export function Form(props: { onSubmit(): void; children: ComponentChildren }) {
  return (
    <form
      class="fnb-bar"
      onSubmit={(event) => {
        event.preventDefault();
        props.onSubmit();
      }}
      onKeyDown={(event) => {
        if (event.key !== "Enter" || event.isComposing) return;
        if (!(event.target instanceof HTMLInputElement)) return;
        event.preventDefault();
        event.currentTarget.requestSubmit();
      }}
    >
      {props.children}
    </form>
  );
}

export function SearchBox(props: { label: string; text: string; onText(text: string): void }) {
  return (
    <input
      class="fnb-search"
      type="search"
      placeholder={props.label}
      aria-label={props.label}
      value={props.text}
      onInput={(event) => props.onText(event.currentTarget.value)}
    />
  );
}
