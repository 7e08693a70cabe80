import { useMemo, useRef, useState } from "preact/hooks";
import { count, counted } from "../format";
import { useLiveness } from "../hooks/useLiveness";
import { useQuery } from "../hooks/useQuery";
import type {
  Exported,
  Imported,
  Mapping,
  MappingRow,
  MissRow,
  Resolution,
  ResolverTable,
} from "../resolverModel";
import { messageOf, type Request, type Source } from "../source";
import { MappingForm } from "./MappingForm";
import { Notice } from "./Notice";
import { Pending, SearchBox } from "./parts";

const ROWS_SHOWN = 200;
const BLANK: Mapping = { source: "", target: "", prefix: false };

interface Props {
  source: Source;
  table: ResolverTable;
}

export function ResolverMap({ source, table }: Props) {
  const isLive = useLiveness(source);
  return (
    <div class="fnb fnb-live fnb-resolver">
      <Notice source={source} />
      <fieldset disabled={!isLive}>
        <Editor source={source} table={isLive ? table : asLastSeen(table)} />
      </fieldset>
    </div>
  );
}

function asLastSeen(table: ResolverTable): ResolverTable {
  const rows = table.rows.map((row) => ({ ...row, detail: row.detail || "when last seen" }));
  return { ...table, rows };
}

function Editor({ source, table }: Props) {
  const { rows, misses } = table;
  const [filter, setFilter] = useState("");
  const [draft, setDraft] = useState<{ mapping: Mapping; replaces?: Mapping }>({ mapping: BLANK });
  const [outcome, setOutcome] = useState<{ text?: string; error?: string }>({});
  const picker = useRef<HTMLInputElement>(null);
  const needle = filter.toLowerCase();
  const shown = rows.filter(({ mapping: m }) =>
    `${m.source}\n${m.target}`.toLowerCase().includes(needle),
  );

  async function attempt<T>(request: Request<NoInfer<T>>): Promise<T | undefined> {
    setOutcome({});
    try {
      return await source.ask<T>(request);
    } catch (error) {
      setOutcome({ error: messageOf(error) });
    }
  }

  async function exportAll() {
    const reply = await attempt<Exported>({ op: "export" });
    if (!reply) return;
    const href = URL.createObjectURL(new Blob([reply.text], { type: "application/json" }));
    Object.assign(document.createElement("a"), { href, download: "flyte_mappings.json" }).click();
    URL.revokeObjectURL(href);
  }

  async function importFrom(input: HTMLInputElement) {
    const text = await input.files?.[0]?.text();
    input.value = "";
    const reply = text !== undefined && (await attempt<Imported>({ op: "import", text }));
    if (!reply) return;
    const replacing = reply.replaced ? `, in place of ${count(reply.replaced)} that were here` : "";
    setOutcome({ text: `Imported ${counted(reply.count, "mapping")}${replacing}.` });
  }

  async function submit(mapping: Mapping) {
    setOutcome({});
    await source.ask({ op: "add", ...mapping, replaces: draft.replaces });
    setDraft({ mapping: { ...BLANK } });
  }

  function mend({ uri, remedy }: MissRow) {
    const own = rows.find(({ mapping }) => mapping.source === uri && !mapping.prefix)?.mapping;
    if (remedy) attempt({ op: "add", ...remedy });
    else setDraft({ mapping: own ?? { ...BLANK, source: uri }, replaces: own });
  }

  return (
    <>
      <div class="fnb-bar">
        <span class="fnb-name">Resolver map</span>
        <SearchBox label="Filter mappings" text={filter} onText={setFilter} />
        <button type="button" onClick={() => picker.current?.click()}>
          Import
        </button>
        <button type="button" onClick={exportAll} disabled={!rows.length}>
          Export
        </button>
        <input
          type="file"
          accept=".json"
          hidden
          ref={picker}
          onChange={(e) => importFrom(e.currentTarget)}
        />
      </div>
      {rows.length ? (
        <div class="fnb-scroll">
          <table class="fnb-table" aria-label="Mappings">
            <thead>
              <tr>
                <th>URI</th>
                <th>match</th>
                <th>target</th>
                <th colSpan={2}>status</th>
              </tr>
            </thead>
            <tbody>
              {shown.slice(0, ROWS_SHOWN).map(({ mapping, ...state }) => (
                <tr key={`${mapping.prefix} ${mapping.source}`}>
                  <td>{mapping.source}</td>
                  <td class="fnb-type">{mapping.prefix ? "prefix" : "exact"}</td>
                  <td>{mapping.target}</td>
                  <Status
                    {...state}
                    onCheck={() => attempt({ op: "exists", target: mapping.target })}
                  />
                  <td class="fnb-actions">
                    <button type="button" onClick={() => setDraft({ mapping, replaces: mapping })}>
                      Edit
                    </button>
                    <button type="button" onClick={() => attempt({ op: "remove", ...mapping })}>
                      Remove
                    </button>
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
          {shown.length > ROWS_SHOWN && (
            <p class="fnb-note">… {count(shown.length - ROWS_SHOWN)} more; filter to find them</p>
          )}
          {!shown.length && <p class="fnb-note">No mapping matches the filter.</p>}
        </div>
      ) : (
        <p class="fnb-note">
          No mappings yet. An exact mapping gives a <code>flyte://</code> name a location; a prefix
          mapping follows data that has moved. Add one below, or run{" "}
          <code>%flyte_resolver add URI PATH</code> or{" "}
          <code>%flyte_to_literal df --alias NAME</code>.
        </p>
      )}
      <MappingForm
        initial={draft.mapping}
        isEdit={Boolean(draft.replaces)}
        onSubmit={submit}
        onCancel={() => setDraft({ mapping: { ...BLANK } })}
      />
      {outcome.error && <Pending error={outcome.error} />}
      {outcome.text && (
        <p class="fnb-status" role="status">
          {outcome.text}
        </p>
      )}
      <Trial source={source} table={table} />
      {misses.length > 0 && <Misses misses={misses} onMend={mend} />}
    </>
  );
}

const TONES: Record<string, string> = { exists: "fnb-good", missing: "fnb-error" };

function Status({ status, detail, onCheck }: Omit<MappingRow, "mapping"> & { onCheck(): void }) {
  const isCurrent = status in TONES && !detail;
  return (
    <td>
      <span class={TONES[status]}>{status}</span>{" "}
      {detail && <span class="fnb-prose">{detail} </span>}
      {!isCurrent && (
        <button type="button" onClick={onCheck}>
          Check
        </button>
      )}
    </td>
  );
}

function Misses({ misses, onMend }: { misses: MissRow[]; onMend(miss: MissRow): void }) {
  return (
    <table class="fnb-table" aria-label="Recent misses">
      <thead>
        <tr>
          <th>recent miss</th>
          <th>at</th>
          <th colSpan={2}>why</th>
        </tr>
      </thead>
      <tbody>
        {misses.map((miss) => (
          <tr key={miss.uri}>
            <td>{miss.uri}</td>
            <td>{miss.place}</td>
            <td class="fnb-prose">{miss.why}</td>
            <td class="fnb-actions">
              <button
                type="button"
                title={miss.remedy ? `${miss.remedy.source} → ${miss.remedy.target}` : undefined}
                onClick={() => onMend(miss)}
              >
                {miss.remedy ? (miss.remedy.prefix ? "Map the folder" : "Map it too") : "Map…"}
              </button>
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Trial({ source, table }: Props) {
  const [uri, setUri] = useState("");
  // Each new table makes it a new question.
  const given = useMemo(() => Math.random(), [table]);
  const request = uri ? ({ op: "try", uri, given } as const) : null;
  const { value, error } = useQuery<Resolution>(source, request);
  return (
    <>
      <div class="fnb-bar">
        <SearchBox label="Try a URI" text={uri} onText={setUri} />
      </div>
      {uri &&
        (value ? (
          <p class="fnb-status" role="status">
            {value.resolved && <samp class="fnb-good">→ {value.resolved} </samp>}
            {value.why}
          </p>
        ) : (
          <Pending error={error} />
        ))}
    </>
  );
}
