import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Mapping } from "../resolverModel";
import { Form } from "./parts";

interface Props {
  initial: Mapping;
  isEdit: boolean;
  onSubmit(mapping: Mapping): void;
  onCancel(): void;
}

export function MappingForm({ initial, isEdit, onSubmit, onCancel }: Props) {
  const [mapping, setMapping] = useState(initial);
  const target = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    setMapping(initial);
    if (initial.source) target.current?.focus();
  }, [initial]);

  function submit() {
    onSubmit({ ...mapping, source: mapping.source.trim(), target: mapping.target.trim() });
  }

  return (
    <Form onSubmit={submit}>
      <input
        required
        aria-label="URI"
        placeholder="flyte://data/name"
        value={mapping.source}
        onInput={(event) => setMapping({ ...mapping, source: event.currentTarget.value })}
      />
      <span aria-hidden="true">→</span>
      <input
        required
        aria-label="Target"
        placeholder="path or URI"
        ref={target}
        value={mapping.target}
        onInput={(event) => setMapping({ ...mapping, target: event.currentTarget.value })}
      />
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
