import {
  ILabShell,
  ILayoutRestorer,
  type JupyterFrontEnd,
  type JupyterFrontEndPlugin,
} from "@jupyterlab/application";
import { MainAreaWidget, WidgetTracker } from "@jupyterlab/apputils";
import { PathExt } from "@jupyterlab/coreutils";
import { IFileBrowserFactory } from "@jupyterlab/filebrowser";
import { literalIcon } from "./icon";
import { notebookButton } from "./notebooks";
import { ServedView } from "./ServedView";

const COMMAND = "flyte-nb:open-run";

/** A folder is no document, so a run's tab is not the document manager's. */
class RunTab extends MainAreaWidget<ServedView> {
  constructor(
    app: JupyterFrontEnd,
    readonly path: string,
  ) {
    super({ content: new ServedView(app.serviceManager) });
    Object.assign(this.title, { label: PathExt.basename(path), caption: path, icon: literalIcon });
    this.toolbar.addItem(
      "refresh",
      this.content.refreshButton("Read the run again", () => path),
    );
    this.toolbar.addItem(
      "open-in-notebook",
      notebookButton(app, "run", () => path),
    );
  }
}

export const runsPlugin: JupyterFrontEndPlugin<void> = {
  id: "flyte-nb:runs",
  description: "Opens a folder or a zip as a Flyte run.",
  autoStart: true,
  optional: [ILabShell, IFileBrowserFactory, ILayoutRestorer],
  activate(
    app,
    shell: ILabShell | null,
    browsers: IFileBrowserFactory | null,
    restorer: ILayoutRestorer | null,
  ) {
    if (!shell) return; // Notebook 7 has no tabs
    const tracker = new WidgetTracker<RunTab>({ namespace: "flyte-runs" });

    function chosen(): string | undefined {
      const [item, ...more] = browsers?.tracker.currentWidget?.selectedItems() ?? [];
      const mayBeRun = item && (item.type === "directory" || /\.zip$/i.test(item.name));
      return mayBeRun && !more.length ? item.path : undefined;
    }

    app.commands.addCommand(COMMAND, {
      label: "Open as Flyte Run",
      icon: literalIcon,
      isVisible: () => chosen() !== undefined,
      execute(args) {
        const path = typeof args.path === "string" ? args.path : chosen();
        if (path === undefined) return;
        const tab = tracker.find((open) => open.path === path) ?? new RunTab(app, path);
        if (!tracker.has(tab)) {
          shell.add(tab, "main");
          void tracker.add(tab);
        }
        tab.content.open(path);
        shell.activateById(tab.id);
      },
    });
    app.contextMenu.addItem({ command: COMMAND, selector: ".jp-DirListing-item", rank: 1.5 });
    void restorer?.restore(tracker, {
      command: COMMAND,
      args: ({ path }) => ({ path }),
      name: ({ path }) => path,
    });
  },
};
