import type { JupyterFrontEnd } from "@jupyterlab/application";
import { showErrorMessage } from "@jupyterlab/apputils";
import { PathExt } from "@jupyterlab/coreutils";
import { ToolbarButton } from "@jupyterlab/ui-components";
import { messageOf } from "../source";

const OPENERS = { literals: "load", run: "open_run" };
type Kind = keyof typeof OPENERS;

export function notebookButton(app: JupyterFrontEnd, kind: Kind, path: () => string) {
  const onClick = () =>
    openInNotebook(app, kind, path()).catch((error) =>
      showErrorMessage("Could not make a notebook", messageOf(error)),
    );
  return new ToolbarButton({ label: "Open in notebook", onClick });
}

/** Makes and opens a notebook, beside the file or run, that loads it. */
async function openInNotebook(app: JupyterFrontEnd, kind: Kind, file: string): Promise<void> {
  const { contents, kernelspecs } = app.serviceManager;
  // A JSON string is also a Python string, whatever the file is called.
  const opened = `${kind} = fnb.${OPENERS[kind]}(${JSON.stringify(PathExt.basename(file))})`;
  const sources = [
    `%load_ext flyte_nb\nimport flyte_nb as fnb\n\n${opened}\n${kind}`,
    `%flyte_explore ${kind}`,
  ];
  const cells = sources.map((source) => ({
    cell_type: "code",
    source,
    metadata: {},
    outputs: [],
    execution_count: null,
  }));
  const specs = Object.values(kernelspecs.specs?.kernelspecs ?? {});
  const pythons = specs.filter((spec) => spec?.language === "python");
  const spec = pythons.find((python) => python?.name === kernelspecs.specs?.default) ?? pythons[0];
  const metadata = spec ? { kernelspec: { name: spec.name, display_name: spec.display_name } } : {};

  const { path } = await contents.newUntitled({ path: PathExt.dirname(file), type: "notebook" });
  const content = { cells, metadata, nbformat: 4, nbformat_minor: 4 };
  await contents.save(path, { type: "notebook", format: "json", content });
  await app.commands.execute("docmanager:open", { path, factory: "Notebook" });
}
