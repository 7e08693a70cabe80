import type { JupyterFrontEnd } from "@jupyterlab/application";
import { PathExt } from "@jupyterlab/coreutils";

/** Makes and opens a notebook, beside the file, that loads it. */
export async function openInNotebook(app: JupyterFrontEnd, file: string): Promise<void> {
  const { contents, kernelspecs } = app.serviceManager;
  // A JSON string is also a Python string, whatever the file is called.
  const name = JSON.stringify(PathExt.basename(file));
  const sources = [
    `%load_ext flyte_nb\nimport flyte_nb as fnb\n\nliterals = fnb.load(${name})\nliterals`,
    "%flyte_explore literals",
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
