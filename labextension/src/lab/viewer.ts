import {
  ILayoutRestorer,
  type JupyterFrontEnd,
  type JupyterFrontEndPlugin,
} from "@jupyterlab/application";
import { Notification, WidgetTracker } from "@jupyterlab/apputils";
import {
  ABCWidgetFactory,
  type DocumentRegistry,
  DocumentWidget,
  TextModelFactory,
} from "@jupyterlab/docregistry";
import type { Contents } from "@jupyterlab/services";
import { literalIcon } from "./icon";
import { LiteralFile } from "./LiteralFile";
import { notebookButton } from "./notebooks";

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

/** JupyterLab saves and checkpoints any document whose file is writable, even one it never read. */
function neverWrite(context: DocumentRegistry.Context): void {
  context.save = async () => {};
  context.saveAs = async () => {
    const advice = "This file is only viewed. To copy it, use Duplicate in the file browser.";
    Notification.info(advice, { autoClose: 6000 });
    return false;
  };
  context.createCheckpoint = async () => ({ id: "", last_modified: "" });
  context.listCheckpoints = async () => [];
}

class ViewerFactory extends ABCWidgetFactory<DocumentWidget<LiteralFile>> {
  constructor(private readonly app: JupyterFrontEnd) {
    super({
      name: FACTORY,
      modelName: BINARY,
      fileTypes: [BINARY, TEXT, "json", "yaml", "text"],
      defaultFor: [BINARY, TEXT],
      readOnly: true,
    });
  }

  protected createNewWidget(context: DocumentRegistry.Context): DocumentWidget<LiteralFile> {
    neverWrite(context);
    const content = new LiteralFile(context, this.app.serviceManager);
    const widget = new DocumentWidget({ content, context });
    widget.title.icon = literalIcon;
    widget.toolbar.addItem(
      "refresh",
      content.refreshButton("Read the file again", () => context.path),
    );
    widget.toolbar.addItem(
      "open-in-notebook",
      notebookButton(this.app, "literals", () => context.path),
    );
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
