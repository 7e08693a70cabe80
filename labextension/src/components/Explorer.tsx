import { useState } from "preact/hooks";
import { useQuery } from "../hooks/useQuery";
import type { Detail, Opening } from "../model";
import { messageOf, type Source } from "../source";
import { DetailPane } from "./DetailPane";
import { LiveTree } from "./LiveTree";
import { Pending } from "./parts";

export interface Selection {
  selected: string;
  columns: string[];
}

interface Props {
  source: Source;
  opening: Opening;
  selection: Selection;
  onSelection(selection: Selection): void;
}

export function Explorer({ source, selection, onSelection, ...props }: Props) {
  const [refetched, setRefetched] = useState<Opening>();
  const [fetchError, setFetchError] = useState<string>();
  const { root, detail: firstDetail } = refetched ?? props.opening;
  const { selected, columns } = selection;
  const isFirst = selected === firstDetail.node.path;
  const request = { op: "detail", path: selected, fetched: Boolean(refetched) } as const;
  const answer = useQuery<Detail>(source, isFirst ? null : request);
  const detail = isFirst ? firstDetail : answer.value;
  const onSelect = (path: string) =>
    path !== selected && onSelection({ selected: path, columns: [] });
  const hasTree =
    Boolean(root.count) && !(root.count === 1 && firstDetail.page && firstDetail.node.path);
  const loneTableRows = hasTree ? undefined : firstDetail.page?.total;

  async function onFetch() {
    try {
      await source.ask({ op: "fetch" });
      setRefetched(await source.ask<Opening>({ op: "open" }));
    } catch (error) {
      setFetchError(messageOf(error));
    }
  }

  return (
    <div class={`fnb fnb-live fnb-explorer ${hasTree || firstDetail.page ? "fnb-tall" : ""}`}>
      <div class="fnb-split" key={Boolean(refetched)} style={{ "--rows": loneTableRows }}>
        {hasTree && <LiveTree {...{ source, root, selected, onSelect }} />}
        <div class="fnb-detail">
          {detail && !fetchError ? (
            <DetailPane
              key={selected}
              {...{ source, detail, onSelect, onFetch }}
              ticked={columns}
              onTicked={(names) => onSelection({ selected, columns: names })}
            />
          ) : (
            <Pending error={fetchError ?? answer.error} />
          )}
        </div>
      </div>
    </div>
  );
}
