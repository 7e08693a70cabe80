import { useState } from "preact/hooks";
import { Explorer, type Selection } from "../components/Explorer";
import { Pending } from "../components/parts";
import { useQuery } from "../hooks/useQuery";
import type { Opening } from "../model";
import type { Source } from "../source";

/** The explorer on one version of a file. A new `source` opens the file afresh. */
export function FileView({ source, version }: { source: Source; version: number }) {
  const { value: opening, error } = useQuery<Opening>(source, { op: "open" });
  const [chosen, setChosen] = useState<Selection & { version: number }>();
  if (!opening) {
    return (
      <div class="fnb fnb-message">
        <Pending error={error} />
      </div>
    );
  }
  const initial = { selected: opening.detail.node.path, columns: [] };
  return (
    <Explorer
      {...{ source, opening }}
      selection={chosen?.version === version ? chosen : initial}
      onSelection={(selection) => setChosen({ ...selection, version })}
    />
  );
}
