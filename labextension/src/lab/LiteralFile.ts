import type { DocumentRegistry } from "@jupyterlab/docregistry";
import type { ServiceManager } from "@jupyterlab/services";
import { ServedView } from "./ServedView";

const POLL_MS = 2000;

/** Follows its file through renames and changes on disk. */
export class LiteralFile extends ServedView {
  private readonly timer = setInterval(() => this.isVisible && void this.refresh(), POLL_MS);
  private seen?: string;

  constructor(
    private readonly context: DocumentRegistry.Context,
    services: ServiceManager.IManager,
  ) {
    super(services);
    context.pathChanged.connect(this.refresh, this);
    void this.refresh();
    // "Reload from Disk" must read again, though the file itself has not changed.
    context.revert = async () => this.open(context.path);
  }

  private async refresh(): Promise<void> {
    const { path } = this.context;
    const state = await this.services.contents.get(path, { content: false }).then(
      (file) => `${path} ${file.last_modified} ${file.size}`,
      () => "unavailable",
    );
    if (state === this.seen || this.isDisposed || path !== this.context.path) return;
    this.seen = state;
    this.open(path);
  }

  dispose(): void {
    clearInterval(this.timer);
    super.dispose();
  }
}
