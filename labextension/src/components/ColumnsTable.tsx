import { count, size } from "../format";
import type { Column } from "../model";
import { CellText } from "./parts";

interface Props {
  columns: Column[];
  /** With these the projection can be changed; without, it is only shown. */
  ticked?: string[];
  onTick?(name: string, ticked: boolean): void;
}

/** Each column's stored and declared type, and what the footer says of it. */
export function ColumnsTable({ columns, ticked, onTick }: Props) {
  const has = (key: keyof Column) => columns.some((column) => column[key] !== undefined);
  const isKept = (column: Column) => ticked?.includes(column.name) ?? column.kept;
  const showsProjection = !onTick && !columns.every(isKept);
  return (
    <table class="fnb-table">
      <thead>
        <tr>
          <th>column</th>
          <th>stored</th>
          {has("declared") && <th>declared</th>}
          {onTick && has("bytes") && <th class="fnb-number">size</th>}
          {has("nulls") && <th class="fnb-number">nulls</th>}
          {has("min") && <th>min</th>}
          {has("min") && <th>max</th>}
          {showsProjection && <th>projection</th>}
        </tr>
      </thead>
      <tbody>
        {columns.map((column) => (
          <tr key={column.name} class={isKept(column) ? "" : "fnb-dropped"}>
            <th scope="row">
              {onTick ? (
                <label>
                  <input
                    type="checkbox"
                    checked={isKept(column)}
                    disabled={isKept(column) && ticked?.length === 1}
                    onChange={(event) => onTick(column.name, event.currentTarget.checked)}
                  />
                  <span class="fnb-wrapped">{column.name}</span>
                </label>
              ) : (
                <span class="fnb-wrapped">{column.name}</span>
              )}
              {column.isIndex && !column.name.startsWith("(index") && " (index)"}
            </th>
            <td class="fnb-type">{column.type}</td>
            {has("declared") && (
              <td class={column.mismatch ? "fnb-error" : "fnb-type"}>
                {column.declared}
                {column.mismatch && " (mismatch)"}
              </td>
            )}
            {onTick && has("bytes") && (
              <td class="fnb-number">{column.bytes !== undefined && size(column.bytes)}</td>
            )}
            {has("nulls") && (
              <td class="fnb-number">{column.nulls !== undefined && count(column.nulls)}</td>
            )}
            {has("min") &&
              [column.min, column.max].map((bound) => (
                <td>{bound !== undefined && <CellText cell={bound} kind={column.kind} />}</td>
              ))}
            {showsProjection && <td>{column.kept ? "kept" : "dropped"}</td>}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
