import { useState } from "preact/hooks";
import type { Column, Filter } from "../model";
import { Form } from "./parts";

const OPERATORS = ["=", "!=", "<", "<=", ">", ">=", "contains", "null", "not null"];
const takesText = (operator: string) => !operator.endsWith("null");

interface Props {
  columns: Column[];
  filters: Filter[];
  onFilters(filters: Filter[]): void;
}

export function FilterBar({ columns, filters, onFilters }: Props) {
  const [draft, setDraft] = useState<Filter>({
    column: columns[0]?.name ?? "",
    operator: "=",
    text: "",
  });

  function add() {
    onFilters([...filters, draft]);
    setDraft({ ...draft, text: "" });
  }

  const choice = (label: string, key: "column" | "operator", options: string[]) => (
    <select
      aria-label={label}
      value={draft[key]}
      onChange={(event) => setDraft({ ...draft, [key]: event.currentTarget.value })}
    >
      {options.map((option) => (
        <option key={option} value={option}>
          {option}
        </option>
      ))}
    </select>
  );

  return (
    <Form onSubmit={add}>
      {choice(
        "Filter column",
        "column",
        columns.map(({ name }) => name),
      )}
      {choice("Filter operator", "operator", OPERATORS)}
      {takesText(draft.operator) && (
        <input
          aria-label="Filter value"
          placeholder="value"
          value={draft.text}
          onInput={(event) => setDraft({ ...draft, text: event.currentTarget.value })}
        />
      )}
      <button type="submit">Filter</button>
      {filters.map((filter) => {
        const text = `${filter.column} ${filter.operator} ${takesText(filter.operator) ? filter.text || '""' : ""}`;
        return (
          <button
            type="button"
            class="fnb-chip"
            aria-label={`Remove filter ${text}`}
            onClick={() => onFilters(filters.filter((other) => other !== filter))}
          >
            {text} ×
          </button>
        );
      })}
    </Form>
  );
}
