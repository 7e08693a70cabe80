import { useEffect, useState } from "preact/hooks";
import { useAction } from "../hooks/useAction";
import type { Detail } from "../model";
import type { Source } from "../source";
import { Form, Pending } from "./parts";

interface Props {
  source: Source;
  detail: Detail;
  onSelect(path: string): void;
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
