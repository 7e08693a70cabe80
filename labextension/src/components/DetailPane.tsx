import { useState } from "preact/hooks";
import { copyText } from "../clipboard";
import { count } from "../format";
import { useAction } from "../hooks/useAction";
import { useQuery } from "../hooks/useQuery";
import type { Code, Detail, Diagram } from "../model";
import type { Source } from "../source";
import { Dataset, projectionOf } from "./Dataset";
import { Drawings } from "./Drawings";
import type { Selection } from "./Explorer";
import { LongText } from "./LongText";
import { Facts, NodeLine, NodeText, Offers, Pending } from "./parts";
import { Report } from "./Report";
import { picturesOf, RunPicture } from "./RunPicture";
import { Slicer } from "./Slicer";
import { Tabs } from "./Tabs";
import { Thumbnails } from "./Thumbnails";

interface Props {
  source: Source;
  detail: Detail;
  selection: Selection;
  onSelection(selection: Selection): void;
  onSelect(path: string): void;
  onFetch(): void;
}

function tabsOf({ node, page, raw }: Detail): string[] {
  const isDrawn = node.charts?.length || node.bars?.length || node.pictures?.length;
  const ofTable = isDrawn ? ["Value", "Table"] : ["Table", node.table?.bare ? "Value" : "Columns"];
  const ofLiteral = raw === undefined ? [] : ["LiteralType", "Protobuf"];
  return [...picturesOf(node.diagram), ...(page ? ofTable : ["Value"]), ...ofLiteral, "Python"];
}

/** The explorer's right side: everything about the chosen node. */
export function DetailPane({ source, detail, selection, onSelection, onSelect, onFetch }: Props) {
  const { node, page } = detail;
  const { table, path } = node;
  const { columns: ticked, query = {} } = selection;
  const tabs = tabsOf(detail);
  const [wanted, setTab] = useState("");
  const tab = tabs.includes(wanted) ? wanted : tabs[0];
  const copying = useAction();
  // From the Value tab, the code gives the value and not the table that stands for it.
  const [isOfTable, setIsOfTable] = useState(tab === "Table");
  const columns = table && page && isOfTable ? projectionOf(table, ticked) : undefined;
  const codeRequest = { op: "code", path, columns: columns?.map((c) => c.name), ...query } as const;
  const code = useQuery<Code>(source, tab === "Python" ? codeRequest : null);
  const showsGrid = tab === "Table" || tab === "Columns";
  const showsPicture = tab === "Graph" || tab === "Timeline";

  function choose(name = "") {
    setTab(name);
    if (["Graph", "Timeline", "Table", "Value"].includes(name)) setIsOfTable(name === "Table");
  }

  const copy = () =>
    copying.run(async () => {
      try {
        await copyText((await source.ask<Code>(codeRequest)).code);
      } catch (error) {
        setTab("Python"); // which has the reason, or the code to select by hand
        throw error;
      }
    });

  return (
    <>
      <div class="fnb-title">
        <NodeLine node={node} label={node.place ?? path} />
      </div>
      <Facts node={node} scrolls />
      <Offers offers={node.offers} onSelect={onSelect} />
      {node.needsFetch && source.canFetch && (
        <div class="fnb-bar">
          <button type="button" onClick={onFetch}>
            Fetch it
          </button>
        </div>
      )}
      {(detail.index !== undefined || detail.isSlice) && (
        <Slicer {...{ source, detail, onSelect }} />
      )}
      <div class="fnb-tabs">
        <Tabs names={tabs} chosen={tab} onChoose={choose} />
        <button type="button" onClick={copy} onBlur={copying.reset}>
          {copying.isDone ? "Copied" : copying.error ? "Not copied" : "Copy as Python"}
        </button>
      </div>
      {table && page && (showsGrid || isOfTable) && (
        <div class="fnb-panel" role="tabpanel" aria-label="Table" hidden={!showsGrid}>
          {showsGrid && <NodeText node={node} />}
          <Dataset
            key={path}
            {...{ source, path, table, ticked, query }}
            firstPage={page}
            showsColumns={tab === "Columns"}
            onTicked={(names) => onSelection({ ...selection, columns: names })}
            onQuery={(changed) => onSelection({ ...selection, query: changed })}
            onOpen={onSelect}
            opensOnClick={node.kind === "run"}
          />
        </div>
      )}
      {node.diagram && (
        <div class="fnb-panel fnb-value" role="tabpanel" aria-label={tab} hidden={!showsPicture}>
          <RunPicture
            diagram={node.diagram}
            isTimeline={tab === "Timeline"}
            onOpen={(opened) => (opened === path ? choose("Table") : onSelect(opened))}
            readWhole={() => source.ask<Diagram>({ op: "diagram", path })}
          />
          {showsPicture && <NodeText node={node} />}
        </div>
      )}
      {!(showsGrid || showsPicture) && (
        <div class="fnb-scroll fnb-value" role="tabpanel" aria-label={tab} tabIndex={0}>
          {tab === "Value" && <Value {...{ source, detail, onSelect }} />}
          {tab === "LiteralType" && <pre>{detail.literalType}</pre>}
          {tab === "Protobuf" && <pre>{detail.raw}</pre>}
          {tab === "Python" &&
            (code.value ? <pre>{code.value.code}</pre> : <Pending error={code.error} />)}
        </div>
      )}
    </>
  );
}

function Value({ source, detail, onSelect }: Pick<Props, "source" | "detail" | "onSelect">) {
  const { node, gallery } = detail;
  const members = node.bars?.length ? [] : (detail.members ?? []);
  const leftOut = members.length && (node.count ?? 0) - members.length;
  const listed = members.filter(({ path }) => !gallery?.steps.includes(path));
  return (
    <>
      {node.kind === "unreadable" && <Pending error={node.preview} />}
      {node.kind === "pickle" && (
        <p class="fnb-note">A pickle is described from its opcodes and never loaded here.</p>
      )}
      <NodeText node={node} />
      <Drawings node={node} />
      {detail.remark && <p class="fnb-note">{detail.remark}</p>}
      {detail.text !== undefined && <LongText {...{ source, detail }} />}
      {detail.html !== undefined && <Report html={detail.html} />}
      {gallery && <Thumbnails {...{ source, detail, onSelect }} first={gallery} />}
      <div class="fnb-members">
        {listed.map((member) => (
          <button type="button" key={member.path} onClick={() => onSelect(member.path)}>
            <NodeLine node={member} label={member.name || '""'} />
          </button>
        ))}
      </div>
      {leftOut > 0 && <p class="fnb-note">… {count(leftOut)} more in the tree</p>}
    </>
  );
}
