import {
  ILayoutRestorer,
  type JupyterFrontEnd,
  type JupyterFrontEndPlugin,
} from "@jupyterlab/application";
import { showErrorMessage, WidgetTracker } from "@jupyterlab/apputils";
import {
  ABCWidgetFactory,
  type DocumentRegistry,
  DocumentWidget,
  TextModelFactory,
} from "@jupyterlab/docregistry";
import type { Contents } from "@jupyterlab/services";
import { ToolbarButton } from "@jupyterlab/ui-components";
import { messageOf } from "../source";
import { literalIcon } from "./icon";
import { LiteralFile } from "./LiteralFile";
import { openInNotebook } from "./notebooks";

const FACTORY = "Flyte Literals";
const BINARY = "flyte-literals";
const TEXT = "flyte-literals-text";

/** With no format, opening a document does not download it: the server reads it. */
class UnloadedModelFactory extends TextModelFactory {
  get name(): string {
    return BINARY;
  }

  get fileFormat(): Contents.FileFormat {
    return null;
  }
}

class ViewerFactory extends ABCWidgetFactory<DocumentWidget<LiteralFile>> {
  constructor(private readonly app: JupyterFrontEnd) {
    super({
      name: FACTORY,
      modelName: BINARY,
      fileTypes: [BINARY, TEXT, "json", "yaml", "text"],
      defaultFor: [BINARY],
      readOnly: true,
    });
  }

  protected createNewWidget(context: DocumentRegistry.Context): DocumentWidget<LiteralFile> {
    const content = new LiteralFile(context, this.app.serviceManager);
    const widget = new DocumentWidget({ content, context });
    widget.title.icon = literalIcon;
    const onClick = () =>
      openInNotebook(this.app, context.path).catch((error) =>
        showErrorMessage("Could not make a notebook", messageOf(error)),
      );
    const button = new ToolbarButton({ label: "Open in notebook", onClick });
    widget.toolbar.addItem("open-in-notebook", button);
    return widget;
  }
}

export const viewerPlugin: JupyterFrontEndPlugin<void> = {
  id: "flyte-nb:viewer",
  description: "Opens a Flyte run's inputs, outputs and error files.",
  autoStart: true,
  optional: [ILayoutRestorer],
  activate(app, restorer: ILayoutRestorer | null) {
    const registry = app.docRegistry;
    const shared = { displayName: FACTORY, icon: literalIcon };
    registry.addFileType({ ...shared, name: BINARY, extensions: [".pb"], fileFormat: "base64" });
    registry.addFileType({ ...shared, name: TEXT, extensions: [".txtpb", ".textproto", ".pbtxt"] });
    registry.addModelFactory(new UnloadedModelFactory());

    const factory = new ViewerFactory(app);
    const tracker = new WidgetTracker<DocumentWidget<LiteralFile>>({ namespace: BINARY });
    factory.widgetCreated.connect((_, widget) => {
      widget.context.pathChanged.connect(() => void tracker.save(widget));
      void tracker.add(widget);
    });
    registry.addWidgetFactory(factory);
    void restorer?.restore(tracker, {
      command: "docmanager:open",
      args: ({ context }) => ({ path: context.path, factory: FACTORY }),
      name: ({ context }) => context.path,
    });
  },
};
