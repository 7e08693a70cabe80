import type { ServiceManager } from "@jupyterlab/services";
import { refreshIcon, ToolbarButton } from "@jupyterlab/ui-components";
import { Widget } from "@lumino/widgets";
import { mount } from "../mount";
import { FileView } from "./FileView";
import { serverSource } from "./server";

/** A tab's content: the explorer on a file or a run that the server reads. */
export class ServedView extends Widget {
  private version = 0;
  private unmount?: () => void;

  constructor(protected readonly services: ServiceManager.IManager) {
    super();
    this.addClass("fnb-file");
  }

  /** Afresh, even if the path is the same. */
  open(path: string): void {
    const { contents, serverSettings } = this.services;
    const source = serverSource(contents.localPath(path), serverSettings);
    this.unmount = mount(<FileView source={source} version={++this.version} />, this.node);
  }

  refreshButton(tooltip: string, path: () => string): ToolbarButton {
    return new ToolbarButton({ icon: refreshIcon, tooltip, onClick: () => this.open(path()) });
  }

  dispose(): void {
    this.unmount?.();
    super.dispose();
  }
}
