import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Column, Filter, GridQuery } from "../model";
import { Form, LongName, SearchBox } from "./parts";

const OPERATORS = ["=", "!=", "<", "<=", ">", ">=", "contains", "null", "not null"];
const TYPING_PAUSE_MS = 300;
const MANY_COLUMNS = 8;
const takesText = (operator: string) => !operator.endsWith("null");

interface Props {
  columns: Column[];
  /** Those that the grid has. */
  shown: Column[];
  query: GridQuery;
  onQuery(query: GridQuery): void;
  onFind(column: string): void;
}

export function FilterBar({ columns, shown, query, onQuery, onFind }: Props) {
  const { filters = [], sort = [] } = query;
  const [draft, setDraft] = useState<Filter>({
    column: columns[0]?.name ?? "",
    operator: "=",
    text: "",
  });

  function add() {
    onQuery({ ...query, filters: [...filters, draft] });
    setDraft({ ...draft, text: "" });
  }

  const choice = (label: string, key: "column" | "operator", options: string[]) => (
    <select
      aria-label={label}
      value={draft[key]}
      title={draft[key]}
      onChange={(event) => setDraft({ ...draft, [key]: event.currentTarget.value })}
    >
      {options.map((option) => (
        <option key={option} value={option}>
          {option === draft[key] && option.length > 14 ? `…${option.slice(-12)}` : option}
        </option>
      ))}
    </select>
  );
  const chip = (kind: string, [before, column, after]: string[], rest: GridQuery) => (
    <button
      type="button"
      class="fnb-chip"
      title={`${before}${column}${after}`}
      aria-label={`Remove ${kind} ${before}${column}${after}`}
      onClick={() => onQuery({ ...query, ...rest })}
    >
      {before}
      <span>
        <LongName text={column ?? ""} />
      </span>
      {after && <span class="fnb-rule">{after}</span>} ×
    </button>
  );

  return (
    <div class="fnb-filters">
      <div class="fnb-bar">
        <RowSearch text={query.search ?? ""} onText={(search) => onQuery({ ...query, search })} />
        {shown.length > MANY_COLUMNS && <ColumnFinder columns={shown} onFind={onFind} />}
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
        </Form>
        {filters.map((rule) =>
          chip(
            "filter",
            [
              "",
              rule.column,
              ` ${rule.operator} ${takesText(rule.operator) ? rule.text || '""' : ""}`,
            ],
            { filters: filters.filter((other) => other !== rule) },
          ),
        )}
        {sort.map((rule) =>
          chip("sort", [rule.descending ? "↓ " : "↑ ", rule.column, ""], {
            sort: sort.filter((other) => other !== rule),
          }),
        )}
      </div>
    </div>
  );
}

function RowSearch({ text, onText }: { text: string; onText(text: string): void }) {
  const [typed, setTyped] = useState(text);
  const report = useRef(onText);
  report.current = onText;
  // Our own text comes back a moment later, by when more may have been typed.
  const reported = useRef(text);
  useEffect(() => {
    if (text !== reported.current) setTyped(text);
    reported.current = text;
  }, [text]);
  useEffect(() => {
    if (typed === text) return;
    const timer = setTimeout(() => {
      reported.current = typed;
      report.current(typed);
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed, text]);
  return <SearchBox label="Search rows" text={typed} onText={setTyped} />;
}

/** Goes to the column of that name, or else to the next one whose name has the text in it. */
function ColumnFinder({ columns, onFind }: { columns: Column[]; onFind(column: string): void }) {
  const list = useMemo(() => `fnb-columns-${Math.random()}`, []);
  const [text, setText] = useState("");
  const turn = useRef(0);
  const names = columns.map(({ name }) => name);
  const fitting = names.filter((name) => name.toLowerCase().includes(text.toLowerCase()));
  const find = () => {
    const found = names.includes(text) ? text : fitting[turn.current++ % fitting.length];
    if (found !== undefined) onFind(found);
  };
  return (
    <Form onSubmit={find}>
      <input
        aria-label="Find column"
        placeholder="Find column"
        list={list}
        aria-invalid={!fitting.length}
        value={text}
        onInput={(event) => {
          const typed = event.currentTarget.value;
          const wasPicked =
            (event.inputType ?? "insertReplacementText") === "insertReplacementText";
          turn.current = 0;
          setText(typed);
          if (wasPicked && names.includes(typed)) onFind(typed);
        }}
      />
      <datalist id={list}>
        {fitting.slice(0, 50).map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </Form>
  );
}
