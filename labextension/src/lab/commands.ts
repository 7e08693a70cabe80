import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette } from "@jupyterlab/apputils";
import { INotebookTracker, NotebookActions } from "@jupyterlab/notebook";

const CELLS = [
  {
    command: "flyte-nb:insert-explorer",
    label: "Insert Flyte Explorer Cell",
    magic: "%flyte_explore outputs.pb",
  },
  {
    command: "flyte-nb:insert-resolver-map",
    label: "Insert Flyte Resolver Map Cell",
    magic: "%flyte_resolver",
  },
];

export const commandsPlugin: JupyterFrontEndPlugin<void> = {
  id: "flyte-nb:commands",
  description: "Inserts explorer and resolver-map cells.",
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ICommandPalette],
  activate(app, notebooks: INotebookTracker, palette: ICommandPalette | null) {
    for (const { command, label, magic } of CELLS) {
      app.commands.addCommand(command, {
        label,
        isEnabled: () => notebooks.currentWidget !== null,
        execute() {
          const notebook = notebooks.currentWidget?.content;
          if (!notebook) return;
          NotebookActions.insertBelow(notebook);
          // Unlike %load_ext, this says nothing when the extension is already loaded.
          notebook.activeCell?.model.sharedModel.setSource(`%reload_ext flyte_nb\n${magic}`);
          notebook.mode = "edit";
        },
      });
      palette?.addItem({ command, category: "Flyte" });
    }
  },
};
