// The anywidget adapter.

import { Explorer, type Selection } from "./components/Explorer";
import { Pending } from "./components/parts";
import { ResolverMap } from "./components/ResolverMap";
import { connect, type WidgetModel } from "./kernel";
import type { Opening } from "./model";
import { mount } from "./mount";
import type { ResolverTable } from "./resolverModel";
import type { Source } from "./source";

const CHANGES = ["change:selected", "change:columns", "change:_query", "change:_table"];

function content(model: WidgetModel, source: Source) {
  if (model.get("_component") === "resolver") {
    return <ResolverMap source={source} table={model.get("_table") as ResolverTable} />;
  }
  const opening = model.get("_opening") as Opening | { error: string };
  if ("error" in opening) return <Pending error={opening.error} />;
  const selection = {
    selected: model.get("selected"),
    columns: model.get("columns"),
    query: model.get("_query"),
  } as Selection;

  function onSelection({ selected, columns, query = {} }: Selection) {
    model.set("selected", selected);
    model.set("columns", columns);
    model.set("_query", query);
    if (source.isLive) model.save_changes();
  }

  return <Explorer {...{ source, opening, selection, onSelection }} />;
}

function render({ model, el }: { model: WidgetModel; el: HTMLElement }) {
  const { source, disconnect } = connect(model);
  const draw = () => mount(content(model, source), el);
  const unmount = draw();
  for (const change of CHANGES) model.on(change, draw);
  return () => {
    for (const change of CHANGES) model.off(change, draw);
    disconnect();
    unmount();
  };
}

export default { render };
