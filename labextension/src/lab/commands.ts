import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette } from "@jupyterlab/apputils";
import { PathExt } from "@jupyterlab/coreutils";
import { INotebookTracker, NotebookActions } from "@jupyterlab/notebook";
import type { Contents } from "@jupyterlab/services";

const RUN_FILES = ["outputs.pb", "inputs.pb", "error.pb"];
const EXAMPLE = '{"rate": 0.1, "folds": [3, 5]}  # or a literal file, a run or any value';

/** A run's file beside the notebook, or else a value, so that the cell runs as it is. */
async function exploring(contents: Contents.IManager, folder: string): Promise<string> {
  const listed: Contents.IModel[] = await contents.get(folder).then(
    ({ content }) => content,
    () => [],
  );
  const file = RUN_FILES.find((name) => listed.some((item) => item.name === name));
  return `%flyte_explore ${file ?? EXAMPLE}`;
}

const CELLS = [
  { command: "flyte-nb:insert-explorer", label: "Insert Flyte Explorer Cell", magic: exploring },
  {
    command: "flyte-nb:insert-resolver-map",
    label: "Insert Flyte Resolver Map Cell",
    magic: async () => "%flyte_resolver",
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
        async execute() {
          if (!notebooks.currentWidget) return;
          const { content: notebook, context } = notebooks.currentWidget;
          const line = await magic(app.serviceManager.contents, PathExt.dirname(context.path));
          NotebookActions.insertBelow(notebook);
          NotebookActions.changeCellType(notebook, "code"); // the user's default may be Markdown
          // Unlike %load_ext, this says nothing when the extension is already loaded.
          notebook.activeCell?.model.sharedModel.setSource(`%reload_ext flyte_nb\n${line}`);
          notebook.mode = "edit";
        },
      });
      palette?.addItem({ command, category: "Flyte" });
    }
  },
};
