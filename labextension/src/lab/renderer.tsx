import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { type IRenderMime, IRenderMimeRegistry } from "@jupyterlab/rendermime";
import { Panel, Widget } from "@lumino/widgets";
import { Pending } from "../components/parts";
import { SavedView } from "../components/SavedView";
import { MIME_TYPE, VIEW_VERSION, type View } from "../model";
import { mount } from "../mount";

const WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json";
// Ahead of ipywidgets, which shows only an error once its kernel is gone.
const RANK = -100;

/** Draws the saved view at once, and gives way to the output's widget if that comes alive. */
class LiteralRenderer extends Panel implements IRenderMime.IRenderer {
  private readonly saved = new Widget();
  private readonly watcher = new MutationObserver(() => this.revealIfLive());
  private live?: Widget;
  private model?: IRenderMime.IMimeModel;
  private unmount?: () => void;

  constructor() {
    super();
    this.addWidget(this.saved);
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    const view = model.data[MIME_TYPE] as unknown as View;
    const isReadable = view.version <= VIEW_VERSION && view.root;
    const error = "This output was saved by a newer flyte-nb; upgrade to see it.";
    this.unmount = mount(
      isReadable ? <SavedView root={view.root} /> : <Pending error={error} />,
      this.saved.node,
    );
    this.model = model;
    this.live?.dispose();
    this.live = undefined;
    this.saved.show();
    this.startWidget();
  }

  protected onAfterAttach(): void {
    this.startWidget();
  }

  private startWidget(): void {
    const { model } = this;
    const registry = registryAround(this);
    if (this.live || !model?.trusted || !model.data[WIDGET_MIME_TYPE]) return;
    if (!registry?.getFactory(WIDGET_MIME_TYPE)) return;
    const live = registry.createRenderer(WIDGET_MIME_TYPE);
    live.hide();
    this.live = live;
    this.addWidget(live);
    this.watcher.observe(live.node, { childList: true, subtree: true });
    void live.renderModel(model);
  }

  private revealIfLive(): void {
    const isLive = Boolean(this.live?.node.querySelector(".fnb-live"));
    this.live?.setHidden(!isLive);
    this.saved.setHidden(isLive);
  }

  dispose(): void {
    this.watcher.disconnect();
    this.unmount?.();
    super.dispose();
  }
}

/** Each notebook has a registry of its own, which knows that notebook's widgets. */
function registryAround(widget: Widget | null): IRenderMimeRegistry | undefined {
  if (!widget) return undefined;
  return (
    (widget as { rendermime?: IRenderMimeRegistry }).rendermime ?? registryAround(widget.parent)
  );
}

export const rendererPlugin: JupyterFrontEndPlugin<void> = {
  id: "flyte-nb:renderer",
  description: "Shows saved Flyte Literals as a tree, with no kernel.",
  autoStart: true,
  requires: [IRenderMimeRegistry],
  activate(_app, registry: IRenderMimeRegistry) {
    const createRenderer = () => new LiteralRenderer();
    registry.addFactory({ safe: true, mimeTypes: [MIME_TYPE], createRenderer }, RANK);
  },
};
