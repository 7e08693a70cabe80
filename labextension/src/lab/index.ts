// The JupyterLab adapter.

import { commandsPlugin } from "./commands";
import { rendererPlugin } from "./renderer";
import { runsPlugin } from "./runs";
import { viewerPlugin } from "./viewer";

export default [rendererPlugin, viewerPlugin, runsPlugin, commandsPlugin];
