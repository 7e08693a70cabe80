import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Mapping } from "../resolverModel";
import { messageOf, Refused } from "../source";
import { Form } from "./parts";

interface Props {
  initial: Mapping;
  isEdit: boolean;
  onSubmit(mapping: Mapping): Promise<void>;
  onCancel(): void;
}

type Side = "source" | "target";

export function MappingForm({ initial, isEdit, onSubmit, onCancel }: Props) {
  const [mapping, setMapping] = useState(initial);
  const [slip, setSlip] = useState<{ side: Side; message: string }>();
  const inputs = { source: useRef<HTMLInputElement>(null), target: useRef<HTMLInputElement>(null) };
  const messageId = useRef(`fnb-slip-${Math.random()}`).current; // unique among all widgets
  useLayoutEffect(() => {
    setMapping(initial);
    setSlip(undefined);
    if (initial.source) inputs.target.current?.focus();
  }, [initial, inputs.target]);

  async function submit() {
    try {
      await onSubmit({ ...mapping, source: mapping.source.trim(), target: mapping.target.trim() });
    } catch (error) {
      const side = error instanceof Refused && error.field === "source" ? "source" : "target";
      setSlip({ side, message: messageOf(error) });
      inputs[side].current?.focus();
    }
  }

  const field = (side: Side, label: string, placeholder: string) => (
    <div class="fnb-entry">
      <input
        ref={inputs[side]}
        aria-label={label}
        aria-invalid={slip?.side === side}
        aria-describedby={slip?.side === side ? messageId : undefined}
        placeholder={placeholder}
        value={mapping[side]}
        onInput={(event) => {
          setMapping({ ...mapping, [side]: event.currentTarget.value });
          setSlip(undefined);
        }}
      />
      {slip?.side === side && (
        <span id={messageId} class="fnb-error" role="alert">
          {slip.message}
        </span>
      )}
    </div>
  );

  return (
    <Form onSubmit={submit}>
      {field("source", "URI", "flyte://data/name")}
      <span aria-hidden="true">→</span>
      {field("target", "Target", "path or URI")}
      <label>
        <input
          type="checkbox"
          checked={mapping.prefix}
          onChange={(event) => setMapping({ ...mapping, prefix: event.currentTarget.checked })}
        />
        prefix
      </label>
      <button type="submit">{isEdit ? "Save" : "Add"}</button>
      {isEdit && (
        <button type="button" onClick={onCancel}>
          Cancel
        </button>
      )}
    </Form>
  );
}
