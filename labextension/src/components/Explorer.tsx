import { useRef, useState } from "preact/hooks";
import { useAction } from "../hooks/useAction";
import { useLiveness } from "../hooks/useLiveness";
import { useQuery } from "../hooks/useQuery";
import type { Detail, GridQuery, Opening } from "../model";
import type { Source } from "../source";
import { DetailPane } from "./DetailPane";
import { LiveTree } from "./LiveTree";
import { Notice } from "./Notice";
import { Pending } from "./parts";
import { arrayOf } from "./Slicer";

export interface Selection {
  selected: string;
  columns: string[];
  query?: GridQuery;
}

interface Props {
  source: Source;
  opening: Opening;
  selection: Selection;
  onSelection(selection: Selection): void;
}

export function Explorer({ source, selection, onSelection, ...props }: Props) {
  const isLive = useLiveness(source);
  const [fetched, setFetched] = useState({ times: 0, opening: props.opening });
  const fetching = useAction();
  const { root, detail: firstDetail } = fetched.times ? fetched.opening : props.opening;
  const { selected } = selection;

  // What came with the widget serves until the user has moved on; by then it may have changed.
  const isFirst = selected === firstDetail.node.path;
  const hasMoved = useRef(false);
  hasMoved.current ||= !isFirst;
  const isAtHand = isFirst && !(hasMoved.current && isLive);
  const request = { op: "detail", path: selected, fetches: fetched.times } as const;
  const answer = useQuery<Detail>(source, isAtHand ? null : request);
  const detail = isAtHand ? firstDetail : answer.value;
  // The last node stays until another has come, or for good once the kernel has gone.
  const shown = useRef({ detail: firstDetail, selection });
  if (detail) shown.current = { detail, selection };

  const onSelect = (path: string) => {
    fetching.reset();
    if (path !== selected) onSelection({ selected: path, columns: [] });
  };
  const onFetch = () =>
    fetching.run(async () => {
      await source.ask({ op: "fetch" });
      setFetched({ times: fetched.times + 1, opening: await source.ask<Opening>({ op: "open" }) });
    });

  const isLone = root.count === 1 && firstDetail.page && firstDetail.node.path;
  const hasTree = Boolean(root.count) && !(isLone && !firstDetail.members);
  const isTall = hasTree || firstDetail.page || firstDetail.html || firstDetail.gap;
  const isShort = !hasTree && firstDetail.node.kind === "dataset";
  const error = fetching.error ?? answer.error;

  return (
    <div class={`fnb fnb-live fnb-explorer ${isTall ? "fnb-tall" : ""}`}>
      <Notice source={source} />
      <div
        class="fnb-split"
        key={fetched.times}
        style={{ "--rows": isShort ? firstDetail.page?.total : undefined }}
      >
        {hasTree && <LiveTree {...{ source, root, selected, onSelect }} />}
        <div class="fnb-detail" aria-busy={!detail && !error}>
          {error && <Pending error={detail ? error : `${selected} cannot be shown. ${error}`} />}
          {!(answer.error && isLive) && (
            <div class={`fnb-panel ${detail || error ? "" : "fnb-stale"}`}>
              <DetailPane
                key={arrayOf(shown.current.detail)}
                {...{ source, onSelect, onFetch, onSelection }}
                {...shown.current}
              />
            </div>
          )}
        </div>
      </div>
    </div>
  );
}
