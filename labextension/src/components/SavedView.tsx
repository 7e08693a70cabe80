import { useState } from "preact/hooks";
import { count, counted } from "../format";
import type { Box, Diagram, Node, Table } from "../model";
import {
  hasBody,
  idsByPath,
  isInside,
  leftOutWithin,
  matching,
  parentId,
  visibleRows,
} from "../outline";
import { ColumnsTable } from "./ColumnsTable";
import { Drawings } from "./Drawings";
import { CellText, Facts, NodeText, Offers, SearchBox } from "./parts";
import { picturesOf, RunPicture } from "./RunPicture";
import { Tabs } from "./Tabs";
import { Tree } from "./Tree";

const FEW_CHILDREN = 8;

/** A view that a notebook holds whole: it folds and searches with no kernel. */
export function SavedView({ root }: { root: Node }) {
  const [text, setText] = useState("");
  const [toggled, setToggled] = useState<Record<string, boolean>>({});
  const shown = text ? matching(root, text) : root;
  const opensChildren = (root.children?.length ?? 0) <= FEW_CHILDREN;
  const [wanted, setWanted] = useState<{ id: string }>();
  const ids = new Map(idsByPath(root));
  const unsearched = leftOutWithin(root);

  function reveal(path: string) {
    const [, id = ""] = [...ids].findLast(([held]) => held === path || isInside(path, held)) ?? [];
    const opened = text ? {} : { ...toggled };
    for (let above = id; above; above = parentId(above)) opened[above] = true;
    setText("");
    setToggled(opened);
    setWanted({ id });
  }

  function isExpanded(node: Node, id: string): boolean {
    const isTopLevel = id.lastIndexOf("/") === 0;
    const isSummarised = Boolean(node.count) && /^[[{]/.test(node.preview);
    const startsOpen = node.unfolded ?? (isTopLevel && opensChildren && !isSummarised);
    return toggled[id] ?? (Boolean(text) || !id || startsOpen);
  }

  return (
    <div class="fnb fnb-saved">
      {Boolean(root.children?.length) && (
        <SearchBox
          label="Search"
          text={text}
          onText={(typed) => {
            setText(typed);
            setToggled({});
          }}
        />
      )}
      {shown ? (
        <Tree
          label="Literal"
          wanted={wanted}
          rows={visibleRows(shown, { childrenOf: (node) => node.children ?? [], isExpanded })}
          canExpand={({ node }) => Boolean(node.count) || hasBody(node)}
          onToggle={({ id, expanded }) => setToggled({ ...toggled, [id]: !expanded })}
          more={({ missing = 0 }) => `… ${count(missing)} more left out`}
          body={({ node }) =>
            hasBody(node) && <Body node={node} holds={(path) => ids.has(path)} onSelect={reveal} />
          }
        />
      ) : (
        <p class="fnb-status">Nothing in this saved view matches.</p>
      )}
      {text && unsearched > 0 && (
        <p class="fnb-status" role="status">
          Not searched: {count(unsearched)} more that this saved view leaves out.
        </p>
      )}
    </div>
  );
}

interface BodyProps {
  node: Node;
  holds(path: string): boolean;
  onSelect(path: string): void;
}

function Body({ node, holds, onSelect }: BodyProps) {
  return (
    <div class="fnb-body" tabIndex={node.table ? 0 : undefined}>
      <Facts node={node} />
      <Offers offers={node.offers?.filter(([, path]) => holds(path))} onSelect={onSelect} />
      <NodeText node={node} />
      <Drawings node={node} />
      {node.diagram ? (
        <SavedRun diagram={node.diagram} {...{ node, holds, onSelect }} />
      ) : (
        node.table && <SavedTable table={node.table} />
      )}
    </div>
  );
}

function SavedRun({ diagram, node, holds, onSelect }: BodyProps & { diagram: Diagram }) {
  const [tab, setTab] = useState("Graph");
  const [lacking, setLacking] = useState("");

  /** An action's line has its inputs, so a link opens the action that takes its value. */
  function open(path: string, box?: Box) {
    const opened =
      box ??
      diagram.boxes.findLast((one) => one.name && (one.path === path || isInside(path, one.path)));
    const isHeld = opened?.name && holds(opened.path);
    setLacking(isHeld ? "" : (opened?.label ?? "That"));
    if (isHeld) onSelect(path);
  }

  return (
    <>
      <div class="fnb-tabs">
        <Tabs
          names={[...picturesOf(diagram), ...(node.table ? ["Table"] : [])]}
          chosen={tab}
          onChoose={setTab}
        />
      </div>
      <div role="tabpanel" aria-label={tab}>
        {tab === "Table" ? (
          node.table && <SavedTable table={node.table} />
        ) : (
          <RunPicture diagram={diagram} isTimeline={tab === "Timeline"} onOpen={open} />
        )}
      </div>
      {lacking && (
        <p class="fnb-status" role="status">
          This saved view has no more of {lacking}; explore the run to open it.
        </p>
      )}
    </>
  );
}

function SavedTable({ table }: { table: Table }) {
  const kinds = table.shown.map((name) => table.columns.find((c) => c.name === name)?.kind);
  const alignment = (index: number) => (kinds[index] === "number" ? "fnb-number" : "");
  const leftOut = table.columnCount - table.columns.filter(({ isIndex }) => !isIndex).length;
  return (
    <>
      {!table.bare && <ColumnsTable columns={table.columns} />}
      {leftOut > 0 && <p class="fnb-note">… {counted(leftOut, "more column")} left out</p>}
      {table.rows.length > 0 && (
        <table class="fnb-table">
          <thead>
            <tr>
              {table.shown.map((name, index) => (
                <th class={alignment(index)}>{name}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {table.rows.map((row) => (
              <tr>
                {row.map((cell, index) => (
                  <td class={alignment(index)}>
                    <CellText cell={cell} kind={kinds[index]} />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {table.rows.length > 0 && table.rows.length !== table.rowCount && (
        <p class="fnb-note">
          … showing the first {counted(table.rows.length, "row")}
          {table.bare && table.rowCount !== null && ` of ${count(table.rowCount)}`}
        </p>
      )}
    </>
  );
}
