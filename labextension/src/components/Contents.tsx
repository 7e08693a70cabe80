// The parts of a preview that ask for more: long text, a gallery, a page, a slice of an array.

import { useEffect, useMemo, useState } from "preact/hooks";
import { count, size } from "../format";
import { useAction } from "../hooks/useAction";
import type { Detail, Gallery, Passage } from "../model";
import { sandboxed } from "../sandbox";
import type { Source } from "../source";
import { Image } from "./Drawings";
import { Form, Pending } from "./parts";

interface Props {
  source: Source;
  detail: Detail;
  onSelect(path: string): void;
}

export function LongText({ source, detail }: Omit<Props, "onSelect">) {
  const [text, setText] = useState({ start: detail.text, end: detail.ending, gap: detail.gap });
  const { run, error } = useAction();
  const [from = 0, to = 0] = text.gap ?? [];

  const readOn = (backwards: boolean) =>
    run(async () => {
      const { path } = detail.node;
      const more = await source.ask<Passage>({
        op: "passage",
        path,
        start: from,
        end: to,
        backwards,
      });
      setText(
        backwards
          ? { ...text, end: more.text + text.end, gap: [from, more.start] }
          : { ...text, start: text.start + more.text, gap: [more.end, to] },
      );
    });

  if (from >= to) return <pre>{(text.start ?? "") + (text.end ?? "")}</pre>;
  return (
    <div class="fnb-ends">
      <section class="fnb-scroll" tabIndex={0} aria-label="The start">
        <pre>{text.start}</pre>
      </section>
      <div class="fnb-bar">
        <button type="button" onClick={() => readOn(false)}>
          More of the start
        </button>
        <button type="button" onClick={() => readOn(true)}>
          More of the end
        </button>
        <span role="status">{error ?? `${size(to - from)} lie between them`}</span>
      </div>
      <section class="fnb-scroll fnb-from-the-end" tabIndex={0} aria-label="The end">
        <pre>{text.end}</pre>
      </section>
    </div>
  );
}

export function Thumbnails({ source, detail, first, onSelect }: Props & { first: Gallery }) {
  const [gallery, setGallery] = useState(first);
  const { run, error } = useAction();
  const { pictures, steps } = gallery;
  const showMore = () =>
    run(async () => {
      const { path } = detail.node;
      const next = await source.ask<Gallery>({ op: "gallery", path, offset: steps.length });
      const all = { pictures: [...pictures, ...next.pictures], steps: [...steps, ...next.steps] };
      setGallery({ ...next, ...all });
    });
  return (
    <>
      <div class="fnb-drawings fnb-gallery">
        {pictures.map((picture, index) => (
          <button type="button" onClick={() => onSelect(steps[index] ?? "")}>
            <Image picture={picture} />
            <span>{picture.label}</span>
          </button>
        ))}
      </div>
      {steps.length < gallery.count && (
        <div class="fnb-bar">
          <button type="button" onClick={showMore}>
            More images ({count(gallery.count - steps.length)} left)
          </button>
          {error && <Pending error={error} />}
        </div>
      )}
    </>
  );
}

export function Report({ html }: { html: string }) {
  const [runsScripts, setRunsScripts] = useState(false);
  const page = useMemo(() => sandboxed(html, runsScripts), [html, runsScripts]);
  return (
    <div class="fnb-report">
      <div class="fnb-bar">
        <button type="button" onClick={() => setRunsScripts(!runsScripts)}>
          {runsScripts ? "Stop its scripts" : "Run its scripts"}
        </button>
        <span role="status">
          In a sandbox: it cannot reach Jupyter, or load from the network.
          {runsScripts && " A script can still make the browser contact a host."}
        </span>
      </div>
      <iframe
        key={runsScripts}
        title="Sandbox"
        sandbox={runsScripts ? "allow-scripts" : ""}
        referrerpolicy="no-referrer"
        srcdoc={page}
      />
    </div>
  );
}

/** The path of the array that a slice was taken from, or of the array itself. */
export function arrayOf({ node: { path }, isSlice }: Detail): string {
  return isSlice ? path.slice(0, path.lastIndexOf("[")) : path;
}

export function Slicer({ source, detail, onSelect }: Props) {
  const whole = arrayOf(detail);
  const current = detail.isSlice ? detail.node.path.slice(whole.length) : (detail.index ?? "");
  const plain = (index: string) => index.replace(/['"\\[\]]/g, "").trim();
  const [text, setText] = useState(plain(current));
  useEffect(() => setText(plain(current)), [current]);
  const { run, error } = useAction();
  const show = () =>
    run(async () => {
      const path = plain(text) ? `${whole}['${plain(text)}']` : whole;
      await source.ask({ op: "children", path }); // refused if there is no such slice
      onSelect(path);
    });
  return (
    <Form onSubmit={show}>
      <label>
        Slice
        <input
          class="fnb-slice"
          value={text}
          aria-invalid={Boolean(error)}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </label>
      <button type="submit">Show</button>
      {error && <Pending error={error} />}
    </Form>
  );
}
