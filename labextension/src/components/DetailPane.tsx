import { useState } from "preact/hooks";
import { count } from "../format";
import { useQuery } from "../hooks/useQuery";
import type { Code, Detail } from "../model";
import type { Source } from "../source";
import { Dataset, projectionOf } from "./Dataset";
import { Facts, NodeLine, NodeText, Pending } from "./parts";

interface Props {
  source: Source;
  detail: Detail;
  ticked: string[];
  onTicked(names: string[]): void;
  onSelect(path: string): void;
  onFetch(): void;
}

/** The explorer's right side: everything about the chosen node. */
export function DetailPane({ source, detail, ticked, onTicked, onSelect, onFetch }: Props) {
  const { node, page } = detail;
  const { table, path } = node;
  const tabs = [
    ...(page ? ["Table", table?.bare ? "Value" : "Columns"] : ["Value"]),
    ...(detail.raw === undefined ? [] : ["LiteralType", "Protobuf"]),
    "Python",
  ];
  const [tab, setTab] = useState(tabs[0]);
  const [copied, setCopied] = useState(false);
  const columns = table && page ? projectionOf(table, ticked).map(({ name }) => name) : undefined;
  const codeRequest = { op: "code", path, columns } as const;
  const code = useQuery<Code>(source, tab === "Python" ? codeRequest : null);

  async function copy() {
    setTab("Python"); // where the clipboard is refused, the code can still be selected
    try {
      await navigator.clipboard.writeText((await source.ask<Code>(codeRequest)).code);
      setCopied(true);
    } catch {
      setCopied(false);
    }
  }

  function onTabKey(event: KeyboardEvent) {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!step) return;
    const index = (tabs.indexOf(tab ?? "") + step + tabs.length) % tabs.length;
    setTab(tabs[index]);
    ((event.currentTarget as HTMLElement).children[index] as HTMLElement).focus();
  }

  return (
    <>
      <div class="fnb-title">
        <NodeLine node={node} label={path} />
      </div>
      <Facts node={node} />
      {node.needsFetch && source.canFetch && (
        <div class="fnb-bar">
          <button type="button" onClick={onFetch}>
            Fetch it
          </button>
        </div>
      )}
      <div class="fnb-tabs">
        <div role="tablist" onKeyDown={onTabKey}>
          {tabs.map((name) => (
            <button
              key={name}
              type="button"
              role="tab"
              aria-selected={name === tab}
              tabIndex={name === tab ? 0 : -1}
              onClick={() => setTab(name)}
            >
              {name}
            </button>
          ))}
        </div>
        <button type="button" onClick={copy} onBlur={() => setCopied(false)}>
          {copied ? "Copied" : "Copy as Python"}
        </button>
      </div>
      {table && page && (
        <div class="fnb-panel" role="tabpanel" hidden={tab !== "Table" && tab !== "Columns"}>
          <NodeText node={node} />
          <Dataset
            onOpen={onSelect}
            {...{ source, path, table, ticked, onTicked }}
            firstPage={page}
            showsColumns={tab === "Columns"}
          />
        </div>
      )}
      {tab !== "Table" && tab !== "Columns" && (
        <div class="fnb-scroll" role="tabpanel">
          {tab === "Value" && <Value detail={detail} onSelect={onSelect} />}
          {tab === "LiteralType" && <pre>{detail.literalType}</pre>}
          {tab === "Protobuf" && <pre>{detail.raw}</pre>}
          {tab === "Python" &&
            (code.value ? <pre>{code.value.code}</pre> : <Pending error={code.error} />)}
        </div>
      )}
    </>
  );
}

function Value({ detail, onSelect }: Pick<Props, "detail" | "onSelect">) {
  const { node, members } = detail;
  const leftOut = (node.count ?? 0) - (members?.length ?? 0);
  return (
    <>
      {node.kind === "unreadable" && <Pending error={node.preview} />}
      {node.kind === "pickle" && (
        <p class="fnb-note">A pickle is described from its opcodes and never loaded here.</p>
      )}
      <NodeText node={node} />
      {detail.remark && <p class="fnb-note">{detail.remark}</p>}
      {detail.text !== undefined && <pre>{detail.text}</pre>}
      {detail.image && <img src={detail.image} alt={node.preview} />}
      <div class="fnb-members">
        {members?.map((member) => (
          <button type="button" key={member.path} onClick={() => onSelect(member.path)}>
            <NodeLine node={member} label={member.name || '""'} />
          </button>
        ))}
      </div>
      {leftOut > 0 && <p class="fnb-note">… {count(leftOut)} more in the tree</p>}
    </>
  );
}
