import { useState } from "preact/hooks";
import { size } from "../format";
import { useAction } from "../hooks/useAction";
import type { Detail, Passage } from "../model";
import type { Source } from "../source";

/** The start and the end of a text, each of which can grow toward the other. */
export function LongText({ source, detail }: { source: Source; detail: Detail }) {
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
