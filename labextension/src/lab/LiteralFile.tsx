import type { DocumentRegistry } from "@jupyterlab/docregistry";
import type { ServiceManager } from "@jupyterlab/services";
import { Widget } from "@lumino/widgets";
import { mount } from "../mount";
import { FileView } from "./FileView";
import { serverSource } from "./server";

const POLL_MS = 2000;

/** A tab's content, which follows its file through renames and changes on disk. */
export class LiteralFile extends Widget {
  private readonly timer = setInterval(() => this.isVisible && void this.refresh(), POLL_MS);
  private seen?: string;
  private version = 0;
  private unmount?: () => void;

  constructor(
    private readonly context: DocumentRegistry.Context,
    private readonly services: ServiceManager.IManager,
  ) {
    super();
    this.addClass("fnb-file");
    context.pathChanged.connect(this.refresh, this);
    void this.refresh();
  }

  private async refresh(): Promise<void> {
    const { path, localPath } = this.context;
    const state = await this.services.contents.get(path, { content: false }).then(
      (file) => `${path} ${file.last_modified} ${file.size}`,
      () => "unavailable",
    );
    if (state === this.seen || this.isDisposed || path !== this.context.path) return;
    this.seen = state;
    const source = serverSource(localPath, this.services.serverSettings);
    this.unmount = mount(<FileView source={source} version={++this.version} />, this.node);
  }

  dispose(): void {
    clearInterval(this.timer);
    this.unmount?.();
    super.dispose();
  }
}
